"""The shared object: a set of rows with a metric, which keeps what it has computed."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from nearwise.pairwise.compiled import compiled
from nearwise.pairwise.executor import run, spans, strips
from nearwise.pairwise.metrics import EUCLIDEAN, Metric, pair_keys
from nearwise.pairwise.settings import settings
from nearwise.pairwise.tiles import TILE, Block, Frame, affine
from nearwise.types import Array, Matrix

Result = TypeVar("Result")


class Space:
    """Checked rows `X` under a metric. Estimators fit from one, and accept one in place of `X`.

    It keeps its blocks, its neighbour lists and, after `keep_products`, every tile, so the estimators of one
    fold pay for each once. `X` is never written to, and a memory-mapped `X` is never copied whole. With
    `approximate`, neighbours are looked for in nearby cells only.
    """

    def __init__(self, X: Matrix, metric: Metric = EUCLIDEAN, approximate: bool = False) -> None:
        self.X, self.metric, self.approximate = X, metric, approximate
        self.shape = X.shape
        self.products: Array | None = None
        self.memo: dict[Any, Any] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple:
        return Space, (self.X, self.metric, self.approximate)

    def remember(self, key: Any, compute: Callable[[], Result]) -> Result:
        """The value of `compute()`, computed once for these rows."""
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]

    def under(self, metric: Metric) -> "Space":
        """The same rows under another metric."""
        return self if metric == self.metric else self.remember(metric, lambda: Space(self.X, metric))

    def subset(self, rows: Array) -> "Space":
        X = self.X[np.ix_(rows, rows)] if self.metric.kind == "precomputed" else self.X[rows]
        return Space(X, self.metric, self.approximate)

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.X, self.metric)

    @cached_property
    def spans(self) -> list[slice]:
        return spans(len(self), TILE)

    def like(self, X: Matrix) -> Matrix:
        """`X`, dense or sparse as these rows are."""
        if sparse.issparse(X) == sparse.issparse(self.X):
            return X
        return X.toarray() if sparse.issparse(X) else sparse.csr_array(np.asarray(X, np.float64))

    def block(self, rows: slice | Array, dtype: Any = np.float32) -> Block:
        """Some of these rows, ready for products."""
        return self.frame.block(self.X, indices(rows), dtype)

    def foreign_block(self, X: Matrix, dtype: Any = np.float32) -> Block:
        """Other rows, ready for products with these."""
        return self.frame.block(self.like(X), np.arange(X.shape[0]), dtype)

    def tile_block(self, span: slice, dtype: Any = np.float32) -> Block:
        """The block of one of `spans`, kept if all of them fit the budget."""
        if isinstance(self.X, np.memmap) or self.X.size * np.dtype(dtype).itemsize > settings().memory // 2:
            return self.block(span, dtype)
        return self.remember((span.start, dtype), lambda: self.block(span, dtype))

    def tile(self, rows: slice, columns: slice) -> tuple[Block, Block, Array]:
        """The blocks of two of `spans`, and their products."""
        a, b = self.tile_block(rows), self.tile_block(columns)
        return (
            a,
            b,
            self.frame.product(a, b) if self.products is None else self.products[rows, columns].copy(),
        )

    def keep_products(self) -> None:
        """Keep every tile from now on, if that leaves room in the budget for a kernel matrix as large."""
        if self.products is None and self.metric.tiled and 8 * len(self) ** 2 <= settings().memory:
            self.products = symmetric(len(self), np.float32, lambda i, j: self.tile(i, j)[2])

    def exact_keys(self, queries: Matrix, lists: Array | None = None) -> Array:
        """Exact keys from each query to the rows in its list, or to all rows."""
        if lists is None:
            lists = np.broadcast_to(np.arange(len(self)), (queries.shape[0], len(self)))
        numbers = np.repeat(np.arange(len(lists)), lists.shape[1])
        return pair_keys(self.metric, self.like(queries), self.X, numbers, lists.flatten()).reshape(lists.shape)

    def distances_to(self, queries: Matrix, lists: Array) -> Array:
        keys = run(lambda cut: self.exact_keys(queries[cut], lists[cut]), spans(len(lists), TILE))
        return self.metric.distance(np.vstack(keys))

    def recall(self, k: int) -> float | None:
        """The share of true neighbours that an approximate search finds, on a sample."""
        if not self.approximate:
            return None
        from nearwise.pairwise.approximate import measure_recall

        return measure_recall(self, k)

    def keys(self, queries: Matrix) -> Array:
        """Float64 keys from a few rows to all of these. Those that rounding could spoil are exact."""
        queries = self.like(queries)
        if not self.metric.tiled:
            return self.exact_keys(queries)
        a = self.foreign_block(queries, np.float64)
        keys = np.empty((queries.shape[0], len(self)))
        for span in self.spans:
            b = self.tile_block(span, np.float64)
            tile = self.frame.product(a, b)
            affine(tile, -2.0, a.norms, b.norms, 0.0, 1e300)
            rows, columns = np.divmod(np.flatnonzero(tile < 1e-6 * (a.sizes[:, None] + b.sizes.max())), len(b))
            tile /= self.frame.key_unit
            tile[rows, columns] = pair_keys(self.metric, queries, self.X, rows, columns + span.start)
            keys[:, span] = tile
        return keys

    def map_distances(self, function: Callable[[Array, slice], Array], queries: Matrix) -> Array:
        """Stack `function(distances, strip)` over strips of queries, with each strip's distances to all rows."""
        cuts = strips(queries.shape[0], len(self))
        return np.concatenate(run(lambda cut: function(self.metric.distance(self.keys(queries[cut])), cut), cuts))


def indices(rows: slice | Array) -> Array:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows.astype(np.int64, copy=False)


def upper_tiles(cuts: list[slice]) -> list[tuple[slice, slice]]:
    """Each unordered pair of slices, the diagonal first."""
    return [(a, b) for offset in range(len(cuts)) for a, b in zip(cuts, cuts[offset:], strict=False)]


def symmetric(size: int, dtype: Any, tile: Callable[[slice, slice], Array], side: int = TILE) -> Array:
    """A symmetric matrix from the tiles of its upper half."""
    out = np.empty((size, size), dtype)

    def fill(cut: tuple[slice, slice]) -> None:
        _place(tile(*cut), cut[0].start, cut[1].start, out)

    run(fill, upper_tiles(spans(size, side)))
    return out


@compiled
def _place(tile: Array, top: int, left: int, out: Array) -> None:
    height, width = tile.shape
    for i in range(height):
        row = out[top + i, left : left + width]
        for j in range(width):
            row[j] = tile[i, j]
    if top != left:
        for j in range(width):
            row = out[left + j, top : top + height]
            for i in range(height):
                row[i] = tile[i, j]
