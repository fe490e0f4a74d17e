"""How well a model will do on new rows, and the plain words for it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nearwise.types import Array

GOALS = {"accuracy": "accuracy", "balanced": "balanced accuracy"}


def goal_weights(goal: str, codes: Array) -> Array:
    """Each row's weight, so that either each row or each class counts the same."""
    return 1 / np.bincount(codes)[codes] if goal == "balanced" else np.ones(len(codes))


@dataclass(frozen=True)
class Estimate:
    goal: str
    score: float
    rows: float  # the count of independent rows that would be as much evidence
    baseline: float  # what always guessing the largest class would score
    untested: float = 0.0  # the share of the score that could not be tested, and was counted as wrong

    @classmethod
    def of(cls, goal: str, truth: Array, right: Array, units: Array, codes: Array) -> "Estimate":
        """From whether held-out rows were answered right. `units` are their groups, and `codes` all training labels."""
        weights = goal_weights(goal, truth)
        score = float(np.average(right, weights=weights))
        # Rows of one group tend to be right or wrong together, so the groups' errors give the variance.
        shares, misses = (np.bincount(units, each / weights.sum()) for each in (weights, weights * (right - score)))
        count = score * (1 - score) / (misses @ misses) if 0 < score < 1 and misses.any() else 1 / (shares @ shares)
        baseline = np.average(truth == np.bincount(codes).argmax(), weights=weights)
        return cls(goal, score, min(float(count), len(truth)), float(baseline))

    @property
    def interval(self) -> tuple[float, float]:
        """Jeffreys' 95% interval."""
        right, wrong = self.score * self.rows, (1 - self.score) * self.rows
        low, high = special.betaincinv(right + 0.5, wrong + 0.5, [0.025, 0.975])
        return min(float(low), self.score), max(float(high), self.score)

    @property
    def beats_guessing(self) -> bool:
        return self.interval[0] > self.baseline

    def __str__(self) -> str:
        low, high = self.interval
        words = (
            f"Expect {self.score:.1%} {GOALS[self.goal]} on new rows like these "
            f"(95% interval {low:.1%} to {high:.1%}); "
            f"always guessing the largest class would score {self.baseline:.1%}."
        )
        if self.untested >= 0.005:
            words += (
                f" It counts as wrong the {self.untested:.0%} that could not be tested, being alone in their class."
            )
        return (
            words
            if self.beats_guessing
            else f"This model is no better than guessing, as far as the data can tell. {words}"
        )
