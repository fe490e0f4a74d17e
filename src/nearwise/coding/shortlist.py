"""One machine for each of thousands of classes, trained and asked only where its class is a candidate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from nearwise.arrays import rows_by_class, spans
from nearwise.checks import check_count, check_number
from nearwise.coding.scoring import ScoringClassifier
from nearwise.coding.stacks import solve_each
from nearwise.coding.training import SortedRows, support_of
from nearwise.data.training import training_data
from nearwise.estimator import derived
from nearwise.pairwise.cache import KernelRows
from nearwise.pairwise.kernels import Kernel, resolve_gamma
from nearwise.pairwise.linalg import gram
from nearwise.pairwise.tasks import serial_blas
from nearwise.pairwise.validation import check_rows
from nearwise.runtime.shortlist import BATCH, Centroids, ShortlistMachine
from nearwise.softmax import fit_inverse_temperature
from nearwise.svm.solver import Solution
from nearwise.types import Array, ClassWeight, Data, Matrix, is_sparse

_MOST_CALIBRATING, _CALIBRATING_SHARE = 1000, 0.1  # rows that are held out at first, to fit the pull on
_PULLS = (0, 0.5, 1, 2, 4, 8, 16, 32)  # the candidates for `pull_`, which multiplies gamma·squared distance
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
        self._reset()
        check_count("shortlist", self.shortlist)
        check_number("C", self.C)
        check_number("tol", self.tol)
        space = check_rows(X, estimator=self)
        data = SortedRows(space, training_data(space.X, y, groups), sample_weight, self.class_weight)
        self.gamma_ = resolve_gamma(self.gamma, data.space)
        everyone = np.ones(len(data.rows), bool)
        ((machine, self.support_),) = fit_shortlists(data, [everyone], self.gamma_, self.C, self.shortlist, self.tol)
        self.support_vectors_, self.dual_coef_, self.intercept_ = machine.centres, machine.weights, machine.intercepts
        self.centroids_, self.whitening_ = machine.centroids.means, machine.centroids.whitening
        self.pull_, self.inverse_temperature_ = machine.pull, machine.inverse_temperature
        self.classes_ = data.classes
        return self

    @derived
    def machine(self) -> ShortlistMachine:
        centroids = Centroids(self.centroids_, self.whitening_, self.shortlist)
        expansion = self.support_vectors_, "rbf", self.gamma_, self.dual_coef_, self.intercept_
        return ShortlistMachine(*expansion, centroids, self.pull_, self.inverse_temperature_)

    def _by_batch(self, function: Callable[[Matrix], Array], X: Data) -> Array:
        queries = self._queries(X)
        return np.concatenate([function(queries[cut]) for cut in spans(queries.shape[0], BATCH)])

    def predict(self, X: Data) -> Array:
        """The shortlisted class with the highest score."""
        best = self._by_batch(self._winners, X)
        return self.classes_[best]

    def familiarity(self, X: Data) -> Array:
        """How well each row fits its best class: the highest output of a shortlisted machine."""
        return self._by_batch(lambda rows: self.machine.listed_outputs(rows)[1].max(axis=1), X)

    def binary_outputs(self, X: Data) -> Array:
        """Rows x machines outputs. A machine that is not on a row's shortlist gives −inf."""
        return self._by_batch(lambda rows: self.machine.outputs(rows).T, X)

    def landmarks(self) -> Matrix:
        return self.support_vectors_

    def _strips(self, count: int) -> list[slice]:
        return self.machine.strips(count)

    def _scores(self, queries: Matrix) -> Array:
        return self.machine.scores(queries)

    def _winners(self, queries: Matrix) -> Array:
        return self.machine.winners(queries)


def fit_shortlists(
    data: SortedRows, stages: Sequence[Array], gamma: float, C: float, length: int, tol: float
) -> Iterator[tuple[ShortlistMachine, Array]]:
    """A machine and its support for each of one or two stages, which are masks of the sorted rows. The last has all.

    A draft leaves out a few more rows, on which the pull is fitted. It also serves as the first of two stages.
    """
    first = np.flatnonzero(stages[0])
    count = min(_MOST_CALIBRATING, int(_CALIBRATING_SHARE * len(first))) // len(stages)
    calibrating = first[data.training.subset(data.rows[first], features=False).hold_out(count)]
    learning = stages[0].copy()
    learning[calibrating] = False

    # These centroids lack the held-out rows, so that those rows are treated as new ones will be.
    means = data.centroids(learning)
    centroids = Centroids(means, _whitening(data, means, np.flatnonzero(learning)), length)
    lists, nearness = (part[data.rows] for part in centroids.shortlists(data.space.X))
    source = KernelRows(data.space, data.rows, Kernel("rbf", gamma), C * data.weights.max())
    bounds = [C * data.weights * learning, C * data.weights]
    draft, solution = solve_each(source, _members(lists, data.codes), np.diff(data.edges), bounds, tol)

    def machine_of(found: Solution) -> tuple[ShortlistMachine, Array]:
        support, weights = support_of(data, found.weights)
        return ShortlistMachine(
            data.space.X[support], "rbf", gamma, weights, found.intercepts, centroids, 0, 1
        ), support

    trial, support = machine_of(draft)
    queries, own_lists = data.space.X[data.rows[calibrating]], lists[calibrating]
    outputs = trial.expansion.listed(queries, own_lists, np.zeros(own_lists.shape)) if len(calibrating) else own_lists
    pull, inverse_temperature = _calibration(outputs, own_lists, gamma * nearness[calibrating], data.codes[calibrating])
    if len(stages) > 1:
        yield replace(trial, pull=pull, inverse_temperature=inverse_temperature), support
    final, support = machine_of(solution)
    centroids = replace(centroids, means=data.centroids())
    yield replace(final, centroids=centroids, pull=pull, inverse_temperature=inverse_temperature), support


def _whitening(data: SortedRows, centroids: Matrix, among: Array) -> Array | None:
    """A map that makes the spread within classes rounder, and keeps its total."""
    if is_sparse(centroids) or centroids.shape[1] > min(_MOST_WHITENED, len(among)):
        return None
    some = among[:: len(among) // max(10_000, 8 * centroids.shape[1]) + 1]
    offsets = np.subtract(data.space.X[data.rows[some]], centroids[data.codes[some]], dtype=np.float64)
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
