"""Kernel values that all machines of a model share.

The columns are cut into *bands*. A *segment* is one row's values in one band, and starts at
`values[where[band, row] % len(values)]`. A matrix that is worth holding whole has one band and every segment.
Otherwise segments are computed in batches when a solver asks for them, into a ring that overwrites the oldest.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.pairwise.block import Block
from nearwise.pairwise.kernels import Kernel
from nearwise.pairwise.settings import matrix_budget
from nearwise.pairwise.space import Space, symmetric
from nearwise.pairwise.tasks import run
from nearwise.pairwise.tiles import TILE
from nearwise.types import Array

_MOST_BANDS = 256
_CHUNK = 256  # full rows in one product
_SMALL = 2**21  # multiply-adds in a matrix so small that float64 products cost nothing


class KernelRows:
    """Some rows of a space, in a chosen order, and the precision that a kernel on them needs.

    `bound` is the largest weight that a solver may put on a kernel value.
    """

    def __init__(self, space: Space, rows: Array, kernel: Kernel, bound: float) -> None:
        self.space = space
        self.rows = rows
        self.kernel = kernel
        self.bound = bound
        self.dtype: type = np.float32
        if kernel.name == "precomputed":
            self.diagonal, reach = np.array(space.X[rows, rows], np.float64), 0.0
        else:
            self.block = space.block(rows, np.float64 if len(rows) ** 2 * space.shape[1] < _SMALL else np.float32)
            self.diagonal = kernel.diagonal(space.frame, self.block)
            reach = kernel.reach(space.frame, self.block)
        largest = float(np.abs(self.diagonal).max())
        if not largest < 1e100:
            raise InputError("The kernel's values overflow. Scale the features, or lower gamma or degree.")
        # float32 errs by about 1e-7 of the largest value, and by 1e-7 of the largest term in an exponent.
        if largest * bound > 1e4 or not 1e-20 < largest < 1e20:
            self.dtype = np.float64
        if kernel.name != "precomputed" and (self.dtype == np.float64 or reach > 1e3):
            self.block = space.block(rows, np.float64)
            self.diagonal = kernel.diagonal(space.frame, self.block)

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, a: Block, b: Block, out: Array | None = None) -> Array:
        frame = self.space.frame
        return self.kernel.finish(frame, a, b, frame.product(a, b), out)

    def matrix(self) -> Array:
        space, rows = self.space, self.rows
        if self.kernel.name == "precomputed":
            return space.X[np.ix_(rows, rows)].astype(self.dtype, copy=False)
        if space.products is not None and self.block.values.dtype == np.float32:
            return self._matrix_from(space.products)
        blocks = {cut.start: self.block[cut] for cut in spans(len(rows), TILE)}
        return symmetric(len(rows), self.dtype, lambda i, j: self.values(blocks[i.start], blocks[j.start]))

    def _matrix_from(self, products: Array) -> Array:
        out = np.empty((len(self), len(self)), np.float32)

        def fill(cut: slice) -> None:
            np.take(products[self.rows[cut]], self.rows, axis=1, out=out[cut], mode="clip")
            self.kernel.finish(self.space.frame, self.block[cut], self.block, out[cut])

        run(fill, spans(len(self), 2**17 // len(self) + 1))
        return out

    def raw_intercepts(self, weights: sparse.csr_array, intercepts: Array) -> Array:
        """Intercepts for the kernel as users define it. A linear one is trained about the data's centre."""
        frame = self.space.frame
        if self.kernel.name != "linear":
            return intercepts
        return intercepts - weights @ frame.towards_origin(self.block) / frame.key_unit


class KernelCache:
    """A kernel matrix held whole."""

    def __init__(self, matrix: Array, diagonal: Array) -> None:
        self.matrix = matrix
        self.values = matrix.reshape(-1)
        self.diagonal = diagonal
        self.bands = np.array([0, len(matrix)])
        self.where = np.arange(len(matrix))[None] * len(matrix)

    def band_offsets(self, starts: Array) -> tuple[Array, Array]:
        """The band of each of some columns, and its place in a segment."""
        band = np.searchsorted(self.bands, starts, "right") - 1
        return band, starts - self.bands[band]

    def columns(self, rows: Array) -> Array:
        """The values of all rows against a few."""
        return np.ascontiguousarray(self.matrix[rows].T, np.float64)


