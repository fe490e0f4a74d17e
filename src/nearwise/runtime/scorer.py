"""What a model asks of its method."""

from collections.abc import Callable
from typing import Protocol

import pandas as pd

from nearwise.runtime.examples import Examples
from nearwise.runtime.inputs import Inputs
from nearwise.types import Array, Matrix


class Scorer(Protocol):
    """A fitted method: the default model's `Blend`, or any one estimator."""

    @property
    def classes(self) -> Array: ...

    @property
    def gives_probabilities(self) -> bool: ...

    def probabilities(self, inputs: Inputs) -> Array:
        """Rows x classes, before calibration."""

    def assess(self, inputs: Inputs) -> tuple[Array, Array]:
        """The probabilities, and how well each row fits its best class."""

    def winners(self, inputs: Inputs) -> Array:
        """The label of each row's best class."""

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix | None:
        """Vectors that show where the `training` rows lie. None if its fit is a distance from those already."""

    def reasons(self, inputs: Inputs, examples: Examples | None, top: int) -> pd.DataFrame:
        """A line for each row and each training row or prototype that did most for its answer."""
