"""Exact nearest neighbours: screen on float32 lower bounds, then settle in float64.

Each query keeps a few more than k candidates, those with the lowest bounds. If the k-th exact key is below
every bound that was turned away, the list is proved. If not (ties, or digits lost in float32), the query is
checked again against every row that its bound cannot rule out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from threading import Lock

import numpy as np
from scipy.spatial import KDTree

from nearwise.arrays import indices, spans
from nearwise.errors import InputError
from nearwise.pairwise.backends.interface import Blocks
from nearwise.pairwise.block import Block
from nearwise.pairwise.metrics import pair_keys
from nearwise.pairwise.projection import projection_for
from nearwise.pairwise.selection import fingerprints, screen_tile, settle_pairs
from nearwise.pairwise.settings import settings
from nearwise.pairwise.space import Space, upper_tiles
from nearwise.pairwise.tasks import run
from nearwise.pairwise.tiles import TILE, affine
from nearwise.types import Array, Graph, Matrix, is_sparse

_TREE_FEATURES, _TREE_ROWS = 6, 4000  # a k-d tree beats tiles on this few features and this many rows


@dataclass(frozen=True)
class Rescaling:
    """A dissimilarity that grows with the distance: a function of distances, query numbers and row numbers.

    `bound` may be a cheaper function that never exceeds `exact`. Both broadcast.
    """

    exact: Callable[[Array, Array, Array], Array]
    bound: Callable[[Array, Array, Array], Array] | None = None


class Search:
    """One search. Queries are named by their numbers; without `queries` they are the rows of the space."""

    def __init__(self, space: Space, k: int, queries: Space | None, rescaling: Rescaling | None = None) -> None:
        self.space = space
        self.k = k
        self.rescaling = rescaling
        self.own = queries is None
        self.queries: Matrix = space.X if queries is None else queries.X
        self.others = len(space) - self.own
        if not isinstance(k, Integral) or not 1 <= k <= self.others:
            raise InputError(f"k must be a whole number from 1 to {self.others}, the count of other rows, not {k!r}.")
        loose = rescaling is not None and rescaling.bound is not None
        self.width: int = min(3 * k + 8 if loose else k + 3 + k // 4, self.others)
        self.plain: bool = space.metric.tiled and rescaling is None
        self.unit: float = space.frame.key_unit if space.metric.tiled else 1.0

    def answer(self, cut: slice) -> Graph:
        """The lists of a run of queries."""
        screened = self._screen_all() if cut.stop - cut.start == self.queries.shape[0] else None

        def answer_block(part: slice) -> Graph:
            numbers = indices(part) + cut.start
            if screened is None:
                return self.exact(numbers)
            return self.prove(numbers, screened[0][part].max(axis=1), screened[1][part])

        count = cut.stop - cut.start
        return stack(run(answer_block, spans(count, TILE if count > 4 * TILE else TILE // 4)))

    def heaps(self, count: int) -> tuple[Array, Array]:
        return np.full((count, self.width), np.inf, np.float32), np.full((count, self.width), -1, np.int32)

    def selves(self, numbers: Array) -> Array:
        return numbers if self.own else np.full_like(numbers, -1)

    def block(self, numbers: Array) -> Block | None:
        return self.space.foreign_block(self.queries[numbers]) if self.space.metric.tiled else None

    def _screen_all(self) -> tuple[Array, Array] | None:
        """Candidates for all queries at once, where there is a better way than block by block."""
        space = self.space
        dense = not is_sparse(space.X) and not is_sparse(self.queries)
        if self.plain and dense and space.metric.p == 2 and (screen := settings().backend.screen):
            queries = Blocks(self.queries.shape[0], lambda cut: space.foreign_block(self.queries[cut]))
            return screen(Blocks(len(space), space.block), queries, self.width, space.metric.kind == "cosine")
        low = space.shape[1] <= _TREE_FEATURES and min(len(space), 8 * self.queries.shape[0]) >= _TREE_ROWS
        if self.plain and dense and low and space.metric.kind == "minkowski":
            return self._screen_by_tree()
        return self._screen_half() if self.own and space.metric.tiled else None

    def _screen_by_tree(self) -> tuple[Array, Array]:
        tree = self.space.cached(_tree)
        p = self.space.metric.p
        reach, found = tree.query(self.queries, range(1, self.width + self.own + 1), p=p, workers=settings().threads)
        return (reach**p * self.unit * (1 - 1e-6)).astype(np.float32), found

    def _screen_half(self) -> tuple[Array, Array]:
        """A graph needs half the tiles, since each serves its rows and its columns."""
        space, heaps = self.space, self.heaps(len(self.space))
        projection = projection_for(space, self.width) if self.plain else None
        cells = projection.cells if projection else [indices(span) for span in space.spans]
        locks = [Lock() for _ in cells]

        def visit(pair: tuple[int, int]) -> None:
            i, j = pair
            found = projection.tile(i, j, heaps[0][:, 0]) if projection else space.tile(space.spans[i], space.spans[j])
            tile = self.bounds(*found, cells[i], cells[j])
            with locks[i], locks[j] if i != j else Lock():
                screen_tile(*tile, cells[i], cells[i], cells[j], i != j, *heaps)

        run(visit, upper_tiles(range(len(cells))))
        return heaps

    def exact(self, numbers: Array) -> Graph:
        heaps, a = self.heaps(len(numbers)), self.block(numbers)
        slots, selves = np.arange(len(numbers)), self.selves(numbers)
        for span in self.space.spans:
            screen_tile(*self._bounds_to(a, numbers, span), slots, selves, indices(span), False, *heaps)
        return self.prove(numbers, heaps[0][:, 0], heaps[1])

    def _bounds_to(self, a: Block | None, numbers: Array, span: slice) -> tuple[Array, float, Array, Array]:
        space, columns = self.space, indices(span)
        if a is not None:
            b = space.tile_block(span)
            return self.bounds(a, b, space.frame.product(a, b), numbers, columns)
        slots = np.repeat(np.arange(len(numbers)), len(columns))
        rows = np.tile(columns, len(numbers))
        return _ready(self._keys(numbers, slots, rows).reshape(len(numbers), -1))

    def bounds(
        self, a: Block, b: Block, products: Array, numbers: Array, rows: Array
    ) -> tuple[Array, float, Array, Array]:
        """Lower bounds on a tile's keys, as (tile, scale, row terms, column terms)."""
        terms = a.floors(self.space.metric.p), b.floors(self.space.metric.p)
        if self.rescaling is None:
            return products, -2.0, *terms
        affine(products, -2.0, *terms, 0.0, 1e38)
        distances = self.space.metric.distance(np.divide(products, self.unit, dtype=np.float64))
        return _ready((self.rescaling.bound or self.rescaling.exact)(distances, numbers[:, None], rows))

    def _keys(self, numbers: Array, slots: Array, rows: Array) -> Array:
        space = self.space
        if space.metric.kind == "precomputed" or is_sparse(self.queries) == is_sparse(space.X):
            keys = pair_keys(space.metric, self.queries, space.X, numbers[slots], rows)
        else:
            keys = pair_keys(space.metric, space.like(self.queries[numbers]), space.X, slots, rows)
        if self.rescaling is None:
            return keys
        return self.rescaling.exact(space.metric.distance(keys), numbers[slots], rows)

    def salts(self, numbers: Array) -> Array:
        """What makes each query's lots its own. For a new row that is its content, not its place in a batch."""
        return numbers if self.own else fingerprints(self.queries[numbers])

    def empty_lists(self, count: int) -> Graph:
        return np.full((count, self.k), np.inf), np.full((count, self.k), -1)

    def settle(self, numbers: Array, found: Array) -> Graph:
        """The k best of each query's candidates, by exact keys. A candidate of −1 is no candidate."""
        best, nearest = self.empty_lists(len(numbers))
        slots, places = np.nonzero((found >= 0) & (found != self.selves(numbers)[:, None]))
        slots, rows = np.ascontiguousarray(slots), found[slots, places].astype(np.int64)
        settle_pairs(slots, rows, self._keys(numbers, slots, rows), self.salts(numbers), best, nearest)
        return best, nearest

    def prove(self, numbers: Array, turned_away: Array | float, found: Array) -> Graph:
        best, nearest = self.settle(numbers, found)
        with np.errstate(over="ignore"):
            reach = best[:, -1] * (self.unit if self.plain else 1)
            reach = (reach + 1e-12 * np.abs(reach)).astype(np.float32)
        unsure = ((reach >= turned_away) & (self.width < self.others)) | (nearest[:, -1] < 0)
        if unsure.any():
            best[unsure], nearest[unsure] = self._recheck(numbers[unsure], reach[unsure])
        return best, nearest

    def _recheck(self, numbers: Array, reach: Array) -> Graph:
        best, nearest = self.empty_lists(len(numbers))
        a = self.block(numbers)
        selves = self.selves(numbers)
        salts = self.salts(numbers)
        for span in self.space.spans:
            tile, scale, row_terms, column_terms = self._bounds_to(a, numbers, span)
            if self.plain:
                affine(tile, scale, row_terms, column_terms, 0.0, 1e38)
            slots, rows = np.divmod(np.flatnonzero(tile <= reach[:, None]), tile.shape[1])
            other = rows + span.start != selves[slots]
            slots, rows = slots[other], rows[other] + span.start
            settle_pairs(slots, rows, self._keys(numbers, slots, rows), salts, best, nearest)
        return best, nearest


def _tree(space: Space) -> KDTree:
    return KDTree(space.X)


def _ready(keys: Array) -> tuple[Array, float, Array, Array]:
    """Rounding keeps the order of values, so rounded bounds can be compared with rounded keys."""
    with np.errstate(over="ignore"):
        tile = keys.astype(np.float32)
    return tile, 1.0, np.zeros(len(tile), np.float32), np.zeros(tile.shape[1], np.float32)


def stack(graphs: list[Graph]) -> Graph:
    return np.concatenate([keys for keys, _ in graphs]), np.concatenate([rows for _, rows in graphs])
