"""Dissimilarities that reduce hubness by judging each distance against the surroundings of both its ends.

A query takes its surroundings from the training rows alone, so other queries never change its answer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import entr, log_ndtr, ndtr, ndtri_exp

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.hubness.occurrence import class_occurrence
from nearwise.pairwise.compiled import compiled
from nearwise.pairwise.metrics import EUCLIDEAN, Metric
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.search import Rescaling
from nearwise.pairwise.settings import settings
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run, strips
from nearwise.types import Array, Graph, Matrix

LOCAL_NEIGHBORS = 10
SHARED_NEIGHBORS = 50
MOST_EMPIRIC_ROWS = 5000
_SAMPLE = 2000  # rows that stand for all others in an approximate search


@dataclass(frozen=True)
class Reduction:
    """`describe(space, queries)` gives each query's surroundings; without queries, each training row's.

    `search(space, k, queries, their surroundings, the rows' surroundings, the rows' labels)` gives the lists.
    A `signed` dissimilarity can be negative, so votes weigh by the original distance.
    """

    describe: Callable[[Space, Space | None], Array]
    search: Callable[..., Graph]
    signed: bool = False


def _local(space: Space, queries: Space | None) -> Graph:
    return neighbors(space, min(LOCAL_NEIGHBORS, len(space) - 1), queries)


def _radius(summary: Callable[..., Array]) -> Callable[[Space, Space | None], Array]:
    def nearest_apart(distances: Array, _: slice) -> Array:
        return np.min(distances, axis=1, where=distances > 0, initial=np.inf)

    def describe(space: Space, queries: Space | None) -> Array:
        radii = summary(_local(space, queries)[0], axis=1)
        if len(copies := np.flatnonzero(radii == 0)):
            radii[copies] = space.map_distances(nearest_apart, (queries or space).X[copies])
        return np.where(np.isinf(radii), 1.0, radii)

    return describe


def _moments(space: Space, queries: Space | None) -> Array:
    others, own = space, queries is None
    if space.approximate and len(space) > _SAMPLE:
        others = space.subset(np.linspace(0, len(space) - 1, _SAMPLE).astype(int))
        own = False

    def moments(distances: Array, _: slice) -> Array:
        mean = distances.sum(axis=1) / (len(others) - own)
        distances -= mean[:, None]
        variance = (np.einsum("ij,ij->i", distances, distances) - own * mean**2) / (len(others) - own)
        return np.column_stack([mean, np.sqrt(np.maximum(variance, (1e-6 * mean) ** 2 + 1e-200))])

    return others.map_distances(moments, (queries or space).X)


def _offsets(space: Space, queries: Space | None) -> Array:
    """The squared distance from each row to the centroid of its neighbours."""
    if space.metric != EUCLIDEAN:
        raise InputError('reduction="dissim_local" needs the Euclidean metric.')
    lists = _local(space, queries)[1]

    def measure(cut: slice) -> Array:
        rows = space.like((queries or space).X[cut]).astype(np.float64)
        shift = sum(space.X[column] - rows for column in lists[cut].T) / lists.shape[1]
        return (shift * shift).sum(axis=1)

    return np.concatenate(run(measure, spans(len(lists), 256)))


def _rescaled(key: Callable, finish: Callable = np.asarray, bound: Callable | None = None) -> Callable[..., Graph]:
    """A search by `key(distance, query's surroundings, row's)`; the dissimilarity is `finish(key)`."""

    def search(space: Space, k: int, queries: Space | None, near: Array, far: Array, _: Array) -> Graph:
        def by_number(function: Callable) -> Callable:
            return lambda distances, i, j: function(distances, near[i], far[j]).reshape(distances.shape)

        keys, rows = neighbors(space, k, queries, Rescaling(by_number(key), bound and by_number(bound)))
        return finish(keys), rows

    return search


def _standard(distances: Array, moments: Array) -> Array:
    return (distances - moments[..., 0]) / moments[..., 1]


def _proximity(distances: Array, a: Array, b: Array) -> Array:
    # As a normal quantile, which keeps its digits at both ends and is bounded by the larger z-score.
    z = _standard(distances, a), _standard(distances, b)
    key = -ndtri_exp(log_ndtr(-z[0]) + log_ndtr(-z[1]))
    return np.maximum(np.where(np.isfinite(key), key, -np.inf), np.maximum(*z))


def _shared_lists(space: Space, queries: Space | None) -> Array:
    return neighbors(space, min(SHARED_NEIGHBORS, len(space) - 1), queries)[1]


def _shared(weigh: Callable[[Array, Array], Array]) -> Callable[..., Graph]:
    """A search by the weighted share of common neighbours, as a distance between sparse rows of members."""

    def search(space: Space, k: int, queries: Space | None, near: Array, far: Array, labels: Array) -> Graph:
        if far.min() < 0 or len(far) != len(space):  # they may come from a file
            raise InputError("The neighbour lists do not fit the training rows.")
        weights, size = weigh(far, labels), far.shape[1]

        def members(lists: Array) -> Space:
            columns = np.sort(lists).ravel().astype(np.int32)
            starts = np.arange(0, lists.size + 1, size, dtype=np.int32)
            return Space(sparse.csr_array((np.sqrt(weights[columns]), columns, starts), (len(lists), len(far))))

        a, b = weights[near].sum(axis=1), weights[far].sum(axis=1)
        apart = Rescaling(lambda d, i, j: np.round(1 - (a[i] + b[j] - d * d) / (2 * size), 12))
        return neighbors(members(far), k, queries and members(near), apart)

    return search


def _simhub_weights(lists: Array, labels: Array) -> Array:
    """Tomašev and Mladenić 2014: a shared neighbour counts if it is rare, and listed by few classes."""
    n, classes = len(lists), labels.max() + 1
    table = class_occurrence(lists, labels, classes)
    total = table.sum(axis=1)
    table.data = entr(table.data / np.repeat(total, np.diff(table.indptr)))
    return np.maximum(np.log(n / (total + 1)) / np.log(n) * (1 - table.sum(axis=1) / np.log(classes)), 0)


def _nothing(space: Space, queries: Space | None) -> Array:
    most = min(MOST_EMPIRIC_ROWS, int((settings().memory / 20) ** 0.5))  # it holds all distances, and all counts
    if len(space) > most:
        raise InputError(
            f"mutual_proximity_empiric costs rows³, so within this memory budget it takes at most {most:,} training "
            f"rows, not {len(space):,}. Use mutual_proximity."
        )
    return np.empty(0)


def _rounded_keys(space: Space, queries: Matrix) -> Array:
    return space.exact_keys(queries).astype(np.float32)


def _all_keys(space: Space) -> Array:
    return np.vstack(run(lambda cut: _rounded_keys(space, space.X[cut]), strips(len(space), len(space), 32)))


def _empiric(space: Space, k: int, queries: Space | None, *_: Array) -> Graph:
    cuts = strips(len(space), len(space), 32)
    between = space.cached(_all_keys)

    def apart(cut: slice) -> Array:
        return 1 - _farther_from_both(
            between[cut] if queries is None else _rounded_keys(space, queries.X[cut]), between
        ) / len(space)

    if queries is None:
        return neighbors(Space(np.vstack(run(apart, cuts)), Metric("precomputed")), k)
    rows = Space(between, Metric("precomputed"))
    parts = run(lambda cut: neighbors(rows, k, Space(apart(cut))), strips(len(queries), len(space), 32))
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


@compiled
def _farther_from_both(near: Array, between: Array) -> Array:
    counts = np.empty(near.shape)
    for j in range(len(between)):
        for i in range(len(near)):
            count, reach = np.int32(0), near[i, j]
            for t in range(len(between)):
                count = np.int32(count + ((near[i, t] > reach) & (between[j, t] > reach)))
            counts[i, j] = count
    return counts


REDUCTIONS: dict[str, Reduction] = {
    # Schnitzer et al. 2012
    "mutual_proximity": Reduction(
        _moments, _rescaled(_proximity, ndtr, lambda d, a, b: np.maximum(_standard(d, a), _standard(d, b)))
    ),
    "mutual_proximity_empiric": Reduction(_nothing, _empiric),
    # Zelnik-Manor and Perona 2004
    "local_scaling": Reduction(_radius(np.max), _rescaled(lambda d, a, b: d * d / (a * b), lambda x: -np.expm1(-x))),
    # Jégou et al. 2007
    "nicdm": Reduction(_radius(np.mean), _rescaled(lambda d, a, b: d / (np.sqrt(a) * np.sqrt(b)))),
    # Conneau et al. 2018
    "csls": Reduction(_radius(np.mean), _rescaled(lambda d, a, b: 2 * d - (a + b)), signed=True),
    # Hara et al. 2016
    "dissim_local": Reduction(_offsets, _rescaled(lambda d, a, b: d * d - (a + b)), signed=True),
    "shared_neighbors": Reduction(_shared_lists, _shared(lambda lists, _: np.ones(len(lists)))),
    "simhub": Reduction(_shared_lists, _shared(_simhub_weights)),
}


class Finder:
    """Neighbour lists among training rows, under a reduction or none."""

    def __init__(self, space: Space, name: str | None, labels: Array | None, surroundings: Array | None = None) -> None:
        self.space, self.name, self.labels = space, name, labels
        self.reduction = REDUCTIONS[name] if name else None
        if self.reduction and surroundings is None:
            surroundings = space.cached(self.reduction.describe, None)
        self.surroundings = surroundings

    def lists(self, k: int, queries: Space | None = None) -> Graph:
        """Dissimilarities and rows, nearest first."""
        if self.reduction is None:
            return neighbors(self.space, k, queries)
        near = self.surroundings if queries is None else self.reduction.describe(self.space, queries)
        return self.reduction.search(self.space, k, queries, near, self.surroundings, self.labels)

    def voters(self, k: int, queries: Space | None = None) -> Graph:
        """The same lists, with the distances that a vote should weigh by."""
        distances, rows = self.lists(k, queries)
        if self.reduction and self.reduction.signed:
            distances = self.space.distances_to((queries or self.space).X, rows)
        return distances, rows
