"""Classifiers that give each class a score, and work through queries in strips."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.metaestimators import available_if

from nearwise.estimator import Classifier
from nearwise.pairwise.tasks import run
from nearwise.pairwise.validation import check_queries
from nearwise.softmax import softmax
from nearwise.types import Array, Data

Queries: TypeAlias = Any  # what a subclass's `_queries` gives: anything that has a `shape`, and whose rows can be cut


class ScoringClassifier(Classifier):
    inverse_temperature_: float

    def _queries(self, X: Data) -> Queries:
        return check_queries(X, self).X

    def _strips(self, count: int) -> list[slice]:
        raise NotImplementedError

    def _scores(self, queries: Queries) -> Array:
        """Classes x queries."""
        raise NotImplementedError

    def _winners(self, queries: Queries) -> Array:
        return self._scores(queries).argmax(axis=0)

    def _by_strip(self, function: Callable[[Queries], Array], X: Data) -> Array:
        queries = self._queries(X)
        return np.concatenate(run(lambda cut: function(queries[cut]), self._strips(queries.shape[0])))

    def class_scores(self, rows: Queries) -> Array:
        """Rows x classes, for rows that are checked already."""
        return np.concatenate(run(lambda cut: self._scores(rows[cut]).T, self._strips(rows.shape[0])))

    def decision_function(self, X: Data) -> Array:
        """Rows x classes scores. With two classes, one score that is positive for `classes_[1]`."""
        scores = self.class_scores(self._queries(X))
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict(self, X: Data) -> Array:
        """The class with the highest score. Equal scores go to the first class."""
        best = self._best(self._queries(X))
        return self.classes_[best]

    def _best(self, queries: Queries) -> Array:
        return np.concatenate(run(lambda cut: self._winners(queries[cut]), self._strips(queries.shape[0])))

    @available_if(lambda self: self.gives_probabilities())
    def predict_proba(self, X: Data) -> Array:
        """Class probabilities. Their arg-max is `predict`."""
        return self._by_strip(lambda strip: softmax(self._scores(strip).T, self.inverse_temperature_), X)
