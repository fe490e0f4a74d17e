"""Cross-fitting: rows are scored by what was fitted without them, their copies and their group."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearwise.arrays import evenly
from nearwise.data.origins import Origin
from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.progress import announce, listening
from nearwise.runtime.familiarity import Surroundings
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.members import aligned, places_among
from nearwise.runtime.scorer import Scorer
from nearwise.selection.problem import Problem
from nearwise.softmax import softmax
from nearwise.types import Array, Matrix, Split


class Fold:
    """A learner gets `train` and `queries`, and so never sees a label of the rows that it scores."""

    def __init__(self, problem: Problem, split: Split) -> None:
        self._problem, self.classes = problem, problem.data.classes
        self.train_rows, self.rows = split

    @cached_property
    def train(self) -> Problem:
        return self._problem.part(self.train_rows)

    @cached_property
    def queries(self) -> Inputs:
        if self._problem.scaling is None:  # then the training part need not be copied out
            return queries_for(self._problem, self.held, self.train_rows)
        return queries_for(self.train, self.held)

    @cached_property
    def held(self) -> Rows:
        return self._problem.data.rows.take(self.rows)

    def familiarity(self, fits: Array, most_landmarks: int) -> Array:
        if self._problem.scaling is None:
            landmarks = landmarks_of(self._problem, most_landmarks, self.train_rows)
        else:
            landmarks = landmarks_of(self.train, most_landmarks)
        return Surroundings(landmarks, self.queries.features).familiarity(fits, self.queries)

    def aligned(self, scores: Array) -> Array:
        """Scores for all classes, from those for the classes that trained."""
        return aligned(scores, self.train.data.classes, self.classes)


def queries_for(train: Problem, rows: Rows, among: Array | slice = slice(None)) -> Inputs:
    """Held-out rows, read as a model of `train`, or of some of its rows, would read new ones."""
    features = train.inputs.features
    return Inputs(Inputs(rows, features).rows.as_new_to(train.data.rows, among), features)


class HeldOut(NamedTuple):
    """What a method made of rows that played no part in its fit or its tuning. No row comes twice."""

    numbers: Array  # of the rows
    clusters: Array  # rows of one cluster tend to be right or wrong together
    truth: Array  # as places among the classes, as the answers are
    answers: Array
    probabilities: Array | None
    familiarity: Array | None = None

    @classmethod
    def of(
        cls,
        data: TrainingData,
        rows: Array,
        answers: Array,
        probabilities: Array | None,
        familiarity: Array | None = None,
    ) -> "HeldOut":
        return cls(data.numbers[rows], data.clusters[rows], data.codes[rows], answers, probabilities, familiarity)

    @classmethod
    def of_logits(cls, data: TrainingData, rows: Array, logits: Array, familiarity: Array | None) -> "HeldOut":
        return cls.of(data, rows, logits.argmax(axis=1), softmax(logits), familiarity)

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        if not parts:
            nothing = np.zeros(0, int)
            return cls(nothing, nothing, nothing, nothing, None)
        columns = zip(*parts, strict=True)
        return cls(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]


class Fitted(NamedTuple):
    scorer: Scorer
    problem: Problem  # all that it was fitted on, with any rows that it added


def cross_fit(
    problem: Problem, splits: Sequence[Split], fit: Callable[[Fold, int], Fitted], most_landmarks: int
) -> HeldOut:
    """Score each split's test rows by what `fit` makes of that fold and its number."""
    parts = []
    for number, split in enumerate(splits):
        announce("Testing on held-out rows", number, len(splits))
        fold = Fold(problem, split)
        with listening(None):
            parts.append(_tested(problem.data, fold, fit(fold, number), most_landmarks))
    return HeldOut.joined(parts)


def _tested(data: TrainingData, fold: Fold, fitted: Fitted, most_landmarks: int) -> HeldOut:
    scorer, queries = fitted.scorer, queries_for(fitted.problem, fold.held)
    if not scorer.gives_probabilities:
        return HeldOut.of(data, fold.rows, places_among(fold.classes, scorer.winners(queries)), None)
    probabilities, fits = scorer.assess(queries)
    probabilities = aligned(probabilities, scorer.classes, fold.classes, absent=0)
    landmarks = scorer.landmarks(lambda: landmarks_of(fitted.problem, most_landmarks))
    familiarity = Surroundings(landmarks, queries.features).familiarity(fits, queries)
    return HeldOut.of(data, fold.rows, probabilities.argmax(axis=1), probabilities, familiarity)


def landmarks_of(problem: Problem, most: int, among: Array | None = None) -> Matrix:
    """Of its rows, or of some, those that a model would measure familiarity from. It keeps no shifted images."""
    among = np.arange(len(problem)) if among is None else among
    kept = evenly(among[problem.data.origins[among] != Origin.SHIFTED], most)
    return (problem.inputs if len(kept) == len(problem) else problem.inputs.take(kept)).space.X
