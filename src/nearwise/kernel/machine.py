"""A fitted read-out as a classifier."""

import numpy as np

from nearwise.coding.scoring import ScoringClassifier
from nearwise.estimator import derived
from nearwise.kernel.readout import Readout
from nearwise.pairwise.expansion import Expansion
from nearwise.pairwise.kernels import Kernel
from nearwise.pairwise.tasks import strips
from nearwise.softmax import softmax
from nearwise.types import Array, Matrix


class KernelMachine(ScoringClassifier):
    """Its scores are `coef_ @ kernel(centres_, rows) + intercept_`. A solver makes it; it has no `fit`."""

    centres_: Matrix
    kernel_: str
    gamma_: float
    coef_: Array
    intercept_: Array
    all_rows_: bool  # its centres are the training rows

    @classmethod
    def of(cls, centres: Matrix, kernel: Kernel, readout: Readout, all_rows: bool = False) -> "KernelMachine":
        machine = cls()
        machine.centres_, machine.kernel_, machine.gamma_ = centres, kernel.name, kernel.gamma
        machine.coef_, machine.intercept_ = np.ascontiguousarray(readout.weights), readout.intercepts
        machine.all_rows_ = all_rows
        return machine

    @derived
    def _expansion(self) -> Expansion:
        return Expansion(self.centres_, Kernel(self.kernel_, self.gamma_), self.coef_, self.intercept_)

    def _strips(self, count: int) -> list[slice]:
        return strips(count, self._expansion.width)

    def _scores(self, queries: Matrix) -> Array:
        return self._expansion(queries)

    def _winners(self, queries: Matrix) -> Array:
        return self._expansion.winners(queries, np.asarray, lambda _, errors: errors)

    def _queries(self, X: Matrix) -> Matrix:
        return X

    def familiarity(self, X: Matrix) -> Array:
        """The best class's score, from −1 to 1 as an SVM's is. A linear model has only its probability to go by."""
        scores = self.class_scores(X)
        return 2 * (softmax(scores) if self.kernel_ == "linear" else scores).max(axis=1) - 1

    def leads(self, queries: Matrix, first: Array, second: Array) -> tuple[Array, Array] | None:
        if not self.all_rows_:
            return None
        return np.arange(self.coef_.shape[1]), (self.coef_[first] - self.coef_[second]) * self._expansion.of(queries).T
