"""Neighbour lists: read from a space's cache, or searched for exactly, approximately or on a cluster."""

from nearwise.arrays import spans
from nearwise.pairwise.approximate import search_cells
from nearwise.pairwise.metrics import Metric
from nearwise.pairwise.repeats import distinct_rows
from nearwise.pairwise.search import Rescaling, Search, stack
from nearwise.pairwise.settings import settings
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import distribute
from nearwise.pairwise.tiles import TILE
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.types import Data, Graph

_CLUSTER_ROWS = 20_000


def kneighbors(
    X: Data,
    k: int,
    *,
    queries: Data | None = None,
    metric: str = "euclidean",
    p: float = 2.0,
    approximate: bool = False,
) -> Graph:
    """Find the k rows of `X` that are nearest to each query.

    Unless the search is `approximate`, the lists equal those of a float64 brute force. Equal distances are ordered
    by a fixed lot that differs for each query, so that ties make no hubs. The cost grows with queries x rows, and
    the work is done in blocks that fit the memory budget of `config`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The rows to search among. A memory-mapped array is read block by block.
    k : int
        The count of neighbours.
    queries : array-like or sparse matrix of shape (n_queries, n_features), optional
        The rows to find neighbours for. By default each row of `X` is a query, and is left out of its own list.
    metric : {"euclidean", "cosine", "manhattan", "chebyshev", "minkowski", "precomputed"}, default="euclidean"
        The distance. With "precomputed", each row holds its distances to all the rows of `X`.
    p : float, default=2.0
        The order of the "minkowski" metric.
    approximate : bool, default=False
        Whether to search only nearby cells, which is quicker on very many rows and aims to find 97.5% of the true
        neighbours. It needs the `approximate` extra, dense rows, and the Euclidean or cosine metric.

    Returns
    -------
    distances : ndarray of shape (n_queries, k)
        The distance to each neighbour, nearest first.
    indices : ndarray of shape (n_queries, k)
        The number of each neighbour's row in `X`.

    Examples
    --------
    >>> distances, rows = kneighbors([[0.0], [1.0], [5.0]], 1)
    >>> distances.ravel().tolist(), rows.ravel().tolist()
    ([1.0, 1.0, 4.0], [1, 0, 1])
    """
    space = check_rows(X, Metric.named(metric, p), approximate)
    return neighbors(space, k, None if queries is None else check_queries(queries, space))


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
