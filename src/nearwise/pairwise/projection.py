"""Multiply less: bound most products from a few principal directions, and compute only those that may matter.

With z a row's first m principal coordinates and r the length of the rest, x·x′ ≤ z·z′ + r·r′. Where that bound already
rules a pair out, its product is never taken. The rows are cut into cells of near rows, so that each has good candidates
after the first tile, and few pairs pass.
"""

import numpy as np

from nearwise.arrays import cells_of
from nearwise.pairwise.block import Block
from nearwise.pairwise.compiled import compiled
from nearwise.pairwise.settings import settings
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run, serial_blas
from nearwise.pairwise.tiles import TILE
from nearwise.types import Array, is_sparse

_LEAST_ROWS, _LEAST_COLUMNS = 5000, 48  # below these, finding the directions costs more than it could save
_SAMPLE, _PROBES = 1200, 100
_DEPTHS = 15, 31, 47, 63, 95, 127, 159, 191
_LONE_PRODUCT, _SCAN = 3, 12  # what one product costs beside a tile's, and a pass over a tile, in columns


class Projection:
    def __init__(self, space: Space, axes: Array) -> None:
        self.space = space
        narrow = np.concatenate(run(lambda span: _narrowed(space.block(span), axes), space.spans))
        self.cells = cells_of(narrow[:, : min(32, axes.shape[1])], TILE)
        self.narrow = [narrow[rows] for rows in self.cells]
        fit = 4 * space.X.size <= settings().memory // 4 and not isinstance(space.X, np.memmap)
        self._blocks = run(space.block, self.cells) if fit else None

    def block(self, cell: int) -> Block:
        return self._blocks[cell] if self._blocks else self.space.block(self.cells[cell])

    def tile(self, first: int, second: int, limits: Array) -> tuple[Block, Block, Array]:
        """Two cells' blocks and products. A product that takes neither row under its limit may be too high."""
        a, b = self.block(first), self.block(second)
        if first == second:
            return a, b, self.space.frame.product(a, b)
        tile = self.narrow[first] @ self.narrow[second].T
        terms = a.floors(2), b.floors(2), limits[self.cells[first]], limits[self.cells[second]]
        return a, b, tile if _tighten(tile, *terms, a.values, b.values) else self.space.frame.product(a, b, tile)


@serial_blas()
def projection_for(space: Space, width: int) -> Projection | None:
    """For lists of `width` candidates. None where a sample shows that it would not pay."""
    n_rows, n_columns = space.shape
    if is_sparse(space.X) or space.metric.p != 2 or n_rows < _LEAST_ROWS or n_columns < _LEAST_COLUMNS:
        return None
    most = min(n_columns / 2, n_rows / 100, settings().memory / 32 / n_rows)  # finding more would not pay, or not fit
    depths = [m for m in _DEPTHS if m < most]
    if not depths or space.products is not None:
        return None
    sample = space.block(np.random.default_rng(0).choice(n_rows, _SAMPLE, replace=False))
    if space.frame.may_have_clipped(sample):
        return None
    axes = _principal_axes(sample.values[_PROBES:], depths[-1])
    # The probes played no part in the axes, so they are as hard as any row.
    probes, others = sample[:_PROBES], sample[_PROBES:]
    norms = probes.norms[:, None] + others.norms
    rank = min(2 * width * _SAMPLE // n_rows, len(others) - 1)
    limits = np.partition(norms - 2 * probes.values @ others.values.T, rank, axis=1)[:, [rank]]
    coordinates, costs = sample.values @ axes, []
    for depth in depths:
        narrow = _with_rest(coordinates[:, :depth], sample)
        passing = np.mean(norms - 2 * narrow[:_PROBES] @ narrow[_PROBES:].T <= limits)
        costs.append(depth + _SCAN + 2 * passing * _LONE_PRODUCT * n_columns)
    return Projection(space, axes[:, : depths[np.argmin(costs)]]) if min(costs) < 0.8 * n_columns else None


def _principal_axes(rows: Array, count: int) -> Array:
    """Orthonormal columns, by subspace iteration. They need not be exact: any others would only bound less well."""
    rows = rows / (np.abs(rows).max() or 1)
    axes = rows[:count].T
    for _ in range(2):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    coordinates = rows @ axes
    turn = np.linalg.eigh((coordinates.T @ coordinates).astype(np.float64))[1]
    return np.ascontiguousarray(axes @ turn[:, ::-1], np.float32)


def _narrowed(block: Block, axes: Array) -> Array:
    return _with_rest(block.values @ axes, block)


def _with_rest(coordinates: Array, block: Block) -> Array:
    """The last column also covers the worst rounding of the axes, of the coordinates and of their product."""
    rounding = 8 * (coordinates.shape[1] ** 0.5 + 1) * block.values.shape[1] * 2.0**-24
    rest = block.norms * (1 + rounding) - np.einsum("ij,ij->i", coordinates, coordinates, dtype=np.float64)
    return np.column_stack([coordinates, np.sqrt(np.maximum(rest, 0) + 1e-30).astype(np.float32)])


@compiled(fastmath={"reassoc", "nsz", "contract"})
def _tighten(
    tile: Array, row_terms: Array, column_terms: Array, row_limits: Array, column_limits: Array, A: Array, B: Array
) -> bool:
    """Put the true product wherever the bound passes a limit. Gives up if so many do that a whole tile is quicker."""
    width, done = tile.shape[1], 0
    words = np.zeros((width + 7) // 8, np.uint64)
    flags = words.view(np.uint8)
    for i in range(len(tile)):
        row, term, limit, a = tile[i], row_terms[i], row_limits[i], A[i]
        for j in range(width):
            flags[j] = term + column_terms[j] - np.float32(2) * row[j] < max(limit, column_limits[j])
        for w in range(len(words)):
            for j in range(8 * w, 8 * w + 8 * (words[w] != 0)):
                if flags[j]:
                    b, total = B[j], np.float32(0)
                    for c in range(len(a)):
                        total += a[c] * b[c]
                    row[j] = total
                    done += 1
        if done * _LONE_PRODUCT > (i + 32) * width:
            return False
    return True
