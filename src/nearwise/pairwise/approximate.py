"""Approximate neighbours: an inverted file whose cells come from faiss and whose scans are our own tiles.

Each query looks only in the cells nearest to it, as many as a sample shows to be enough. faiss holds just the
cells' centres, so the rows are never copied into an index.
"""

import numpy as np
from scipy import sparse

from nearwise.arrays import indices, rows_by_class, spans
from nearwise.errors import InputError
from nearwise.pairwise.search import Search, stack
from nearwise.pairwise.selection import screen_tile
from nearwise.pairwise.settings import settings
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.pairwise.tiles import TILE
from nearwise.types import Array, Graph, is_sparse

_AIM = 0.975  # the recall that the count of probed cells is set for
_SAMPLE = 1000
_BATCH = 2**15  # queries that share the cost of reading each cell


class Cells:
    def __init__(self, space: Space) -> None:
        if is_sparse(space.X) or not space.metric.tiled or space.metric.p != 2:
            raise InputError("Approximate search needs dense rows, and the Euclidean or cosine metric.")
        count = max(1, min(int(2 * len(space) ** 0.5), len(space) // 40))
        sample = space.block(_sample(len(space), 48 * count, 0)).values
        self.centres = settings().backend.centroids(sample, count, settings().threads)
        homes = run(lambda cut: self.nearest(space.block(cut).values, 1)[:, 0], spans(len(space), TILE))
        self.home = np.concatenate(homes)
        self.members = rows_by_class(self.home, count)

    def closeness(self, values: Array) -> Array:
        return values @ self.centres.T - np.einsum("ij,ij->i", self.centres, self.centres) / 2

    def nearest(self, values: Array, count: int) -> Array:
        """The `count` nearest cells of each row, in no order."""
        if count == 1:
            return self.closeness(values).argmax(axis=1)[:, None]
        return np.argpartition(self.closeness(values), -count, axis=1)[:, -count:].astype(np.int32)


def _probes(space: Space, k: int) -> int:
    """How many cells hold the aimed share of a sample's true neighbours."""
    cells, rows = space.cached(Cells), _sample(len(space), _SAMPLE, 1)
    places = np.argsort(np.argsort(-cells.closeness(space.block(rows).values), axis=1), axis=1)
    needed = np.take_along_axis(places, cells.home[_exact(space, k, rows)], axis=1)
    return min(int(np.quantile(needed, _AIM)) + 2, len(cells.members))


def _sample(count: int, size: int, seed: int) -> Array:
    return np.sort(np.random.default_rng(seed).choice(count, min(size, count), replace=False))


def _exact(space: Space, k: int, rows: Array) -> Array:
    search = Search(space, k, None)
    return stack(run(lambda cut: search.exact(rows[cut]), spans(len(rows), TILE)))[1]


def search_cells(search: Search, numbers: Array | None = None) -> Graph:
    space = search.space
    cells = space.cached(Cells)
    probes = space.cached(_probes, min(search.k, len(space) - 1))

    def answer(numbers: Array) -> Graph:
        queries = space.foreign_block(search.queries[numbers])
        probed = np.vstack([cells.nearest(queries.values[cut], probes) for cut in spans(len(numbers), TILE)])
        askers = sparse.csr_array(
            (np.ones(probed.size, bool), probed.ravel(), np.arange(0, probed.size + 1, probes)),
            (len(numbers), len(cells.members)),
        ).tocsc()
        heaps, selves = search.heaps(len(numbers)), search.selves(numbers)
        for cell in np.flatnonzero(np.diff(askers.indptr)):
            asking = askers.indices[askers.indptr[cell] : askers.indptr[cell + 1]].astype(np.int64)
            for part in spans(len(cells.members[cell]), 4 * TILE):
                rows = cells.members[cell][part]
                b = space.block(rows)
                for cut in spans(len(asking), TILE):
                    slots = asking[cut]
                    a = queries[slots]
                    tile = search.bounds(a, b, space.frame.product(a, b), numbers[slots], rows)
                    screen_tile(*tile, slots, selves[slots], rows, False, *heaps)
        # Nothing that was turned away is looked at again, unless a list is not even full.
        cuts = spans(len(numbers), TILE)
        return stack([search.prove(numbers[cut], np.nan, heaps[1][cut]) for cut in cuts])

    if numbers is None:
        numbers = np.argsort(cells.home, kind="stable") if search.own else indices(slice(0, search.queries.shape[0]))
    size = min(_BATCH, settings().memory // 32 // (4 * space.shape[1] + 16 * probes) + 1)
    keys, rows = stack(run(lambda cut: answer(numbers[cut]), spans(len(numbers), size)))
    order = np.argsort(numbers)
    return keys[order], rows[order]


def measure_recall(space: Space, k: int) -> float | None:
    """The share of true neighbours found, on rows that played no part in setting the search. None if it is exact."""
    if not space.approximate:
        return None
    rows = _sample(len(space), _SAMPLE, 2)
    kept = space.graph
    found = kept[1][rows, :k] if kept and kept[1].shape[1] >= k else search_cells(Search(space, k, None), rows)[1]
    return float(np.mean((_exact(space, k, rows)[:, :, None] == found[:, None]).any(axis=2)))
