"""The public search for neighbours."""

from nearwise.pairwise.metrics import Metric
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.types import Data, Graph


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
