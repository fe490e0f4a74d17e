"""Training rows, prepared once for any number of methods."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.estimator import Classifier, Form, Needs
from nearwise.features.faces import shifted_copies
from nearwise.features.preprocessor import Preprocessor
from nearwise.model.foreign import REFUSALS
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe, Shape
from nearwise.types import Array


class Fitted(NamedTuple):
    estimator: Classifier
    form: Form  # of the rows that it took, and so must be asked with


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
        refusals = []
        for form in recipe.needs.forms:
            try:
                return Fitted(clone(recipe.estimator).fit(inputs[form], data), form)
            except REFUSALS as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def held_out(self, recipe: Recipe, fitted: Fitted, enough: int) -> Iterator[tuple[Classifier, Array]]:
        """Fold by fold, the method fitted again with its tuning frozen, and the rows that it has not seen."""
        frozen, seen = replace(recipe, estimator=fitted.estimator.frozen(), needs=Needs((fitted.form,))), 0
        for train, test in self.data.fair_folds(5 if len(self.data) > enough else 10):
            if seen < enough:
                yield self.fit(frozen, train).estimator, test
            seen += len(test)
