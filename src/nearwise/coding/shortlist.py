"""One machine for each of thousands of classes, trained and asked only where its class is a candidate."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from nearwise.coding.decoders import among_all
from nearwise.coding.scoring import ScoringClassifier
from nearwise.coding.training import TrainingSet, keep_support
from nearwise.estimator import check_count, check_number
from nearwise.labels import stratified_folds
from nearwise.pairwise.cache import KernelRows, StackedCache
from nearwise.pairwise.executor import run, spans, strips
from nearwise.pairwise.expansion import Expansion
from nearwise.pairwise.kernels import Kernel, resolve_gamma
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.validation import check_rows
from nearwise.softmax import fit_sharpness
from nearwise.svm.solver import Labels, Solution, join, open_cache, solve
from nearwise.types import Array, Data, Matrix

_STACK = 2**21  # kernel values in one stack of small machines: they are solved while still in cache
_BATCH = 2**14  # queries that share out the cost of visiting each machine


class ShortlistSVC(ScoringClassifier):
    """A one-per-class RBF SVM for thousands of classes.

    A row's shortlist is its nearest class centroids. Each class's machine is trained on its own rows against
    those that shortlist it, and a query asks only the machines on its shortlist. The cost grows with
    rows x classes rather than rows². It suits classes that are each one cluster, as embeddings usually are.

    `C`, `gamma`, `tol` and `class_weight` are as in `OutputCodeSVC`. `probability` costs a second fit.

    >>> model = ShortlistSVC(shortlist=2).fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[8.5]]).tolist()
    ['c']
    """

    support_vectors_: Matrix
    dual_coef_: Matrix

    def __init__(
        self,
        *,
        shortlist: int = 16,
        C: float = 1.0,
        gamma: float | str = "scale",
        tol: float = 1e-3,
        class_weight: Any = None,
        probability: bool = False,
    ) -> None:
        self.shortlist, self.C, self.gamma, self.tol = shortlist, C, gamma, tol
        self.class_weight, self.probability = class_weight, probability

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train each class's machine."""
        self._reset()
        check_count("shortlist", self.shortlist), check_number("C", self.C), check_number("tol", self.tol)
        data = TrainingSet(check_rows(X, estimator=self), y, sample_weight, self.class_weight)
        self.gamma_, self.centroids_ = resolve_gamma(self.gamma, data.space), data.centroids()
        source = KernelRows(data.space, data.rows, Kernel("rbf", self.gamma_), self.C * data.weights.max())
        members = self._members(data)
        solution = join(run(lambda batch: self._solve(data, source, members, batch), _batches(members)))
        keep_support(self, data, solution.weights)
        self.intercept_, self.classes_ = solution.intercepts, data.classes
        self.sharpness_ = self._sharpness(data) if self.probability else 1.0
        return self

    def _members(self, data: TrainingSet) -> list[Array]:
        """Each machine's rows: those of its class, then those that shortlist it."""
        lists = self._shortlists(data.space.X)[data.rows]
        rows, places = np.nonzero(lists != data.codes[:, None])
        machines = np.concatenate([data.codes, lists[rows, places]])
        rows = np.concatenate([np.arange(len(lists)), rows])[np.argsort(machines, kind="stable")]
        return np.split(rows, np.cumsum(np.bincount(machines))[:-1])

    def _solve(self, data: TrainingSet, source: KernelRows, members: list[Array], batch: slice) -> Solution:
        own, sizes = np.diff(data.edges)[batch], np.array([len(rows) for rows in members[batch]])
        edges = np.concatenate([[0], np.cumsum(np.column_stack([own, sizes - own]))])
        filled = np.diff(edges) > 0  # a class that nobody else shortlists has no other side
        signs = np.kron(np.eye(len(own), dtype=np.int8), np.array([1, -1], np.int8))[:, filled]
        labels, rows = Labels(np.unique(edges), signs), np.concatenate(members[batch])
        if len(own) > 1:
            cache: Any = StackedCache(source, members[batch])
        else:
            cache = open_cache(KernelRows(data.space, data.rows[rows], source.kernel, source.bound), labels)
        ((weights, *rest),) = solve(cache, labels, data.weights[rows], [self.C], self.tol)
        shape = len(own), len(data.rows)
        return Solution(sparse.csr_array((weights.data, rows[weights.indices], weights.indptr), shape), *rest)

    def _sharpness(self, data: TrainingSet) -> float:
        train, test = stratified_folds(data.codes, 5)[0]
        test = test[np.isin(data.codes[test], data.codes[train])]
        if not len(test) or np.ptp(data.codes[train]) == 0:
            return 1.0
        trial = clone(self).set_params(probability=False, class_weight=None, gamma=self.gamma_)
        trial.fit(data.space.subset(data.rows[train]), data.codes[train], data.weights[train])
        lists, scores = trial._candidates(data.space.X[data.rows[test]])
        listed, place = np.nonzero(trial.classes_[lists] == data.codes[test, None])
        return fit_sharpness(scores[listed], place)[0] if lists.shape[1] > 1 else 1.0

    @cached_property
    def _centroids(self) -> Space:
        return check_rows(self.centroids_)

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self.support_vectors_, Kernel("rbf", self.gamma_), self.dual_coef_, self.intercept_)

    def _shortlists(self, queries: Matrix) -> Array:
        centroids = self._centroids
        return np.sort(neighbors(centroids, min(self.shortlist, len(centroids)), Space(queries))[1], axis=1)

    def _candidates(self, queries: Matrix) -> tuple[Array, Array]:
        lists = self._shortlists(queries)
        numbers = np.repeat(np.arange(len(lists)), lists.shape[1])
        return lists, self._expansion.chosen(queries, lists.ravel(), numbers).reshape(lists.shape)

    def _best(self, X: Data) -> tuple[Array, Array]:
        queries = self._queries(X)
        parts = [self._candidates(queries[cut]) for cut in spans(queries.shape[0], _BATCH)]
        lists, scores = (np.vstack(column) for column in zip(*parts, strict=True))
        return lists[np.arange(len(lists)), scores.argmax(axis=1)], scores.max(axis=1)

    def predict(self, X: Data) -> Array:
        """The shortlisted class whose machine gives the highest output."""
        best = self._best(X)[0]
        return self.classes_[best]

    def familiarity(self, X: Data) -> Array:
        """How well each row fits its best class: that machine's output."""
        return self._best(X)[1]

    def _strips(self, count: int) -> list[slice]:
        return strips(count, len(self.classes_) // 4, _BATCH)

    def _scores(self, queries: Matrix) -> Array:
        return among_all(*self._candidates(queries), len(self.classes_))


def _batches(members: list[Array]) -> list[slice]:
    """Runs of machines whose kernels fill one stack. A large machine stands alone."""
    cuts, start, held = [], 0, 0
    for place, rows in enumerate(members):
        if place > start and (held + len(rows) ** 2 > _STACK or place - start >= 256):
            cuts.append(slice(start, place))
            start, held = place, 0
        held += len(rows) ** 2
    return [*cuts, slice(start, len(members))]
