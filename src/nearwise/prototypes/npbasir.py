"""NPBASIR-CLASS and NPBASIR SEL-CLASS: one prototype for each similarity class."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from nearwise.arrays import equal_rows, first_places, generator, rows_by_class
from nearwise.checks import check_choice, check_count, check_number
from nearwise.data.training import TrainingData, training_data
from nearwise.errors import InputError
from nearwise.estimator import Needs, derived
from nearwise.features.columns import fill_gaps
from nearwise.features.flags import flagged_values, with_flags, without_flags
from nearwise.features.reader import TableReader
from nearwise.hubness.occurrence import Occurrence, outliers
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.mixed import MixedDistance
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import one_thread_if, run, serial_blas
from nearwise.prototypes.base import MODES, PrototypeVote, budget_count, vote_shares
from nearwise.prototypes.covering import Cover, candidate_radii, covers
from nearwise.prototypes.similarity import check_weights, column_shares, ranges_of, swarm_weights
from nearwise.types import Array, Data, Graph, Matrix, Seed, is_sparse

_JUDGES = 1000  # rows that judge each candidate threshold
_PRICE = 0.01  # a threshold's accuracy is docked by this, times the share of the rows that it keeps


class Prototypes(NamedTuple):
    radius: float
    vectors: Matrix
    labels: Array
    members: sparse.csr_array  # the rows that each was made from


class NPBasirClassifier(PrototypeVote, TableReader):
    """Prototypes from similarity classes, for tables of numeric and nominal features.

    These are NPBASIR-CLASS and NPBASIR SEL-CLASS (Fernández Hernández et al. 2015; Frias et al. 2015). The first
    unused row gathers all rows at least `threshold` similar to it, as `similarity_quality` defines that. They give
    one prototype and are marked used. The labelling rule, the selection rule and all settings are our reconstruction.

    A missing number takes its column's mean, and a missing nominal value is a value of its own. A fit costs the
    distances within classes. `fit_resample` gives the prototypes as a training set for any other classifier.

    Parameters
    ----------
    mode : {"generate", "select"}, default="generate"
        "generate" takes the mean of a similarity class, or for a nominal feature its most frequent value. "select"
        takes its most central row.
    threshold : float or "auto", default="auto"
        From 0 to 1. A higher one keeps more prototypes. "auto" takes the best by leave-one-out accuracy among those
        that keep at most half the rows.
    budget : float or int, optional
        Makes "auto" take the highest threshold that keeps at most this share (a float) or count (an int) of the rows.
    n_neighbors : int, default=1
        How many of the nearest prototypes vote on a query.
    weights : "uniform", "swarm" or array-like of shape (n_features,), default="uniform"
        Each feature's weight in the similarity. "swarm" maximises `similarity_quality` by particle swarm, on a
        sample of up to 250 rows.
    same_class : bool, default=True
        Whether a similarity class holds only rows of its first row's class. The paper does not say.
    drop_bad_hubs : bool, default=False
        Whether bad hubs (k = 5) are left out, and anti-hubs join similarity classes but start none. This follows a
        proposal of Rodríguez Alvarez et al. (2017).
    random_state : int, Generator or RandomState, optional
        For the swarm. None is a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    prototypes_ : ndarray, sparse matrix or DataFrame of shape (n_prototypes, n_features)
        The prototypes, in the units of `X`. They are a DataFrame if there are nominal features.
    prototype_labels_ : ndarray of shape (n_prototypes,)
        Their labels.
    sample_indices_ : ndarray of shape (n_prototypes,)
        Their numbers among the training rows. Only "select" sets it.
    threshold_ : float
        The threshold that was used.
    feature_weights_ : ndarray of shape (n_features,)
        The weights that were used. They sum to 1.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> model = NPBasirClassifier(threshold=0.8).fit([[0], [1], [9], [10]], list("aabb"))
    >>> model.prototypes_.tolist()
    [[0.5], [9.5]]
    """

    def __init__(
        self,
        *,
        mode: str = "generate",
        threshold: float | str = "auto",
        budget: float | None = None,
        n_neighbors: int = 1,
        weights: str | ArrayLike = "uniform",
        same_class: bool = True,
        drop_bad_hubs: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.mode = mode
        self.threshold = threshold
        self.budget = budget
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.same_class = same_class
        self.drop_bad_hubs = drop_bad_hubs
        self.random_state = random_state

    def needs(self) -> Needs:
        return Needs(
            "nominal", tunes=self.threshold == "auto" or (isinstance(self.weights, str) and self.weights == "swarm")
        )

    def frozen(self) -> Self:
        return clone(self).set_params(threshold=max(self.threshold_, 0), budget=None, weights=self.feature_weights_)

    def selects(self) -> bool:
        return self.mode == "select"

    def vectors(self) -> Matrix:
        return self.vectors_

    @serial_blas()
    def fit(self, X: Data, y: Data, groups: Data | None = None) -> Self:
        """Weigh the features, choose the threshold and make the prototypes. The choice keeps `groups` whole."""
        self._reset()
        check_choice("mode", self.mode, MODES)
        check_count("n_neighbors", self.n_neighbors)
        radius = None
        if self.threshold != "auto":
            if self.budget is not None:
                raise InputError("A budget sets the threshold. Give one or the other.")
            radius = 1 - check_number("threshold", self.threshold, 'from 0 to 1, or "auto"', lambda v: 0 <= v <= 1)
        table = self._learn_columns(X.X if isinstance(X, Space) else X)
        self.schema_, self.categories_ = table.schema, flagged_values(table)
        numbers = with_flags(table, self.categories_)
        if self.schema_.images or self.schema_.n_encoded:
            raise InputError("NPBASIR takes numbers and categories. For images or free text, use fit_model.")
        self.ranges_ = ranges_of(numbers)
        numbers = as_matrix(fill_gaps(numbers, self.ranges_[2]))
        data = training_data(numbers, y, groups)
        classes, labels = data.classes, data.codes
        self.feature_weights_ = self._weigh(numbers, labels, radius)

        rows, starters = self._eligible(numbers, labels)
        builder = Builder(self, numbers[rows] if self.drop_bad_hubs else numbers, labels[rows], starters)
        if radius is not None:
            (made,) = builder.build(np.array([radius]))
        elif self.budget is not None:
            made = builder.within(budget_count(self.budget, len(labels), len(classes)))
        else:
            made = builder.best(data.subset(rows, features=False))
        self.threshold_ = 1 - made.radius
        self.vectors_ = made.vectors
        self.prototype_labels_ = classes[made.labels]
        if self.mode == "select":
            self.sample_indices_ = rows[made.members.indices]
        self.classes_ = classes
        return self

    def _weigh(self, numbers: Matrix, labels: Array, radius: float | None) -> Array:
        if not isinstance(self.weights, str):
            return check_weights(self.weights, self.n_features_in_)
        check_choice("weights", self.weights, ("uniform", "swarm"))
        if self.weights == "uniform":
            return check_weights(None, self.n_features_in_)
        unit_rows = MixedDistance(self.ranges_[0], self.ranges_[1], np.ones(numbers.shape[1])).space(numbers).X
        shares = column_shares(self.categories_, self.n_features_in_)
        return swarm_weights(unit_rows, labels, shares, radius, generator(self.random_state))

    def _eligible(self, numbers: Matrix, labels: Array) -> tuple[Array, Array]:
        """The rows that take part, and which of them may start a similarity class."""
        kept = np.ones(len(labels), bool)
        if not self.drop_bad_hubs:
            return np.flatnonzero(kept), kept
        lists = neighbors(self._distance.space(numbers), min(5, len(labels) - 1))[1]
        counts = Occurrence.of(lists, labels, labels.max() + 1)
        kept[outliers(counts.bad)] = False
        kept |= np.bincount(labels, kept)[labels] == 0
        return np.flatnonzero(kept), counts.total[kept] > 0

    @property
    def prototypes_(self) -> Data:
        """In the units of X: an array or a sparse matrix, or a DataFrame where there are nominal features."""
        check_is_fitted(self)
        return without_flags(self.vectors_, self.categories_, self.schema_) if self.categories_ else self.vectors_

    @derived
    def _distance(self) -> MixedDistance:
        weights = self.feature_weights_ @ column_shares(self.categories_, self.n_features_in_)
        return MixedDistance(self.ranges_[0], self.ranges_[1], weights)

    @derived
    def _space(self) -> Space:
        return self._distance.space(self.vectors_)

    def _nearest(self, X: Data, k: int) -> Graph:
        numbers = with_flags(self._later_rows(X.X if isinstance(X, Space) else X), self.categories_)
        return self._distance.nearest(self._space, k, as_matrix(fill_gaps(numbers, self.ranges_[2])))


class Builder:
    """Makes the prototypes of one training set at any radius, which is 1 − threshold."""

    def __init__(self, model: NPBasirClassifier, numbers: Matrix, labels: Array, starters: Array) -> None:
        self.model = model
        self.numbers = numbers
        self.labels = labels
        self.starters = starters
        self.space = model._distance.space(numbers)
        self.selecting = model.mode == "select"
        self.classes = rows_by_class(labels)
        self.parts = self.classes if model.same_class else [np.arange(len(labels))]

    def _covers(self, radii: Array) -> list[Cover]:
        return covers(self.space, self.parts, radii, self.starters, self.selecting)

    def build(self, radii: Array) -> list[Prototypes]:
        return [self._emit(radius, cover) for radius, cover in zip(radii, self._covers(radii), strict=True)]

    def best(self, data: TrainingData) -> Prototypes:
        """By leave-one-out; or, since a row's group would vote for it, on a third of the groups."""
        folds = [] if data.groups is None else data.whole_folds(3)
        if not folds:
            return self._emit(*self._best_cover(self._accuracy))
        train, test = folds[0]
        judges = test[:: len(test) // _JUDGES + 1]

        def accuracy(made: Prototypes) -> float:
            space = self.model._distance.space(made.vectors)
            found = neighbors(space, min(self.model.n_neighbors, len(space)), self.space.subset(judges))[1]
            return self._share_right(made, found, judges)

        trial = Builder(self.model, self.numbers[train], self.labels[train], self.starters[train])
        return self.build(np.array([trial._best_cover(accuracy)[0]]))[0]

    def _best_cover(self, accuracy: Callable[[Prototypes], float]) -> tuple[float, Cover]:
        radii = candidate_radii(self.space, self.parts)
        count = len(self.labels)
        pairs = zip(radii, self._covers(radii), strict=True)
        small = [pair for pair in pairs if len(pair[1].medoids) <= max(count / 2, len(self.classes))]

        def merit(pair: tuple[float, Cover]) -> float:
            made = self._emit(*pair)
            return accuracy(made) - _PRICE * len(made.labels) / count

        with one_thread_if(self.numbers.size < 20_000):
            return small[int(np.argmax(run(merit, small)))]

    def within(self, budget: int) -> Prototypes:
        radii = np.r_[0, candidate_radii(self.space, self.parts)]
        for _ in range(2):  # try coarse steps of radius, then fine ones within the step that meets the budget
            made = self.build(radii)
            place = next(i for i, each in enumerate(made) if len(each.labels) <= budget)
            radii = np.linspace(radii[max(place - 1, 0)], radii[place], 12)
        return made[place]

    def _emit(self, radius: float, cover: Cover) -> Prototypes:
        members, labels = self._labelled(cover)
        if len(missing := np.setdiff1d(self.labels, labels)):  # an outvoted class gets one prototype of its own
            parts = [self.classes[k] for k in missing]
            more = self._labelled(covers(self.space, parts, np.ones(1), self.starters, self.selecting)[0])
            members = sparse.vstack([members, more[0]], format="csr")
            labels = np.r_[labels, more[1]]
        vectors = self.numbers[members.indices] if self.selecting else self._means(members)
        if is_sparse(vectors):
            vectors.sort_indices()
        # No prototype is emitted twice.
        firsts = first_places(equal_rows(vectors) * len(self.classes) + labels)
        return Prototypes(float(radius), vectors[firsts], labels[firsts], members[firsts])

    def _labelled(self, cover: Cover) -> tuple[sparse.csr_array, Array]:
        members, count = cover.members, len(cover.medoids)
        if self.selecting:
            members = sparse.csr_array((np.ones(count), cover.medoids, np.arange(count + 1)), members.shape)
        if self.selecting or self.model.same_class:
            return members, self.labels[cover.medoids]
        votes = sparse.csr_array((members.data, self.labels[members.indices], members.indptr), copy=True)
        return members, np.ravel(votes.argmax(axis=1))

    def _means(self, members: sparse.csr_array) -> Matrix:
        means = sparse.diags_array(1 / np.diff(members.indptr)).tocsr() @ members @ self.numbers
        start = self.model.categories_.count(None)
        for values in filter(None, self.model.categories_):
            flags = means[:, start : start + len(values)]
            flags[:] = np.arange(len(values)) == flags.argmax(axis=1)[:, None]
            start += len(values)
        return means

    def _accuracy(self, made: Prototypes) -> float:
        """Leave-one-out: without a row, a mean of g rows lies g / (g − 1) times as far from it."""
        judges = np.arange(0, len(self.labels), len(self.labels) // _JUDGES + 1)
        space = self.model._distance.space(made.vectors)
        k = min(self.model.n_neighbors, len(space))
        distances, found = neighbors(space, min(k + 3, len(space)), self.space.subset(judges))
        own = made.members[found.ravel(), judges.repeat(found.shape[1])].reshape(found.shape) > 0
        sizes = np.diff(made.members.indptr)[found]
        distances = np.where(own, np.where(sizes > 1, distances * sizes / np.maximum(sizes - 1, 1), np.inf), distances)
        found = np.take_along_axis(found, np.argsort(distances, axis=1, kind="stable")[:, :k], axis=1)
        return self._share_right(made, found, judges)

    def _share_right(self, made: Prototypes, found: Array, judges: Array) -> float:
        answers = vote_shares(made.labels, len(self.classes), found).argmax(axis=1)
        return float(np.mean(answers == self.labels[judges]))
