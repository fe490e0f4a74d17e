"""One machine for each of thousands of classes, trained and asked only where its class is a candidate."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import sparse

from nearwise.arrays import class_means, rows_by_class, spans
from nearwise.coding.decoders import among_all
from nearwise.coding.scoring import ScoringClassifier
from nearwise.coding.training import SortedRows, keep_support, with_weights
from nearwise.data.training import TrainingData, training_data
from nearwise.estimator import check_count, check_number, derived
from nearwise.pairwise.cache import KernelCache, KernelRows, StackedCache
from nearwise.pairwise.expansion import Expansion
from nearwise.pairwise.kernels import Kernel, resolve_gamma
from nearwise.pairwise.linalg import gram, multiply
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run, serial_blas, strips
from nearwise.pairwise.validation import check_rows
from nearwise.softmax import fit_inverse_temperature
from nearwise.svm.solver import Labels, Solution, join, open_cache, solve_with_trial
from nearwise.types import Array, ClassWeight, Data, Matrix, Sparse, is_sparse

_STACK = 2**21  # small machines are solved together, up to this many kernel values, so that those stay in cache
_BATCH = 2**14  # this many queries are scored together, so that each machine is read once for all of them
_HELD_OUT = 1000
_PULLS = (0, 0.5, 1, 2, 4, 8, 16, 32)  # the candidates for `pull_`, which multiplies gamma·squared distance
# A class that its centroid's distance puts this far behind is not asked: a machine's two margins are only 2 apart.
_HOPELESS = 3.0
_MOST_WHITENED, _SHRINKAGE = 2048, 0.3


class ShortlistSVC(ScoringClassifier):
    """A one-per-class RBF support vector classifier for thousands of classes.

    A row's shortlist is its nearest class centroids, once the spread within classes is evened out. Each class's
    machine is trained on its own rows against those that shortlist it, and a query asks only the machines on
    its shortlist. Such a machine sees few rows, so nearness to its centroid counts too, with a weight that is
    fitted on held-out rows, as the probabilities are.

    The cost grows with rows x classes rather than rows². It suits classes that are each one cluster, as embeddings
    usually are. Where a class has several clusters, its centroid can miss the shortlist.

    Parameters
    ----------
    shortlist : int, default=16
        How many classes are candidates for each row. A longer list misses the true class less often, and costs more.
    C : float, default=1.0
        The penalty on training errors. Lower it for noisy labels.
    gamma : float, "scale" or "auto", default="scale"
        The kernel is exp(−gamma·distance²). "scale" and "auto" are as in scikit-learn's `SVC`.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold to within this, as in libsvm.
    class_weight : dict or "balanced", optional
        Multiplies `C` for the rows of each class. "balanced" makes each class count the same.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    centroids_ : ndarray or sparse matrix of shape (n_classes, n_features)
        The mean row of each class.
    gamma_ : float
        The gamma that was used.
    pull_ : float
        The weight of nearness to a class's centroid in that class's score.
    support_ : ndarray of shape (n_support,)
        The numbers of the training rows that some machine uses.
    support_vectors_ : ndarray or sparse matrix
        Those rows.
    dual_coef_ : sparse matrix of shape (n_classes, n_support)
        Each machine's weight on each support vector.
    intercept_ : ndarray of shape (n_classes,)
        Each machine's intercept.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> model = ShortlistSVC(shortlist=2).fit([[0], [1], [4], [5], [8], [9]], list("aabbcc"))
    >>> model.predict([[8.5]]).tolist()
    ['c']
    """

    support_vectors_: Matrix
    dual_coef_: Sparse

    def __init__(
        self,
        *,
        shortlist: int = 16,
        C: float = 1.0,
        gamma: float | str = "scale",
        tol: float = 1e-3,
        class_weight: ClassWeight = None,
    ) -> None:
        self.shortlist = shortlist
        self.C = C
        self.gamma = gamma
        self.tol = tol
        self.class_weight = class_weight

    @serial_blas()
    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Train each class's machine. Rows of one of `groups` are held out together."""
        self._fit(X, y, sample_weight, groups, None)
        return self

    @serial_blas()
    def fit_with_trial(self, space: Space, training: TrainingData, weights: Array, held: Array) -> Array:
        """`fit`, with these rows held out at first. Returns their scores from then."""
        rows, lists, scores = self._fit(space, training, weights, None, held)
        return self._among_all(lists, scores).T[np.argsort(rows)]

    def _fit(
        self, X: Data, y: Data, sample_weight: Data | None, groups: Data | None, held: Array | None
    ) -> tuple[Array, Array, Array]:
        """Returns the held-out rows, their shortlists, and their scores on those."""
        self._reset()
        check_count("shortlist", self.shortlist)
        check_number("C", self.C)
        check_number("tol", self.tol)
        space = check_rows(X, estimator=self)
        data = SortedRows(space, training_data(space.X, y, groups), sample_weight, self.class_weight)
        self.gamma_ = resolve_gamma(self.gamma, data.space)
        self.centroids_ = data.centroids()
        self.whitening_ = _whitening(data, self.centroids_)

        # The shortlists use centroids without the held-out rows, so that those rows are treated as new ones will be.
        count = min(_HELD_OUT, len(data.rows) // 10)
        held_out = data.training.subset(data.rows, features=False).hold_out(count) if held is None else held[data.rows]
        trial_centroids = Space(self._whitened(data.centroids(~held_out)))
        lists, nearness = (part[data.rows] for part in self._shortlists(data.space.X, trial_centroids))
        members = _members(lists, data.codes)
        source = KernelRows(data.space, data.rows, Kernel("rbf", self.gamma_), self.C * data.weights.max())
        parts = run(lambda batch: self._solve(data, source, members[batch], batch, held_out), _batches(members))
        solution = join([part[0] for part in parts])
        keep_support(self, data, solution.weights)
        self.intercept_ = solution.intercepts

        by_machine = [rows[held_out[rows]] for rows in members]
        pairs = np.arange(len(members)).repeat([len(rows) for rows in by_machine]), np.concatenate(by_machine)
        outputs = sparse.csr_array((np.concatenate([part[1] for part in parts]), pairs), (len(members), len(held_out)))
        rows = np.flatnonzero(held_out)
        lists, nearness = lists[rows], nearness[rows]
        trial = outputs[lists.ravel(), rows.repeat(lists.shape[1])].reshape(lists.shape) if len(rows) else nearness
        self.pull_, self.inverse_temperature_ = _calibration(trial, lists, nearness, data.codes[rows])
        self.classes_ = data.classes
        return data.rows[rows], lists, trial + self.pull_ * nearness

    def _solve(
        self, data: SortedRows, source: KernelRows, members: list[Array], batch: slice, held_out: Array
    ) -> tuple[Solution, Array]:
        own = np.diff(data.edges)[batch]
        sizes = np.array([len(rows) for rows in members])
        edges = np.concatenate([[0], np.cumsum(np.column_stack([own, sizes - own]))])
        filled = np.diff(edges) > 0  # a machine has no −1 rows if no row of another class shortlists it
        signs = np.kron(np.eye(len(own), dtype=np.int8), np.array([1, -1], np.int8))[:, filled]
        labels = Labels(np.unique(edges), signs)
        rows = np.concatenate(members)
        if len(own) > 1:
            cache: KernelCache = StackedCache(source, members)
        else:
            cache = open_cache(KernelRows(data.space, data.rows[rows], source.kernel, source.bound), labels)
        (weights, *rest), outputs = solve_with_trial(
            cache, labels, self.C * data.weights[rows], held_out[rows], self.tol
        )
        weights = sparse.csr_array((weights.data, rows[weights.indices], weights.indptr), (len(own), len(data.rows)))
        return Solution(weights, *rest), outputs

    def _whitened(self, rows: Matrix) -> Matrix:
        if self.whitening_ is None:
            return rows
        if rows.shape[0] > _BATCH:
            return np.vstack([self._whitened(rows[cut]) for cut in spans(rows.shape[0], _BATCH)])
        return multiply((rows.toarray() if is_sparse(rows) else rows) - self._centre, self.whitening_)

    @derived
    def _centre(self) -> Array:
        return self.centroids_.mean(axis=0, dtype=np.float64)

    @derived
    def _centroids(self) -> Space:
        return check_rows(self._whitened(self.centroids_))

    @derived
    def _expansion(self) -> Expansion:
        return Expansion(self.support_vectors_, Kernel("rbf", self.gamma_), self.dual_coef_, self.intercept_)

    def _shortlists(self, queries: Matrix, centroids: Space) -> tuple[Array, Array]:
        """Each query's classes, in their own order, and its nearness to each."""
        distances, lists = neighbors(centroids, min(self.shortlist, len(centroids)), Space(self._whitened(queries)))
        nearness = self.gamma_ * (distances[:, :1] ** 2 - distances**2)
        order = np.argsort(lists, axis=1)
        return np.take_along_axis(lists, order, axis=1), np.take_along_axis(nearness, order, axis=1)

    def _candidates(self, queries: Matrix) -> tuple[Matrix, Array, Array]:
        lists, nearness = self._shortlists(queries, self._centroids)
        bonuses = self.pull_ * nearness
        return queries, lists, np.where(bonuses < -_HOPELESS, -np.inf, bonuses)

    def _by_batch(self, function: Callable[[Matrix, Array, Array], Array], X: Data) -> Array:
        queries = self._queries(X)
        return np.concatenate([function(*self._candidates(queries[cut])) for cut in spans(queries.shape[0], _BATCH)])

    def predict(self, X: Data) -> Array:
        """The shortlisted class with the highest score."""
        best = self._by_batch(lambda *candidates: self._expansion.listed_winners(*candidates), X)
        return self.classes_[best]

    def familiarity(self, X: Data) -> Array:
        """How well each row fits its best class: the highest output of a shortlisted machine."""
        return self._by_batch(lambda rows, lists, _: self._expansion.listed(rows, lists, 0.0 * lists).max(axis=1), X)

    def binary_outputs(self, X: Data) -> Array:
        """Rows x machines outputs. A machine that is not on a row's shortlist gives −inf."""

        def outputs(rows: Matrix, lists: Array, _: Array) -> Array:
            return among_all(lists, self._expansion.listed(rows, lists, 0.0 * lists), len(self.classes_), np.inf).T

        return self._by_batch(outputs, X)

    def with_machines(self, space: Space, training: TrainingData, weights: Sparse, intercepts: Array) -> Self:
        """A copy that has these machines x rows weights in place of its own."""
        other = with_weights(self, space, training.classes, weights, intercepts)
        other.centroids_ = class_means(space.X, training.codes, len(intercepts))
        return other

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix:
        return self.support_vectors_

    def leads(self, queries: Matrix, first: Array, second: Array) -> tuple[Array, Array]:
        return self.support_, (self.dual_coef_[first] - self.dual_coef_[second]).toarray() * self._expansion.of(
            queries
        ).T

    def _strips(self, count: int) -> list[slice]:
        return strips(count, len(self.classes_) // 4, _BATCH)

    def _scores(self, queries: Matrix) -> Array:
        _, lists, bonuses = self._candidates(queries)
        return self._among_all(lists, self._expansion.listed(queries, lists, bonuses))

    def _among_all(self, lists: Array, scores: Array) -> Array:
        # The classes that were not asked score so low that together they get a probability of at most 1 in 10,000.
        return among_all(
            lists, scores, len(self.classes_), np.log(1e4 * len(self.classes_)) / self.inverse_temperature_
        )

    def _winners(self, queries: Matrix) -> Array:
        return self._expansion.listed_winners(*self._candidates(queries))


def _whitening(data: SortedRows, centroids: Matrix) -> Array | None:
    """A map that makes the spread within classes rounder, and keeps its total."""
    if is_sparse(centroids) or centroids.shape[1] > min(_MOST_WHITENED, len(data.rows)):
        return None
    step = len(data.rows) // max(10_000, 8 * centroids.shape[1]) + 1
    offsets = np.subtract(data.space.X[data.rows[::step]], centroids[data.codes[::step]], dtype=np.float64)
    variances, axes = np.linalg.eigh(gram(offsets.T))
    if not variances.sum() > 0:
        return None
    evened = variances + _SHRINKAGE * variances.mean()
    return axes * np.sqrt(variances.sum() / (variances / evened).sum() / evened)


def _calibration(outputs: Array, lists: Array, nearness: Array, truth: Array) -> tuple[float, float]:
    """The pull and inverse temperature with the least log loss on the rows whose `truth` is on their list."""
    rows, places = np.nonzero(lists == truth[:, None])
    if not len(rows) or lists.shape[1] < 2:
        return 0.0, 1.0
    scores = outputs[rows]
    pulls = _PULLS[: 3 + len(rows) // 10]  # a few rows cannot justify a strong pull
    fits = {pull: fit_inverse_temperature(scores + pull * nearness[rows], places) for pull in pulls}
    pull = min(fits, key=lambda pull: fits[pull][1])
    return pull, fits[pull][0]


def _members(lists: Array, codes: Array) -> list[Array]:
    """Each machine's rows: those of its class, then those that shortlist it."""
    rows, places = np.nonzero(lists != codes[:, None])
    machines = np.concatenate([codes, lists[rows, places]])
    rows = np.concatenate([np.arange(len(lists)), rows])
    return [rows[entries] for entries in rows_by_class(machines)]


def _batches(members: list[Array]) -> list[slice]:
    """Runs of machines whose kernels fill one stack. A large machine stands alone."""
    cuts, start, held = [], 0, 0
    for place, rows in enumerate(members):
        if place > start and (held + len(rows) ** 2 > _STACK or place - start >= 256):
            cuts.append(slice(start, place))
            start, held = place, 0
        held += len(rows) ** 2
    return [*cuts, slice(start, len(members))]
