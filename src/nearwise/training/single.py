"""Any one estimator as a model's method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from nearwise.estimator import Classifier, Form
from nearwise.runtime.examples import Examples
from nearwise.runtime.familiarity import MOST_LANDMARKS
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.record import Record
from nearwise.runtime.scorer import Scorer
from nearwise.selection.folds import Fitted, cross_fit, landmarks_of
from nearwise.selection.problem import Problem
from nearwise.training.extras import augmented
from nearwise.training.foreign import adapted
from nearwise.training.forms import FORMS
from nearwise.training.trained import Request, Trained
from nearwise.types import Array, Matrix, Split

_ENOUGH_ROWS = 2000  # to test; a method that tunes itself in each fold makes do with half on a smaller set
_FEW_ROWS = 50  # of each class; with fewer, a model that lacks a fifth of them is a much worse one
_SAMPLE = 1000  # training rows that are kept for an estimator that says nothing of where its rows lie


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

    def assess(self, inputs: Inputs) -> tuple[Array, Array]:
        return self.probabilities(inputs), self._adapted.familiarity(FORMS[self.form](inputs))

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix | None:
        if self.sample is not None or not self.has_landmarks:
            return self.sample
        return self._adapted.landmarks()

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
            sample=_sample_for(estimator, problem),
        )
        return Fitted(scorer, problem)

    def fit_like(self, problem: Problem, scorer: Scorer) -> Fitted:
        assert isinstance(scorer, Single)
        return replace(self, estimator=adapted(scorer.estimator).frozen()).fit(problem)

    def fit_and_test(self, problem: Problem, request: Request) -> Trained:
        """Each fold tunes anew. That changes the scale of the scores, so familiarity comes from the final tuning."""
        fitted, splits = self.fit(problem), self._splits(problem)
        held_out = cross_fit(problem, splits, lambda fold, _: self.fit(fold.train), request.most_landmarks)
        if self.estimator.needs().tunes and held_out.familiarity is not None:
            frozen = cross_fit(
                problem, splits, lambda fold, _: self.fit_like(fold.train, fitted.scorer), request.most_landmarks
            )
            held_out = held_out._replace(familiarity=frozen.familiarity)
        return Trained(fitted, held_out)

    def _splits(self, problem: Problem) -> list[Split]:
        count, enough = 5, _ENOUGH_ROWS
        if len(problem) < _ENOUGH_ROWS and self.estimator.needs().tunes:
            count, enough = 3, _ENOUGH_ROWS // 2
        if len(problem) < min(_ENOUGH_ROWS, _FEW_ROWS * len(problem.data.classes)):
            count = 10
        folds = problem.data.fair_folds(count)
        folds = folds[: np.searchsorted(np.cumsum([len(test) for _, test in folds]), enough) + 1]
        return [(train, test[: 2 * enough]) for train, test in folds]


def _sample_for(estimator: Classifier, problem: Problem) -> Matrix | None:
    if problem.features.same_within is not None:  # then every row counts, whatever the method keeps
        return landmarks_of(problem, MOST_LANDMARKS)
    return landmarks_of(problem, _SAMPLE).copy() if estimator.needs().sample else None
