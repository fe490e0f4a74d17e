"""Neighbour lists: read from a space's cache, or searched for exactly, approximately or on a cluster."""

from nearwise.arrays import spans
from nearwise.pairwise.approximate import search_cells
from nearwise.pairwise.repeats import distinct_rows
from nearwise.pairwise.search import Rescaling, Search, stack
from nearwise.pairwise.settings import settings
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import distribute
from nearwise.pairwise.tiles import TILE
from nearwise.types import Graph

_CLUSTER_ROWS = 20_000


def neighbors(space: Space, k: int, queries: Space | None = None, rescaling: Rescaling | None = None) -> Graph:
    """The k nearest rows of `space`, by distance or by a rescaling. Plain lists are kept for later calls."""
    if rescaling is not None:
        return _search(Search(space, k, queries, rescaling))
    kept = space.graph if queries is None else queries.lists_in.get(space)
    if kept is None or kept[0].shape[1] < k:
        keys, rows = _search(Search(space, k, queries))
        kept = space.metric.distance(keys), rows
        if queries is None:
            space.graph = kept
        else:
            queries.lists_in[space] = kept
    return kept[0][:, :k], kept[1][:, :k]


def _search(search: Search) -> Graph:
    space, count = search.space, search.queries.shape[0]
    if space.approximate:
        return search_cells(search)
    if search.rescaling is None and (distinct := space.cached(distinct_rows)):
        return distinct.search(search)
    if settings().backend.cluster and min(len(space), count) >= _CLUSTER_ROWS and search.rescaling is None:
        parts = dict(distribute(Search.answer, search, spans(count, 8 * TILE)))
        return stack([parts[place] for place in sorted(parts)])
    return search.answer(slice(0, count))
