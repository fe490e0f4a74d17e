"""How familiar a stranger looks: the rows of some classes, to a model that was fitted without those classes."""

import numpy as np

from nearwise.arrays import evenly, generator
from nearwise.runtime.scorer import Scorer
from nearwise.selection.folds import cross_fit
from nearwise.selection.problem import Problem
from nearwise.training.trained import Trainer
from nearwise.types import Array

_SHARES = 5  # a fifth of the classes are held out at a time, so that the others are about as many as in the model
_ENOUGH_ROWS = 300  # of strangers; no further classes are held out after so many


def stranger_familiarities(problem: Problem, trainer: Trainer, scorer: Scorer, most_landmarks: int) -> Array | None:
    """None if no class can be spared."""
    data, splits, n_rows = problem.data, [], 0
    classes = generator(None).permutation(len(data.classes))
    for absent in np.array_split(classes, min(_SHARES, len(classes))):
        rows = np.flatnonzero(np.isin(data.codes, absent))
        train, test = data.without(rows), evenly(np.intersect1d(rows, data.own), 3 * _ENOUGH_ROWS)
        if n_rows < _ENOUGH_ROWS and len(test) and len(np.unique(data.codes[train])) > 1:
            splits.append((train, test))
            n_rows += len(test)
    return cross_fit(problem, splits, lambda fold, _: trainer.fit_like(fold.train, scorer), most_landmarks).familiarity
