"""Training rows, prepared once for any number of methods."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.estimator import Classifier, Form
from nearwise.features.faces import shifted_copies
from nearwise.features.preprocessor import Preprocessor
from nearwise.model.foreign import REFUSALS
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe, Shape
from nearwise.progress import announce, listening
from nearwise.types import Array, Data


class Fitted(NamedTuple):
    estimator: Classifier
    form: Form  # of the rows that it took, and so must be asked with
    class_weights: Array | None = None  # on its probabilities, where it could not weigh the classes itself

    def probabilities(self, X: Data) -> Array:
        shares = self.estimator.predict_proba(X)
        if self.class_weights is None:
            return shares
        shares = shares * self.class_weights
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: Data, classes: Array) -> Array:
        return (
            self.estimator.predict(X) if self.class_weights is None else classes[self.probabilities(X).argmax(axis=1)]
        )


class Prepared:
    """Training data with its fitted preprocessing, and the space that all our estimators then share.

    Of copies with one label, only the first trains: the others would outvote honest neighbours.
    """

    def __init__(self, data: TrainingData, scaling: str) -> None:
        self.kept, self.notes = data.distinct(), data.notes
        self.data = data if len(self.kept) == len(data) else data.subset(self.kept)
        self.preprocessor = Preprocessor(scaling).fit(self.data.rows)
        self.inputs = Inputs(self.data.rows, self.preprocessor)

    @property
    def shape(self) -> Shape:
        images = self.preprocessor.scaling_ == "gradients"
        return Shape(len(self.data), self.inputs.space.shape[1], len(self.data.classes), images)

    @cached_property
    def _shifted(self) -> tuple[Inputs, TrainingData, Array]:
        images, source = shifted_copies(self.data.rows.numbers)
        groups = source if self.data.groups is None else self.data.groups[source]
        data = TrainingData(Rows.of(self.data.rows.schema, images), self.data.classes, self.data.codes[source], groups)
        return Inputs(data.rows, self.preprocessor), data, source

    def fit(self, recipe: Recipe, rows: Array | None = None) -> Fitted:
        """Fit a method on all rows or some, in the first form that it accepts."""
        inputs, data, source = self.inputs, self.data, np.arange(len(self.data))
        if recipe.shifts_images:
            inputs, data, source = self._shifted
        if rows is not None:
            kept = np.flatnonzero(np.isin(source, rows))
            inputs = inputs.take(kept)
            data = replace(data.subset(kept, features=False), rows=inputs.rows)
        class_weights = 1 / np.bincount(data.codes) if recipe.rebalanced else None
        refusals = []
        for form in recipe.needs.forms:
            try:
                return Fitted(clone(recipe.estimator).fit(inputs[form], data), form, class_weights)
            except REFUSALS as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def folds(self, recipe: Recipe, count: int, enough: int) -> Iterator[tuple[Fitted, Array, Array]]:
        """Until `enough` rows were held out: the method fitted without some, those rows, and its classes."""
        folds = self.data.fair_folds(count)
        folds = folds[: np.searchsorted(np.cumsum([len(test) for _, test in folds]), enough) + 1]
        for number, (train, test) in enumerate(folds):
            announce("Testing on held-out rows", number, len(folds))
            with listening(None):
                fitted = self.fit(recipe, train)
            yield fitted, test[: 2 * enough], np.unique(self.data.codes[train])
