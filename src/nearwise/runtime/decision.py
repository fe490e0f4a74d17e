"""All that a model knows from its held-out rows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from nearwise.checks import check_number
from nearwise.errors import InputError
from nearwise.runtime.calibration import Calibration
from nearwise.runtime.estimate import Estimate
from nearwise.runtime.familiarity import BLANK
from nearwise.runtime.record import Record
from nearwise.softmax import softmax
from nearwise.types import Array

MOST_HELD = 3000  # rows that a large set holds out; more would cost time, and change the thresholds little
_ENOUGH = 20  # held-out rows whose lowest familiarity may serve as a threshold
_STRANGE = 0.01  # a row is strange if it is less familiar than all but this share of the held-out rows
# A strange row's logits shrink by this factor for each step of strangeness, where a step is as long as from the median
# held-out row to the edge. Some trace of them stays, so that the order of the classes never changes.
_FADING, _LEAST_TRACE = np.exp(-3), 1e-3


@dataclass(frozen=True, eq=False)
class Decision(Record):
    """Each part is None where no row could be held out."""

    estimate: Estimate | None = None
    calibration: Calibration | None = None
    least_familiarity: float | None = None  # with a reject rate, the least that gets a class
    familiarities: Array | None = None  # of the held-out rows, rising
    strangers: Array | None = None  # the familiarity of rows whose whole class was held out
    same_within: float | None = None  # the encoder's own limit: a row that is farther from all others is a stranger
    most_landmarks: int | None = None  # training rows that familiarity was measured from
    n_rows: int | None = None  # that it learnt from

    @property
    def verdict(self) -> str:
        words = str(self.estimate or "Too few rows could be held out, so there is no estimate of its accuracy.")
        if self.strangers is None or self.least_familiarity is None:
            return words
        let_in = np.mean(self.strangers >= self.least_familiarity)
        return f"{words} When whole classes were held out, {let_in:.0%} of their rows were let in as a known class."

    def calibrated(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "This model has no held-out probabilities to go by. Fit it again, with two or more rows of each class."
            )
        return self.calibration

    def threshold_for(self, reject: float) -> float:
        """The familiarity below which this share of the rows of known classes lies."""
        check_reject(reject)
        limit = -np.inf if self.same_within is None else -self.same_within
        # A few rows cannot show a small rate. Then the encoder's limit serves alone, if it has one.
        if self.same_within is not None and (self.familiarities is None or reject * (len(self.familiarities) + 1) < 1):
            return limit
        if self.familiarities is None:
            raise InputError(
                "To set a reject threshold, the model needs probabilities, and held-out rows. "
                "Fit it again, with at least two different rows in some classes."
            )
        return max(_low_quantile(self.familiarities, reject), limit)

    @property
    def edge(self) -> float:
        """The familiarity below which a row is strange."""
        known = self.familiarities is not None or self.same_within is not None
        return self.threshold_for(_STRANGE) if known else BLANK / 2

    def faded(self, probabilities: Array, familiarity: Array) -> Array:
        """A row's probabilities move towards even odds as it gets stranger."""
        edge = self.edge
        if not (strange := familiarity < edge).any():
            return probabilities
        usual = 0.0 if self.familiarities is None else np.median(self.familiarities)
        step = max(usual - edge, 1e-2 * abs(edge), 1e-9)
        traces = np.maximum(_FADING ** ((edge - familiarity[strange]) / step), _LEAST_TRACE)
        probabilities = probabilities.copy()
        probabilities[strange] = softmax(traces[:, None] * np.log(probabilities[strange] + 1e-300))
        return probabilities

    def shortfall(self, precision: float) -> str | None:
        """If the precision is out of reach, why, and how many more rows it would take."""
        calibration = self.calibrated()
        if np.isfinite(calibration.least_confidence(precision)):
            return None
        words = f"A precision of {100 * precision:g}% is out of reach, so no row is answered."
        if (growth := calibration.growth_needed(precision)) is None:
            return f"{words} Even the surest held-out answers were right less often, so more rows alone may not do."
        if growth * len(calibration.right) > MOST_HELD and (self.n_rows or 0) > MOST_HELD:
            return f"{words} To show it takes more than the {MOST_HELD:,} rows that are held out of a large set."
        more = max(growth - 1, 0.1) * (self.n_rows or len(calibration.right))
        rounded = float(f"{math.ceil(more):.2g}")
        return f"{words} The held-out rows are too few to show it: that would take about {rounded:,.0f} more rows."

    def renamed(self, places: Array) -> "Decision":
        """Where the class at each old place has moved to `places`."""
        if self.calibration is None or self.calibration.true_classes is None:
            return self
        return replace(self, calibration=replace(self.calibration, true_classes=places[self.calibration.true_classes]))


def _low_quantile(values: Array, share: float) -> float:
    """The lowest of a handful lies far above a small quantile. So then the bound of a prediction interval serves."""
    count, quantile = len(values), float(np.quantile(values, share, method="lower"))
    if count >= _ENOUGH or share * (count + 1) >= 1:
        return quantile
    spread = np.std(values, ddof=1) * np.sqrt(1 + 1 / count) if count > 1 else 0
    bound = values.mean() + special.stdtrit(count - 1, share) * spread if spread and share else -np.inf
    return max(min(quantile, float(bound)), BLANK / 2)


def check_reject(rate: float | None) -> None:
    if rate is not None:
        check_number("reject", rate, "from 0 up to 1, such as 0.05", lambda v: 0 <= v < 1)
