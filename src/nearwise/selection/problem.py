"""Rows to learn from, with their weights and their views."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nearwise.data.labels import row_weights
from nearwise.data.origins import Origin, is_class_name
from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData, training_data
from nearwise.errors import InputError
from nearwise.features.encoders.table import encoded_by, with_more_rows
from nearwise.features.fitting import fit_features, with_gradients
from nearwise.features.views import Features, gradients_of
from nearwise.runtime.inputs import Inputs
from nearwise.types import Array, ClassWeight, Data, Matrix

_MOST_SCALING_ROWS = 200_000  # more would only be copied, for the same means and deviations


class Problem:
    """With a `scaling`, it fits its own features, and so does each of its parts. Without one, they share `inputs`."""

    def __init__(
        self, data: TrainingData, scaling: str | None, inputs: Inputs | None = None, weights: Array | None = None
    ) -> None:
        self.data, self.scaling = data, scaling
        self.weights = np.ones(len(data)) if weights is None else weights  # of each row in a score
        if inputs is not None:
            self.inputs = inputs

    @classmethod
    def of(cls, data: TrainingData, scaling: str) -> "Problem":
        """Copies that have one label become one row. As several, they would outvote honest neighbours."""
        distinct = data.distinct()
        rows, origins = with_gradients(distinct.rows, scaling), distinct.origins
        if rows.schema.is_text:  # a class's own name is an example of it, but no test
            origins = np.where(is_class_name(rows, distinct.labels), Origin.CLASS_NAME, origins).astype(np.int8)
        return cls(replace(distinct, rows=rows, origins=origins), scaling)

    @classmethod
    def of_matrix(cls, X: Matrix, y: Data | TrainingData, groups: Data | None = None) -> "Problem":
        """For a bare estimator, which takes checked numbers as they are."""
        inputs = Inputs.of_matrix(X)
        return cls(replace(training_data(X, y, groups, copies=True), rows=inputs.rows), None, inputs)

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def inputs(self) -> Inputs:
        assert self.scaling is not None
        return Inputs(self.data.rows, fit_features(self.data.rows, self.scaling))

    @property
    def features(self) -> Features:
        assert self.inputs.features is not None
        return self.inputs.features

    @property
    def views(self) -> list[Matrix]:
        return self.inputs.views

    @property
    def fit_weights(self) -> Array:
        """Copies weigh as many as they are in a fit, and count once in a score."""
        return self.weights * self.data.copy_weights

    @property
    def balanced(self) -> bool:
        """Whether some rows count for more than others, so that a softmax needs an offset for each class."""
        return bool(np.ptp(self.weights))

    @property
    def settled_scaling(self) -> str:
        """The scaling that repeats this one's choice on other rows, but still looks for wild values among them."""
        return "shared" if self.features.scaling == "none" and self.scaling != "none" else self.features.scaling

    def inputs_of(self, data: TrainingData) -> Inputs:
        """For all the rows that it was made from, with their copies."""
        return self.inputs if len(data) == len(self) else Inputs(data.rows, self.features)

    def weighted(self, class_weight: ClassWeight, sample_weight: Data | None = None) -> "Problem":
        """The rows that have weight. A class without any is as if it were not there."""
        weights = row_weights(sample_weight, class_weight, self.data.classes, self.data.codes)
        problem = Problem(self.data, self.scaling, vars(self).get("inputs"), weights / weights[weights > 0].mean())
        if not weights.all():
            problem = problem.take(np.flatnonzero(weights))
        if len(problem.data.classes) < 2:
            raise InputError("Only one class has rows with a weight above zero. At least two are needed.")
        return problem

    def take(self, rows: Array) -> "Problem":
        """Some rows under the same features. That suits a choice, but no score that is reported."""
        inputs = self.inputs.take(rows)
        data = replace(self.data.subset(rows, features=False), rows=inputs.rows)
        return Problem(data, None, inputs, self.weights[rows])

    def part(self, rows: Array) -> "Problem":
        """Some rows, of which nothing was learnt from the others."""
        if self.scaling is None:
            return self.take(rows)
        return Problem(self.data.subset(rows), self.settled_scaling, weights=self.weights[rows])

    def scaled_by(self, rows: Array) -> "Problem":
        """All rows, under features that only some of them have shaped."""
        if self.scaling is None:
            return self
        sample = self.data.rows.take(rows[:: len(rows) // _MOST_SCALING_ROWS + 1])
        return self.under(fit_features(sample, self.scaling))

    def under(self, features: Features) -> "Problem":
        return Problem(self.data, None, Inputs(self.data.rows, features), self.weights)

    def sharing_terms_with(self, others: Rows) -> tuple["Problem", Rows]:
        """Both under one vocabulary, so that any fold can take in the other rows without reading them again."""
        if not any(each.vocabulary for each in self.data.rows.encoded):
            return self, encoded_by(with_gradients(others, self.scaling or ""), list(self.data.rows.encoded))
        both = with_more_rows(self.data.rows, others)
        data = replace(self.data, rows=both.take(slice(len(self))))
        return Problem(data, self.scaling, weights=self.weights), both.take(slice(len(self), None))

    def extended(
        self, rows: Rows, codes: Array, numbers: Array, origin: Origin, sources: Array | None = None
    ) -> "Problem":
        """With more rows that only train. Each weighs as the rows of its class do."""
        described = rows if self.data.rows.gradients is None else replace(rows, gradients=gradients_of(rows))
        data = self.data.extended(with_more_rows(self.data.rows, described), codes, numbers, origin, sources)
        of_class = np.bincount(self.data.codes, self.weights) / np.bincount(self.data.codes)
        problem = Problem(data, self.scaling, weights=np.r_[self.weights, of_class[codes]])
        return problem if self.scaling else problem.under(self.features.with_terms_of(data.rows))
