"""A machine for each of very many classes, of which a query asks only those whose centroids are nearest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearwise.arrays import spans
from nearwise.pairwise.linalg import multiply
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import strips
from nearwise.runtime.machines import KernelMachine
from nearwise.runtime.record import Record
from nearwise.types import Array, Matrix, is_sparse

BATCH = 2**14  # this many queries are scored together, so that each machine is read once for all of them
# A class that its centroid's distance puts this far behind is not asked: a machine's two margins are only 2 apart.
_HOPELESS = 3.0


@dataclass(frozen=True, eq=False)
class Centroids(Record):
    """Finds a row's nearest classes, once the spread within classes is evened out."""

    means: Matrix
    whitening: Array | None
    length: int  # of a shortlist

    def shortlists(self, queries: Matrix) -> tuple[Array, Array]:
        """Each query's classes, in their own order, and the nearest one's squared distance less each one's."""
        count = min(self.length, len(self._space))
        distances, lists = neighbors(self._space, count, Space(self._whitened(queries)))
        nearness = distances[:, :1] ** 2 - distances**2
        order = np.argsort(lists, axis=1)
        return np.take_along_axis(lists, order, axis=1), np.take_along_axis(nearness, order, axis=1)

    @cached_property
    def _centre(self) -> Array:
        return self.means.mean(axis=0, dtype=np.float64)

    @cached_property
    def _space(self) -> Space:
        return Space(as_matrix(self._whitened(self.means)))

    def _whitened(self, rows: Matrix) -> Matrix:
        if self.whitening is None:
            return rows
        if rows.shape[0] > BATCH:
            return np.vstack([self._whitened(rows[cut]) for cut in spans(rows.shape[0], BATCH)])
        return multiply((rows.toarray() if is_sparse(rows) else rows) - self._centre, self.whitening)


@dataclass(frozen=True, eq=False)
class ShortlistMachine(KernelMachine):
    centroids: Centroids
    pull: float  # the weight of nearness to a class's centroid, beside its machine's output
    inverse_temperature: float

    def scores(self, queries: Matrix) -> Array:
        lists, bonuses = self._candidates(queries)
        return self._among_all(lists, self.expansion.listed(queries, lists, bonuses))

    def scores_and_fits(self, queries: Matrix) -> tuple[Array, Array]:
        lists, bonuses = self._candidates(queries)
        outputs = self.expansion.listed(queries, lists, np.zeros(lists.shape))
        return self._among_all(lists, outputs + bonuses), outputs.max(axis=1)

    def _among_all(self, lists: Array, scores: Array) -> Array:
        # The classes that were not asked score so low that together they get a probability of at most 1 in 10,000.
        drop = np.log(1e4 * len(self.intercepts)) / self.inverse_temperature
        return among_all(lists, scores, len(self.intercepts), drop)

    def strips(self, count: int) -> list[slice]:
        return strips(count, len(self.intercepts) // 4, BATCH)

    def winners(self, queries: Matrix) -> Array:
        return self.expansion.listed_winners(queries, *self._candidates(queries))

    def listed_outputs(self, queries: Matrix) -> tuple[Array, Array]:
        """Each query's shortlist, and the outputs of those machines."""
        lists = self.centroids.shortlists(queries)[0]
        return lists, self.expansion.listed(queries, lists, np.zeros(lists.shape))

    def outputs(self, queries: Matrix) -> Array:
        return among_all(*self.listed_outputs(queries), len(self.intercepts), np.inf)

    def with_outputs(self, centres: Matrix, weights: Matrix, intercepts: Array, means: Callable[[], Matrix]) -> Self:
        centroids = replace(self.centroids, means=means())
        return replace(self, centres=centres, weights=weights, intercepts=intercepts, centroids=centroids)

    def _candidates(self, queries: Matrix) -> tuple[Array, Array]:
        lists, nearness = self.centroids.shortlists(queries)
        bonuses = self.pull * self.gamma * nearness
        return lists, np.where(bonuses < -_HOPELESS, -np.inf, bonuses)


def among_all(candidates: Array, scores: Array, classes: int, drop: float) -> Array:
    """Classes x queries scores, from each query's scores for a few candidates (−inf for an empty place)."""
    asked = np.isfinite(scores)
    floor = np.min(scores, axis=1, where=asked, initial=np.inf) - drop
    full = np.repeat(floor[:, None], classes, axis=1)
    full[np.nonzero(asked)[0], candidates[asked]] = scores[asked]
    return full.T
