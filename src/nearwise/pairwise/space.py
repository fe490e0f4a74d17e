"""The shared object: a set of rows with a metric, which keeps what it has computed."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from nearwise.arrays import indices, spans
from nearwise.pairwise.block import Block
from nearwise.pairwise.compiled import compiled
from nearwise.pairwise.metrics import EUCLIDEAN, Metric, pair_keys
from nearwise.pairwise.settings import matrix_budget, settings
from nearwise.pairwise.tasks import run, strips
from nearwise.pairwise.tiles import TILE, Frame, affine
from nearwise.types import Array, Graph, Matrix, is_sparse

Result = TypeVar("Result")
Cut = TypeVar("Cut")
Options = ParamSpec("Options")
_CHEAP_COLUMNS = 32  # with so few, computing a product again is as quick as reading it from memory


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
        self.graph: Graph | None = None  # the widest lists so far of these rows among themselves
        self.lists_in: dict[Space, Graph] = {}  # and as queries of other spaces
        self._others: dict[tuple[Metric, bool], Space] = {}
        self._results: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple:
        return Space, (self.X, self.metric, self.approximate)

    def cached(
        self, compute: Callable[Concatenate["Space", Options], Result], *args: Options.args, **kwargs: Options.kwargs
    ) -> Result:
        """`compute(self, ...)`, computed once for these rows."""
        key = compute, args, *kwargs.items()
        if key not in self._results:
            self._results[key] = compute(self, *args, **kwargs)
        return self._results[key]

    def under(self, metric: Metric, approximate: bool | None = None) -> "Space":
        """The same rows under another metric. It is made once, so estimators share it as they share this one."""
        key = metric, self.approximate if approximate is None else approximate
        if key == (self.metric, self.approximate):
            return self
        return self._others.setdefault(key, Space(self.X, *key))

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
        if is_sparse(X) == is_sparse(self.X):
            return X
        return X.toarray() if is_sparse(X) else sparse.csr_array(np.asarray(X, np.float64))

    def block(self, rows: slice | Array, dtype: DTypeLike = np.float32) -> Block:
        """Some of these rows, ready for products."""
        return self.frame.block(self.X, indices(rows), dtype)

    def foreign_block(self, X: Matrix, dtype: DTypeLike = np.float32) -> Block:
        """Other rows, ready for products with these."""
        return self.frame.block(self.like(X), np.arange(X.shape[0]), dtype)

    def tile_block(self, span: slice, dtype: DTypeLike = np.float32) -> Block:
        """The block of one of `spans`, kept if all of them fit the budget."""
        if isinstance(self.X, np.memmap) or self.X.size * np.dtype(dtype).itemsize > settings().memory // 8:
            return self.block(span, dtype)
        return self.cached(Space._run_of_rows, span.start, span.stop, dtype)

    def _run_of_rows(self, start: int, stop: int, dtype: DTypeLike) -> Block:
        return self.block(slice(start, stop), dtype)

    def tile(self, rows: slice, columns: slice) -> tuple[Block, Block, Array]:
        """The blocks of two of `spans`, and their products."""
        a, b = self.tile_block(rows), self.tile_block(columns)
        return (
            a,
            b,
            self.frame.product(a, b) if self.products is None else self.products[rows, columns].copy(),
        )

    def keep_products(self) -> None:
        """Keep every tile from now on, if that saves time and leaves room in the budget for a kernel matrix."""
        worth_it = self.metric.tiled and (self.shape[1] > _CHEAP_COLUMNS or is_sparse(self.X))
        if self.products is None and worth_it and 8 * len(self) ** 2 <= matrix_budget():
            self.products = symmetric(len(self), np.float32, lambda i, j: self.tile(i, j)[2])

    def make_room(self, size: int) -> None:
        """Drop the products that are kept under any metric, unless `size` more bytes fit the budget beside them."""
        holders = [space for space in (self, *self._others.values()) if space.products is not None]
        if size + 4 * len(holders) * len(self) ** 2 > matrix_budget():
            for space in holders:
                space.products = None

    def exact_keys(self, queries: Matrix, lists: Array | None = None) -> Array:
        """Exact keys from each query to the rows in its list, or to all rows."""
        if lists is None:
            lists = np.broadcast_to(np.arange(len(self)), (queries.shape[0], len(self)))
        numbers = np.repeat(np.arange(len(lists)), lists.shape[1])
        return pair_keys(self.metric, self.like(queries), self.X, numbers, lists.flatten()).reshape(lists.shape)

    def distances_to(self, queries: Matrix, lists: Array) -> Array:
        keys = run(lambda cut: self.exact_keys(queries[cut], lists[cut]), spans(len(lists), TILE))
        return self.metric.distance(np.vstack(keys))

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

    def rough_keys(self, queries: Matrix | None = None) -> Array:
        """Float32 keys, in the frame's unit, from some rows (by default these) to all of these.

        They are for trials, and stay on the device.
        """
        b = self.cached(Space._run_of_rows, 0, len(self), np.float32)
        a = b if queries is None else self.foreign_block(queries)
        keys = self.frame.resident_product(a, b)
        affine(keys, -2.0, a.norms.astype(np.float32), b.norms.astype(np.float32), 0.0, 1e36)
        if queries is None:
            keys[np.diag_indices(len(self))] = 0
        return keys

    def map_distances(self, function: Callable[[Array, slice], Array], queries: Matrix) -> Array:
        """Stack `function(distances, strip)` over strips of queries, with each strip's distances to all rows."""
        cuts = strips(queries.shape[0], len(self))
        return np.concatenate(run(lambda cut: function(self.metric.distance(self.keys(queries[cut])), cut), cuts))


def upper_tiles(cuts: Sequence[Cut]) -> list[tuple[Cut, Cut]]:
    """Each unordered pair, the diagonal first."""
    return [(a, b) for offset in range(len(cuts)) for a, b in zip(cuts, cuts[offset:], strict=False)]


def symmetric(size: int, dtype: DTypeLike, tile: Callable[[slice, slice], Array], side: int = TILE) -> Array:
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
