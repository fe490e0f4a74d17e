"""Two classic ways to select rows, to compare against."""

from typing import Self

import numpy as np

from nearwise.arrays import first_of_each_class, generator, spans
from nearwise.checks import check_choice, check_count
from nearwise.data.training import training_data
from nearwise.estimator import derived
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
    """Keep the rows that are most often the nearest neighbour of a row of their own class.

    This is INSIGHT (Buza, Nanopoulos and Schmidt-Thieme 2011) at k = 1 and the Euclidean distance, as a baseline for
    `HubPrototypeClassifier`. Each class keeps its best row. A fit costs one neighbour graph. `fit_resample` gives
    the kept rows as a training set for any other classifier.

    Parameters
    ----------
    budget : float or int, default=0.1
        A float is a share of the rows, and an int is a count. Each class keeps one prototype whatever the budget.
    merit : {"good", "relative", "xi"}, default="good"
        How rows are ranked. A row is the nearest neighbour of N others: GN of its class, and BN of other classes.
        "good" is GN, "relative" is GN / (N + 1), and "xi" is GN − 2·BN.
    n_neighbors : int, default=1
        How many of the nearest prototypes vote on a query.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    prototypes_ : ndarray or sparse matrix of shape (n_prototypes, n_features)
        The rows that were kept.
    prototype_labels_ : ndarray of shape (n_prototypes,)
        Their labels.
    sample_indices_ : ndarray of shape (n_prototypes,)
        Their numbers among the training rows.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> InsightClassifier(2).fit([[0], [1], [3], [8], [9], [11]], list("aaabbb")).sample_indices_.tolist()
    [1, 4]
    """

    def __init__(self, budget: float = 0.1, *, merit: str = "good", n_neighbors: int = 1) -> None:
        self.budget, self.merit, self.n_neighbors = budget, merit, n_neighbors

    def _select(self, space: Space, labels: Array, n_classes: int) -> Array:
        check_choice("merit", self.merit, _MERITS)
        merit = _MERITS[self.merit](Occurrence.of(neighbors(space, 1)[1], labels, n_classes))
        # Ties are broken by lot. Files are often sorted by class, so the rows' order would favour the first classes.
        order = np.lexsort((generator(None).random(len(labels)), -merit))
        return np.concatenate(first_of_each_class(labels, order))[: budget_count(self.budget, len(labels), n_classes)]


class CondensedClassifier(Selection):
    """Keep each row that the rows kept so far would get wrong.

    This is Hart's condensed nearest-neighbour rule (1968), as a baseline for `HubPrototypeClassifier`. It starts
    from one row of each class, and passes over the others in random order until a pass adds none. It takes no
    budget, and keeps every noisy row. A pass costs rows x kept Euclidean distances. `fit_resample` gives the kept
    rows as a training set for any other classifier.

    Parameters
    ----------
    n_neighbors : int, default=1
        How many of the nearest prototypes vote on a query. The selection always goes by the nearest one.
    random_state : int, Generator or RandomState, optional
        For the order of the rows. None is a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    prototypes_ : ndarray or sparse matrix of shape (n_prototypes, n_features)
        The rows that were kept.
    prototype_labels_ : ndarray of shape (n_prototypes,)
        Their labels.
    sample_indices_ : ndarray of shape (n_prototypes,)
        Their numbers among the training rows.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> model = CondensedClassifier().fit([[0], [1], [2], [8], [9]], list("aaabb"))
    >>> model.prototype_labels_.tolist(), model.predict([[7]]).tolist()
    (['a', 'b'], ['b'])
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
