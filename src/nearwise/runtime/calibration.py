"""Any method's held-out scores, turned into probabilities, a threshold for a precision, and sets for a coverage."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from nearwise.checks import check_number
from nearwise.softmax import softmax
from nearwise.types import Array

_FLOORS = (1e-30, 1e-4, 1e-2, 1e-1)  # under a probability; a vote's 0 does not mean never


@dataclass(frozen=True, eq=False)
class Calibration:
    floor: float
    inverse_temperature: float
    confidences: Array  # of the held-out rows, falling
    right: Array  # whether each of those answers was
    true_shares: Array  # the probabilities that they gave their own classes, rising

    @classmethod
    def fit(cls, shares: Array, truth: Array, weights: Array) -> "Calibration":
        """The temperature makes the mean confidence the accuracy, and the floor is the one with the least log loss."""
        own, right = (np.arange(len(truth)), truth), shares.argmax(axis=1) == truth
        # One more row is taken to be answered by chance, so that a clean sweep gives no certainty.
        accuracy = (np.average(right, weights=weights) * len(truth) + 1 / shares.shape[1]) / (len(truth) + 1)

        def tried(floor: float) -> tuple[float, float, float]:
            logits = np.log(shares + floor)
            gaps = (logits - logits.max(axis=1, keepdims=True)).astype(np.float32)

            def excess(log_factor: float) -> float:
                return float(
                    np.average(1 / np.exp(np.float32(np.exp(log_factor)) * gaps).sum(axis=1), weights=weights)
                    - accuracy
                )

            low, high = np.log([1e-3, 5.0])
            factor = np.exp(
                low if excess(low) > 0 else high if excess(high) < 0 else optimize.brentq(excess, low, high, xtol=0.01)
            )
            return -np.average(np.log(softmax(logits, factor)[own]), weights=weights), floor, float(factor)

        _, floor, factor = min(map(tried, _FLOORS))
        shares = softmax(np.log(shares + floor), factor)
        order = np.argsort(-shares.max(axis=1), kind="stable")
        return cls(floor, factor, shares.max(axis=1)[order], right[order], np.sort(shares[own]))

    def probabilities(self, shares: Array) -> Array:
        """The order of the classes does not change."""
        tiny = 1e-9 * shares  # the floor would tie the least likely classes
        return softmax(np.log(shares + self.floor), self.inverse_temperature) * (1 - 1e-9) + tiny

    def least_confidence(self, precision: float) -> float:
        """The lowest confidence above which so many held-out answers were right. Infinite if there is none."""
        check_number("precision", precision, "between 0 and 1, such as 0.99", lambda v: 0 < v < 1)
        # One more wrong answer is assumed, so a short run of right ones proves nothing.
        reached = np.cumsum(self.right) >= precision * np.arange(2, len(self.right) + 2)
        reached &= np.diff(self.confidences, append=-1) < -1e-9  # equal confidences are answered together
        last = np.flatnonzero(reached).max(initial=-1)
        return np.inf if last < 0 else 0.0 if last == len(reached) - 1 else float(self.confidences[last]) - 1e-9

    def least_share(self, coverage: float) -> float:
        """The probability from which a class joins a row's set: split conformal prediction (Sadinle et al. 2019)."""
        check_number("coverage", coverage, "between 0 and 1, such as 0.95", lambda v: 0 < v < 1)
        missed = int((1 - coverage) * (len(self.true_shares) + 1) + 1e-9)
        return float(self.true_shares[missed - 1]) - 1e-9 if missed else 0.0
