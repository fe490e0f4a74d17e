"""What a model asks of its method."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.runtime.examples import Examples
from nearwise.runtime.inputs import Inputs
from nearwise.types import Array, Matrix

_NEIGHBOURS = 5  # a row's remoteness is its mean distance from this many landmarks
_REMOTENESS_WEIGHT = 1.25  # of that distance, as a multiple of the usual one, in the familiarity score
_SAMPLE = 300  # landmarks that suffice to show the usual distance


class Scorer(Protocol):
    """A fitted method: the default model's `Blend`, or any one estimator."""

    @property
    def classes(self) -> Array: ...

    @property
    def gives_probabilities(self) -> bool: ...

    def probabilities(self, inputs: Inputs) -> Array:
        """Rows x classes, before calibration."""

    def winners(self, inputs: Inputs) -> Array:
        """The label of each row's best class."""

    def fits(self, inputs: Inputs) -> Array:
        """How well each row fits its best class."""

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix | None:
        """Vectors that show where the `training` rows lie. None if `fits` is a distance from those already."""

    def reasons(self, inputs: Inputs, examples: Examples | None, top: int) -> pd.DataFrame:
        """A line for each row and each training row or prototype that did most for its answer."""


class Surroundings:
    """Tells how far rows lie from the training rows."""

    def __init__(self, landmarks: Matrix | None) -> None:
        self.space = None if landmarks is None else Space(landmarks)

    def familiarity(self, fits: Array, inputs: Inputs) -> Array:
        """How well a row fits its best class, less how remote it is.

        Far from all rows a kernel's scores are only its intercepts, which may look as good as any.
        """
        if self.space is None:
            return fits
        distances = neighbors(self.space, min(_NEIGHBOURS, len(self.space)), inputs.space)[0]
        return fits - _REMOTENESS_WEIGHT * distances.mean(axis=1) / self._usual_distance

    @cached_property
    def _usual_distance(self) -> float:
        space = self.space
        assert space is not None
        some = space.subset(np.arange(0, len(space), len(space) // _SAMPLE + 1))
        apart = neighbors(space, min(_NEIGHBOURS + 1, len(space)), some)[0]
        return float(np.mean(apart[apart > 0])) if apart.any() else 1.0
