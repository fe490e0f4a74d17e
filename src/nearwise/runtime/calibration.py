"""Calibrated probabilities, and the thresholds that give a stated precision or coverage."""

from dataclasses import dataclass

import numpy as np

from nearwise.checks import check_number
from nearwise.runtime.bounds import most_answered, rows_needed
from nearwise.softmax import softmax
from nearwise.types import Array

_SLACK = 1e-9  # rounding must not move a row across a threshold that was taken from it


@dataclass(frozen=True, eq=False)
class Calibration:
    floor: float  # is added to each probability: a vote's 0 does not mean never
    inverse_temperature: float
    confidences: Array  # of the held-out rows, falling
    right: Array  # whether each of those answers was
    true_shares: Array  # the probabilities that they gave their own classes, rising
    true_classes: Array | None = None  # those classes, if each is to have its own coverage
    design_effect: float = 1.0  # how many held-out rows are worth one independent row
    cluster_size: float = 1.0  # how many later rows may fall outside their sets together

    def probabilities(self, raw: Array) -> Array:
        return calibrated(raw, self.floor, self.inverse_temperature)

    def least_confidence(self, precision: float) -> float:
        """The lowest confidence from which the held-out answers show this precision. Infinite if there is none."""
        check_number("precision", precision, "between 0 and 1, such as 0.99", lambda v: 0 < v < 1)
        count = most_answered(self._errors, self._cuts, precision, self.design_effect)
        if count == len(self.right):
            return 0.0
        return float(self.confidences[count - 1]) - _SLACK if count else np.inf

    def growth_needed(self, precision: float) -> float | None:
        """How many times as many held-out rows would show this precision. None if no answers are right often enough."""
        needed = rows_needed(self._errors, self._cuts, precision, self.design_effect)
        return None if needed is None else needed / len(self.right)

    @property
    def _errors(self) -> Array:
        return np.cumsum(~self.right)

    @property
    def _cuts(self) -> Array:
        """The counts of rows that a threshold can answer. Equal confidences are answered together."""
        return np.flatnonzero(np.diff(self.confidences, append=-1) < -_SLACK) + 1

    def least_shares(self, coverage: float, n_classes: int) -> Array:
        """The probability from which each class joins a row's set: split conformal prediction (Sadinle et al. 2019).

        With `true_classes`, each class that has enough rows gets its own threshold, and the others share one.
        """
        check_number("coverage", coverage, "between 0 and 1, such as 0.95", lambda v: 0 < v < 1)
        if self.true_classes is None:
            return np.full(n_classes, self._least_share(self.true_shares, coverage))
        enough = self._allowed_misses(np.bincount(self.true_classes, minlength=n_classes), coverage) > 0
        others = self.true_shares[~enough[self.true_classes]]
        shared = others if self._allowed_misses(len(others), coverage) > 0 else self.true_shares
        least = np.full(n_classes, self._least_share(shared, coverage))
        for code in np.flatnonzero(enough):
            least[code] = self._least_share(self.true_shares[self.true_classes == code], coverage)
        return least

    def _allowed_misses(self, count: int | Array, coverage: float) -> Array:
        """The next row may miss, and with it the rest of its cluster."""
        unseen = self.cluster_size
        return np.floor((1 - coverage) * (np.asarray(count) + unseen) - (unseen - 1) + _SLACK).astype(int)

    def _least_share(self, rising: Array, coverage: float) -> float:
        missed = int(self._allowed_misses(len(rising), coverage))
        return float(rising[missed - 1]) - _SLACK if missed > 0 else 0.0


def calibrated(raw: Array, floor: float, inverse_temperature: float) -> Array:
    """The order of the classes does not change."""
    tie_breaker = _SLACK * raw  # the floor would tie the least likely classes
    return softmax(np.log(raw + floor), inverse_temperature) * (1 - _SLACK) + tie_breaker
