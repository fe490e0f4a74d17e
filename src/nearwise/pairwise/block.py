"""Rows made ready for products."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearwise.types import Array, Matrix, is_sparse

_NOTHING = np.empty(0)


@dataclass
class Block:
    values: Matrix
    norms: Array
    sizes: Array  # what the rounding error of a product is proportional to
    _on_devices: dict[object, Array] = field(default_factory=dict)
    _floors: Array | None = None

    def __getitem__(self, rows: slice | Array) -> "Block":
        return Block(self.values[rows], self.norms[rows], self.sizes[rows])

    def only_values(self, rows: Array) -> "Block":
        """Some rows, for a product and nothing else."""
        dense = isinstance(self.values, np.ndarray)
        return Block(self.values.take(rows, axis=0) if dense else self.values[rows], _NOTHING, _NOTHING)

    def __len__(self) -> int:
        return self.values.shape[0]

    def on_device(self, put: Callable[[Array], Array]) -> Array:
        """The values, which are copied there once."""
        if put not in self._on_devices:
            self._on_devices = {put: put(self.values)}
        return self._on_devices[put]

    def floors(self, p: float) -> Array:
        """The norms, less the worst rounding of a float32 product: of its sum, its inputs and underflow."""
        if self._floors is None:
            depth = np.diff(self.values.indptr) if is_sparse(self.values) else self.values.shape[1]
            self._floors = (self.norms - (depth + 16) * 2.0 ** -(22 + p) * self.sizes - 1e-30).astype(np.float32)
        return self._floors

    @cached_property
    def by_column(self) -> Matrix:
        return self.values.tocsc() if is_sparse(self.values) else np.ascontiguousarray(self.values.T)
