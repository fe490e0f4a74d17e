"""What the prototype methods share: budgets, resampling, and the vote of the nearest prototypes."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.estimator import Classifier, check_count, check_number, explanation
from nearwise.hubness.occurrence import Occurrence
from nearwise.hubness.votes import Rule, poll, probabilities
from nearwise.pairwise.neighbors import Graph
from nearwise.types import Array, Data

MODES = ("generate", "select")


def budget_count(budget: float, n_rows: int, n_classes: int) -> int:
    """A whole number is a count, a fraction a share of the rows. Every class keeps one whatever the budget."""
    if isinstance(budget, Integral):
        count = check_count("budget", budget)
    else:
        share = check_number("budget", budget, "above 0 and at most 1, or a count", lambda v: 0 < v <= 1)
        count = int(share * n_rows + 1e-9)
    return max(n_classes, min(count, n_rows))


class Resampler:
    prototype_labels_: Array

    def fit_resample(self, X: Data, y: Data) -> tuple[Data, Array]:
        """Fit, and return the prototypes and their labels as a training set for any other classifier."""
        fitted: Any = self
        fitted.fit(X, y)
        if hasattr(fitted, "sample_indices_"):
            return take_rows(X, fitted.sample_indices_), self.prototype_labels_
        rows = fitted.prototypes_
        if hasattr(X, "iloc") and not hasattr(rows, "iloc"):
            rows = type(X)(rows, columns=X.columns)
        return rows, self.prototype_labels_


def take_rows(X: Data, rows: Array | slice) -> Data:
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X.tocsr()[rows] if sparse.issparse(X) else np.asanyarray(X, object if _is_mixed(X) else None)[rows]


def _is_mixed(X: Data) -> bool:
    return not isinstance(X, np.ndarray) and np.asarray(X).dtype.kind == "U"


def vote_shares(labels: Array, n_classes: int, voters: Array) -> Array:
    """Queries x classes: the majority vote of each query's prototypes, nearest first."""
    counts = Occurrence(sparse.csr_array((len(labels), n_classes)), labels, voters.shape[1])
    return poll(lambda ballots: probabilities(ballots, Rule("majority")), counts, voters, np.ones(voters.shape))


class PrototypeVote(Resampler, Classifier):
    """The nearest prototypes vote. A subclass finds them."""

    n_neighbors: int

    def _nearest(self, X: Data, k: int) -> Graph:
        raise NotImplementedError

    def _voters(self, X: Data) -> Graph:
        return self._nearest(X, min(self.n_neighbors, len(getattr(self, "prototype_labels_", [0]))))

    def _shares(self, voters: Array) -> Array:
        return vote_shares(np.searchsorted(self.classes_, self.prototype_labels_), len(self.classes_), voters)

    def predict_proba(self, X: Data) -> Array:
        """Each class's share of the nearest prototypes."""
        return self._shares(self._voters(X)[1])

    def familiarity(self, X: Data) -> Array:
        """How near each row is to the prototypes: minus its least distance."""
        return -self._voters(X)[0][:, 0]

    def explain(self, X: Data) -> Any:
        """A DataFrame with a line for each query and voting prototype, and its share of the winning vote."""
        distances, rows = self._voters(X)
        answers = self.classes_[self._shares(rows).argmax(axis=1)]
        labels = self.prototype_labels_[rows]
        shares = (labels == answers[:, None]) / rows.shape[1]
        return explanation(answers, prototype=rows, label=labels, distance=distances, contribution=shares)
