"""Two classic ways to select rows, to compare against."""

from typing import Self

import numpy as np

from nearwise.arrays import first_of_each_class, generator, spans
from nearwise.data.training import training_data
from nearwise.estimator import check_choice, check_count, derived
from nearwise.hubness.occurrence import Occurrence
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import serial_blas
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.prototypes.base import PrototypeVote, budget_count
from nearwise.types import Array, Data, Graph, Seed

_MERITS = {
    "good": lambda counts: counts.good,
    "relative": lambda counts: counts.good / (counts.total + 1),
    "xi": lambda counts: counts.good - 2 * counts.bad,
}


class Selection(PrototypeVote):
    def _select(self, space: Space, labels: Array, n_classes: int) -> Array:
        raise NotImplementedError

    def fit(self, X: Data, y: Data) -> Self:
        """Choose the rows to keep."""
        self._reset()
        check_count("n_neighbors", self.n_neighbors)
        space = check_rows(X, estimator=self)
        data = training_data(space.X, y)
        classes, labels = data.classes, data.codes
        self.sample_indices_ = rows = np.sort(self._select(space, labels, len(classes)))
        self.prototypes_ = space.X[rows]
        self.prototype_labels_ = classes[labels[rows]]
        self.classes_ = classes
        return self

    @derived
    def _space(self) -> Space:
        return Space(self.prototypes_)

    def _nearest(self, X: Data, k: int) -> Graph:
        queries = check_queries(X, self)
        return neighbors(self._space, k, queries)


class InsightClassifier(Selection):
    """INSIGHT (Buza, Nanopoulos and Schmidt-Thieme 2011): keep the rows that are most often a good neighbour.

    `merit` is "good" (GN), "relative" (GN / (N + 1)) or "xi" (GN − 2·BN), at k = 1. Each class keeps its best
    row. A fit costs one neighbour graph.

    >>> InsightClassifier(2).fit([[0], [1], [3], [8], [9], [11]], list("aaabbb")).sample_indices_.tolist()
    [1, 4]
    """

    def __init__(self, budget: float = 0.1, *, merit: str = "good", n_neighbors: int = 1) -> None:
        self.budget, self.merit, self.n_neighbors = budget, merit, n_neighbors

    def _select(self, space: Space, labels: Array, n_classes: int) -> Array:
        check_choice("merit", self.merit, _MERITS)
        merit = _MERITS[self.merit](Occurrence.of(neighbors(space, 1)[1], labels, n_classes))
        order = np.lexsort((generator(None).random(len(labels)), -merit))  # files are often sorted by class
        return np.concatenate(first_of_each_class(labels, order))[: budget_count(self.budget, len(labels), n_classes)]


class CondensedClassifier(Selection):
    """Hart's condensed nearest-neighbour rule (1968): keep each row that those kept so far get wrong.

    It takes no budget, and keeps every noisy row. A pass costs rows x kept distances.

    >>> len(CondensedClassifier().fit([[0], [1], [2], [8], [9]], list("aaabb")).sample_indices_)
    2
    """

    def __init__(self, *, n_neighbors: int = 1, random_state: Seed = None) -> None:
        self.n_neighbors, self.random_state = n_neighbors, random_state

    @serial_blas()
    def _select(self, space: Space, labels: Array, n_classes: int) -> Array:
        order = generator(self.random_state).permutation(len(space))
        kept, before = first_of_each_class(labels, order)[0].tolist(), 0
        while len(kept) > before:
            before, waiting = len(kept), order[~np.isin(order, kept)]
            for cut in spans(len(waiting), 256):
                rows, strip = waiting[cut], space.subset(waiting[cut])
                least, nearest = (part[:, 0].copy() for part in neighbors(space.subset(np.array(kept)), 1, strip))
                answer = labels[kept][nearest]
                if (answer == labels[rows]).all():
                    continue
                among = np.sqrt(strip.keys(strip.X))
                for i, row in enumerate(rows):
                    if answer[i] != labels[row]:
                        kept.append(row)
                        nearer = among[i] < least
                        least[nearer], answer[nearer] = among[i, nearer], labels[row]
        return np.array(kept)
