"""All that a model knows from its held-out rows."""

from dataclasses import dataclass

from nearwise.errors import InputError
from nearwise.runtime.calibration import Calibration
from nearwise.runtime.estimate import Estimate
from nearwise.runtime.record import Record


@dataclass(frozen=True, eq=False)
class Decision(Record):
    """Each part is None where no row could be held out."""

    estimate: Estimate | None = None
    calibration: Calibration | None = None
    least_familiarity: float | None = None  # with a reject rate, the least that gets a class

    @property
    def verdict(self) -> str:
        return str(self.estimate or "No rows could be held out, so there is no estimate of its accuracy.")

    def calibrated(self) -> Calibration:
        if self.calibration is None:
            raise InputError(
                "This model has no held-out probabilities to go by. Fit it again, with two or more rows of each class."
            )
        return self.calibration
