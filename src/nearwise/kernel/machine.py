"""A fitted read-out as a classifier."""

import numpy as np

from nearwise.coding.scoring import ScoringClassifier
from nearwise.estimator import derived
from nearwise.kernel.readout import Readout
from nearwise.pairwise.expansion import Expansion
from nearwise.pairwise.kernels import Kernel
from nearwise.pairwise.tasks import strips
from nearwise.types import Array, Matrix


class KernelMachine(ScoringClassifier):
    """Its scores are `coef_ @ kernel(centres_, rows) + intercept_`. A solver makes it; it has no `fit`."""

    centres_: Matrix
    kernel_: str
    gamma_: float
    coef_: Array
    intercept_: Array

    @classmethod
    def of(cls, centres: Matrix, kernel: Kernel, readout: Readout) -> "KernelMachine":
        machine = cls()
        machine.centres_, machine.kernel_, machine.gamma_ = centres, kernel.name, kernel.gamma
        machine.coef_, machine.intercept_ = np.ascontiguousarray(readout.weights), readout.intercepts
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
