"""What a vote may know about each query's neighbours, and the sums that turn it into class scores."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from nearwise.hubness.occurrence import Occurrence
from nearwise.types import Array


class Ballots:
    """Arrays are queries x neighbours unless they say otherwise.

    For leave-one-out, `withheld` holds the queries' own classes. Each query is then taken out of the counts
    of the rows that it listed, or its own label would come back to it as evidence.
    """

    def __init__(self, counts: Occurrence, rows: Array, distances: Array, withheld: Array | None = None) -> None:
        self.counts = counts
        self.rows = rows
        self.distances = distances
        self.withheld = withheld
        self.labels = counts.labels[rows]
        self.occurrence = counts.total[rows]
        self.bad = counts.bad[rows]
        self.shape = len(rows), counts.n_classes
        self._first = np.arange(len(rows))[:, None] * counts.n_classes
        if withheld is not None:
            self.occurrence = self.occurrence - 1
            self.bad = self.bad - (self.labels != withheld[:, None])

    @cached_property
    def closeness(self) -> Array:
        """1/d², relative to the nearest. Where some neighbours are at distance 0, only they count."""
        nearest = self.distances.min(axis=1, keepdims=True)
        distances = self.distances
        return np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest) ** 2

    @cached_property
    def class_sizes(self) -> Array:
        """Queries x classes."""
        sizes = self.counts.class_sizes
        if self.withheld is None:
            return sizes[None]
        return sizes - (np.arange(len(sizes)) == self.withheld[:, None])

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array]:
        """Each class that lists a neighbour: the neighbour's flat place, the class, and the count with self."""
        table = self.counts.with_self[self.rows.ravel()]
        place = np.repeat(np.arange(self.rows.size), np.diff(table.indptr))
        if self.withheld is None:
            return place, table.indices, table.data
        return (
            place,
            table.indices,
            table.data - (table.indices == self.withheld[place // self.rows.shape[1]]),
        )

    def _sum(self, cells: Array, weights: Array) -> Array:
        return np.bincount(cells.ravel(), weights.ravel(), self.shape[0] * self.shape[1]).reshape(self.shape)

    def to_own_class(self, weights: Array) -> Array:
        """Queries x classes: each neighbour gives its weight to its own class."""
        return self._sum(self._first + self.labels, weights)

    def to_listing_classes(self, weights: Array, effect: Callable[[Array], Array] = np.asarray) -> Array:
        """Queries x classes: each neighbour gives weight·effect(count) to each class that lists it."""
        place, classes, count = self._entries
        return self._sum(self._first[place // self.rows.shape[1], 0] + classes, weights.ravel()[place] * effect(count))

    def listed_by(self, place: int) -> Array:
        """Queries x classes: the counts, with self, of each query's neighbour in one place."""
        return self.to_listing_classes(np.broadcast_to(np.arange(self.rows.shape[1]) == place, self.rows.shape))

    def class_listed_by(self, place: int) -> Array:
        """Queries x classes: the counts of that neighbour's whole class."""
        table = self.counts.between_classes[self.labels[:, place]].toarray()
        if self.withheld is not None:
            table[np.arange(len(table)), self.withheld] -= (self.labels == self.labels[:, [place]]).sum(axis=1)
        return table
