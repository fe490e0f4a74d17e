"""What a model file says of an encoder: enough to find it again, and none of its code or weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearwise.types import Array


@dataclass(frozen=True, eq=False)
class Encoder:
    kind: str  # its name in `ENCODERS`
    width: int
    source: str = ""  # a hub name or a folder
    revision: str = ""
    checksum: str = ""  # SHA-256 of the weights
    vocabulary: tuple[str, ...] = ()
    column: str | None = None  # the one that it reads; None for a stack of images, or for all text columns as one

    @cached_property
    def places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.vocabulary)}

    @cached_property
    def word_terms(self) -> Array:
        """Which terms are words or pairs of words. They and the letter n-grams each get half of a row's length."""
        return np.array([term[0] == "\t" for term in self.vocabulary])
