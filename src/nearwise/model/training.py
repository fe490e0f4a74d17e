"""Training rows, prepared once for any number of methods."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from sklearn.base import clone

from nearwise.data.images import as_grey
from nearwise.data.training import TrainingData
from nearwise.features.encoders.table import with_encoders
from nearwise.features.faces import shifted_copies
from nearwise.features.preprocessor import DESCRIPTORS, Preprocessor
from nearwise.model.fitted import Fitted
from nearwise.model.foreign import REFUSALS
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe, Shape
from nearwise.model.unlabelled import with_class_names
from nearwise.progress import announce, listening
from nearwise.types import Array


def with_encoder(data: TrainingData, encoder: str, scaling: str) -> TrainingData:
    """Texts and images are encoded once, before any split. A scaling that the user names for images stands alone."""
    if scaling in DESCRIPTORS and encoder == "auto":
        return data
    rows, notes = with_encoders(data.rows, str(encoder))
    return replace(data, rows=rows, notes=(*data.notes, *notes))


def with_extras(data: TrainingData, preprocessor: Preprocessor) -> tuple[TrainingData, Array]:
    """With the classes' names or shifted images, and for each row the one that it comes from, or −1."""
    source, data = np.arange(len(data)), with_class_names(data)
    if preprocessor.scaling_ == "gradients" and not data.rows.schema.colour:
        images, source = shifted_copies(as_grey(data.rows.numbers))
        groups = source if data.groups is None else data.groups[source]
        data = TrainingData(replace(data.rows.take(source), numbers=images), data.classes, data.codes[source], groups)
    return data, np.pad(source, (0, len(data) - len(source)), constant_values=-1)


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
        pretrained = any(encoder.source for encoder in self.preprocessor.encoders_)
        images = self.preprocessor.scaling_ == "gradients" and not pretrained
        return Shape(len(self.data), self.inputs.space.shape[1], len(self.data.classes), images)

    def inputs_of(self, data: TrainingData) -> Inputs:
        """All the rows that it was made from, with their copies."""
        return self.inputs if data is self.data else Inputs(data.rows, self.preprocessor)

    @cached_property
    def augmented(self) -> tuple[Inputs, TrainingData, Array]:
        data, source = with_extras(self.data, self.preprocessor)
        return self.inputs_of(data), data, source

    def fit(self, recipe: Recipe, rows: Array | None = None) -> Fitted:
        """Fit a method on all rows or some, in the first form that it accepts."""
        inputs, data, source = self.inputs, self.data, np.arange(len(self.data))
        if recipe.augments:
            inputs, data, source = self.augmented
        if rows is not None:
            kept = np.flatnonzero(np.isin(source, [*rows, -1]))
            inputs = inputs.take(kept)
            data = replace(data.subset(kept, features=False), rows=inputs.rows)
        class_weights = 1 / np.bincount(data.codes) if recipe.rebalanced else None
        refusals = []
        for form in recipe.needs.forms:
            try:
                estimator = clone(recipe.estimator).fit(inputs[form], data)
                return Fitted(estimator, form, class_weights, partial(estimator.landmarks, lambda: inputs.space.X))
            except REFUSALS as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def folds(self, recipe: Recipe, count: int, enough: int) -> Iterator[tuple[Fitted, Array]]:
        """Until `enough` rows were held out: the method fitted without some, and those rows."""
        folds = self.data.fair_folds(count)
        folds = folds[: np.searchsorted(np.cumsum([len(test) for _, test in folds]), enough) + 1]
        for number, (train, test) in enumerate(folds):
            announce("Testing on held-out rows", number, len(folds))
            with listening(None):
                fitted = self.fit(recipe, train)
            yield fitted, test[: 2 * enough]
