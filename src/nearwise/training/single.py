"""Any one estimator as a model's method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from nearwise.estimator import Classifier, Form
from nearwise.runtime.examples import Examples
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.record import Record
from nearwise.selection.folds import Fitted, HeldOut, cross_fit
from nearwise.selection.problem import Problem
from nearwise.training.extras import augmented
from nearwise.training.foreign import adapted
from nearwise.training.forms import FORMS
from nearwise.training.trained import Request, Trained
from nearwise.types import Array, Matrix

_ENOUGH_ROWS = 2000  # to test; a method that tunes itself in each fold makes do with half on a smaller set
_FEW_ROWS = 50  # of each class; with fewer, a model that lacks a fifth of them is a much worse one
_MOST_LANDMARKS = 1000  # training rows that are kept for an estimator that says nothing of where its rows lie


@dataclass(frozen=True, eq=False)
class Single(Record):
    """A fitted estimator as a scorer."""

    estimator: BaseEstimator  # as its user knows it
    classes: Array
    form: Form  # of the rows that it took, and so must be asked with
    class_weights: Array | None = None  # on its probabilities, where it could not weigh the classes itself
    numbers: Array | None = None  # of its training rows, unless they count from 0
    sample: Matrix | None = None  # of those rows, if it has no landmarks of its own
    has_landmarks: bool = True

    @cached_property
    def _adapted(self) -> Classifier:
        return adapted(self.estimator)

    @property
    def gives_probabilities(self) -> bool:
        return self._adapted.gives_probabilities()

    def probabilities(self, inputs: Inputs) -> Array:
        probabilities = self._adapted.predict_proba(FORMS[self.form](inputs))
        if self.class_weights is None:
            return probabilities
        probabilities = probabilities * self.class_weights
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def winners(self, inputs: Inputs) -> Array:
        if self.class_weights is None:
            return self._adapted.predict(FORMS[self.form](inputs))
        return self.classes[self.probabilities(inputs).argmax(axis=1)]

    def fits(self, inputs: Inputs) -> Array:
        return self._adapted.familiarity(FORMS[self.form](inputs))

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix | None:
        return self._adapted.landmarks(self.sample) if self.has_landmarks else None

    def reasons(self, inputs: Inputs, examples: Examples | None, top: int) -> pd.DataFrame:
        reasons = self._adapted.explain(FORMS[self.form](inputs))
        if "row" in reasons and self.numbers is not None:
            reasons["row"] = self.numbers[reasons["row"]]
        return reasons


@dataclass(frozen=True)
class SingleTrainer:
    """Every fold and the final model fit a clone of the same estimator."""

    estimator: Classifier
    augments: bool = False
    rebalanced: bool = False  # its probabilities are divided by the classes' sizes

    keeps_rows = False

    def fit(self, problem: Problem) -> Fitted:
        outvoted, codes = problem.data.outvoted(), problem.data.codes
        outvoted &= np.isin(codes, codes[~outvoted])  # no class is dropped
        if outvoted.any():  # not every estimator can weigh a row by its copies, so their majority speaks for them
            problem = problem.take(np.flatnonzero(~outvoted))
        if self.augments:
            problem = augmented(problem)
        data, form = problem.data, self.estimator.needs().form
        estimator = clone(self.estimator).fit(FORMS[form](problem.inputs), data)
        scorer = Single(
            estimator.unwrapped(),
            data.classes,
            form,
            class_weights=1 / np.bincount(data.codes) if self.rebalanced else None,
            numbers=None if np.array_equal(data.numbers, np.arange(len(data))) else data.numbers,
            sample=problem.inputs.space.X[:: len(data) // _MOST_LANDMARKS + 1].copy()
            if estimator.needs().sample
            else None,
        )
        return Fitted(scorer, problem)

    def fit_and_test(self, problem: Problem, request: Request) -> Trained:
        """Each fold tunes anew. That changes the scale of the scores, so familiarity comes from the final tuning."""
        fitted, tunes = self.fit(problem), self.estimator.needs().tunes
        held_out = self._held_out(problem, request.familiarity and not tunes)
        if request.familiarity and tunes:
            assert isinstance(fitted.scorer, Single)
            frozen = replace(self, estimator=adapted(fitted.scorer.estimator).frozen())
            held_out = held_out._replace(familiarity=frozen._held_out(problem, True, tuned=True).familiarity)
        return Trained(fitted, held_out)

    def _held_out(self, problem: Problem, familiarity: bool, tuned: bool = False) -> HeldOut:
        count, enough = 5, _ENOUGH_ROWS
        if len(problem) < _ENOUGH_ROWS and self.estimator.needs().tunes and not tuned:
            count, enough = 3, _ENOUGH_ROWS // 2
        if len(problem) < (_ENOUGH_ROWS if familiarity else min(_ENOUGH_ROWS, _FEW_ROWS * len(problem.data.classes))):
            count = 10
        folds = problem.data.fair_folds(count)
        folds = folds[: np.searchsorted(np.cumsum([len(test) for _, test in folds]), enough) + 1]
        splits = [(train, test[: 2 * enough]) for train, test in folds]
        return cross_fit(problem, splits, lambda fold, _: self.fit(fold.train), familiarity)
