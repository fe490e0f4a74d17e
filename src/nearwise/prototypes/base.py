"""What the prototype methods share: budgets, resampling, and the vote of the nearest prototypes."""

from numbers import Integral

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, whatever its name

from nearwise.checks import check_count, check_number
from nearwise.estimator import Classifier, explanation
from nearwise.hubness.occurrence import Occurrence
from nearwise.hubness.votes import Rule, poll, probabilities
from nearwise.types import Array, Data, Graph, Matrix, is_sparse

MODES = ("generate", "select")


def budget_count(budget: float, n_rows: int, n_classes: int) -> int:
    """A whole number is a count, a fraction a share of the rows. Every class keeps one whatever the budget."""
    if isinstance(budget, Integral):
        count = check_count("budget", budget)
    else:
        share = check_number("budget", budget, "above 0 and at most 1, or a count", lambda v: 0 < v <= 1)
        count = int(share * n_rows + 1e-9)
    return max(n_classes, min(count, n_rows))


class Resampler(Classifier):
    """A classifier whose prototypes can stand for the training set."""

    prototype_labels_: Array
    sample_indices_: Array  # only where the prototypes are real rows

    def selects(self) -> bool:
        return True

    def vectors(self) -> Matrix:
        """The prototypes as numbers, with a 0/1 column for each value of a nominal feature."""
        return self.prototypes_

    def fit_resample(self, X: Data, y: Data) -> tuple[Data, Array]:
        """Fit, and return the prototypes and their labels as a training set for any other classifier."""
        self.fit(X, y)
        if self.selects():
            return take_rows(X, self.sample_indices_), self.prototype_labels_
        rows = self.prototypes_
        if isinstance(X, pd.DataFrame):
            rows = pd.DataFrame(rows).set_axis(X.columns, axis=1)
        return rows, self.prototype_labels_


def take_rows(X: Data, rows: Array) -> Data:
    """Some rows, in the form that the user gave."""
    if isinstance(X, list | tuple):
        X = np.asarray(X, object if np.asarray(X).dtype.kind == "U" else None)
    return _safe_indexing(X.tocsr() if is_sparse(X) else X, rows)


def vote_shares(labels: Array, n_classes: int, voters: Array) -> Array:
    """Queries x classes: the majority vote of each query's prototypes, nearest first."""
    counts = Occurrence(sparse.csr_array((len(labels), n_classes)), labels, voters.shape[1])
    return poll(lambda ballots: probabilities(ballots, Rule("majority")), counts, voters, np.ones(voters.shape))


class PrototypeVote(Resampler):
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

    def explain(self, X: Data) -> pd.DataFrame:
        """A DataFrame with a line for each query and voting prototype, and its share of the winning vote."""
        distances, rows = self._voters(X)
        answers = self.classes_[self._shares(rows).argmax(axis=1)]
        labels = self.prototype_labels_[rows]
        shares = (labels == answers[:, None]) / rows.shape[1]
        return explanation(answers, prototype=rows, label=labels, distance=distances, contribution=shares)