class StackedCache(KernelCache):
    """Many small kernel matrices along one diagonal, for machines that each have rows of their own."""

    def __init__(self, source: KernelRows, members: list[Array]) -> None:
        sizes = np.array([len(rows) for rows in members])
        self.edges = np.cumsum([0, *sizes])
        corners = np.cumsum([0, *sizes**2])
        self.values = np.empty(corners[-1], source.dtype)
        self.diagonal = source.diagonal[np.concatenate(members)]
        self.bands = self.edges[[0, -1]]
        self.where = np.cumsum(np.repeat(sizes, sizes))[None] - np.repeat(sizes, sizes)

        def fill(i: int) -> None:
            block = source.block[members[i]]
            source.values(block, block, self.values[corners[i] : corners[i + 1]].reshape(len(block), -1))

        run(fill, range(len(members)))

    def band_offsets(self, starts: Array) -> tuple[Array, Array]:
        return np.zeros_like(starts), starts - self.edges[np.searchsorted(self.edges, starts, "right") - 1]


class RingCache(KernelCache):
    """Segments on demand. Bands are cut at some of `edges`, the places where machines' rows start and end."""

    def __init__(self, source: KernelRows, edges: Array, least_rows: int) -> None:
        count = len(source)
        self.source, self.diagonal = source, source.diagonal
        self.bands = np.unique(edges[np.searchsorted(edges, np.linspace(0, count, _MOST_BANDS + 1))])
        self.where = np.full((len(self.bands) - 1, count), -1)
        budget = matrix_budget() // np.dtype(source.dtype).itemsize
        # Pages that are never written cost nothing. The ring must hold two requests of `least_rows`.
        self.values = np.empty(max(min(budget, 3 * count**2), 3 * min(least_rows, count) * count), source.dtype)
        self.head = 0
        self.room = len(self.values) // 3  # for one request, with what may be skipped at the ring's end

    @cached_property
    def _columns(self) -> list[list[tuple[slice, Block]]]:
        block = self.source.block
        return [
            [(cut, block[start + cut.start : start + cut.stop]) for cut in spans(stop - start, 2 * TILE)]
            for start, stop in pairwise(self.bands)
        ]

    def fetch(self, wanted: Array) -> None:
        """Make the segments in a bands x rows mask present, until the next call. They must fit `room`."""
        most = int(np.count_nonzero(wanted, axis=1) @ np.diff(self.bands))
        safe = max(self.head + most + min(most, _CHUNK * len(self.source)) - len(self.values), 0)
        missing, tasks = wanted & (self.where < safe), []
        for band in np.flatnonzero(missing.any(axis=1)):
            rows = np.flatnonzero(missing[band])
            width = self.bands[band + 1] - self.bands[band]
            for cut in spans(len(rows), min(max(_CHUNK, TILE**2 // width), _CHUNK * len(self.source) // width)):
                size = (cut.stop - cut.start) * width
                if self.head % len(self.values) + size > len(self.values):
                    self.head += -self.head % len(self.values)
                self.where[band, rows[cut]] = np.arange(self.head, self.head + size, width)
                out = self.values[self.head % len(self.values) :][:size].reshape(-1, width)
                self.head += size
                columns = self._columns[band]
                tasks += [(rows[cut], columns[part], out) for part in spans(len(columns), 4)]
        run(self._fill, tasks)

    def _fill(self, task: tuple[Array, list[tuple[slice, Block]], Array]) -> None:
        rows, columns, out = task
        a = self.source.block[rows]
        for cut, b in columns:
            self.source.values(a, b, out[:, cut])

    def columns(self, rows: Array) -> Array:
        return self.source.values(self.source.block, self.source.block[rows]).astype(np.float64, copy=False)


def fits_whole(source: KernelRows) -> bool:
    return len(source) ** 2 * np.dtype(source.dtype).itemsize <= matrix_budget()
