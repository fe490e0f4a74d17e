"""Our prototype method."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from nearwise.arrays import first_of_each_class, generator, spans
from nearwise.checks import check_choice, check_count
from nearwise.coding.scoring import ScoringClassifier
from nearwise.data.training import TrainingData, training_data
from nearwise.estimator import Needs, derived, explanation
from nearwise.kernel.centres import class_centres
from nearwise.kernel.readout import Moments, Readout, targets_for
from nearwise.kernel.transformer import best_distance
from nearwise.pairwise.expansion import Expansion, similarities
from nearwise.pairwise.kernels import Kernel, spread
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.settings import DEFAULT_MEMORY
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import serial_blas, strips
from nearwise.pairwise.validation import check_rows
from nearwise.prototypes.base import MODES, Resampler, budget_count
from nearwise.prototypes.placement import choose, coordinates, move
from nearwise.prototypes.tuning import Tuning, tune
from nearwise.runtime.maps import Map
from nearwise.selection.problem import Problem
from nearwise.types import Array, Data, Matrix, Seed, is_sparse

MOST_PROTOTYPES = 4000  # the read-out costs prototypes² for each row
# The maps of these distances can be inverted, which brings the prototypes back to the units of the rows.
_DISTANCES = ("plain", "ranked", "whitened", "focused", "projected", "ranked-focused")
_LEARNING_ROWS = 100  # with fewer, the choice of a distance is noise
_PLACING_ROWS = 10_000
_STRETCHING_ROWS = 1000  # with fewer, learnt feature scales fit noise


class HubPrototypeClassifier(ScoringClassifier, Resampler):
    """A few prototypes, placed so that a ridge read-out of the similarities to them classifies well.

    This is nearwise's own prototype method. A nearest-prototype rule suffers from hubness: a mean of many rows lies
    near everything. Here each prototype's weight is learnt instead, so one that is near everything gets little. The
    kernel's width and the ridge come from leave-one-out, so nothing needs tuning.

    A fit is linear in the rows at a fixed budget, and no other training row stays in the model. `fit_resample` gives
    the prototypes as a training set for any other classifier.

    Parameters
    ----------
    budget : float or int, default=0.1
        A float is a share of the rows, and an int is a count. Each class keeps one prototype whatever the budget.
        Beyond that, at most 4,000 are made.
    mode : {"generate", "select"}, default="generate"
        "generate" makes new vectors, by k-means in each class and then gradient steps. "select" keeps only real
        rows, and is usually less accurate. Those rows tend to lie near boundaries, so they serve a
        nearest-neighbour rule poorly.
    distance : str, default="auto"
        The distance of `LearnedDistance` in which the prototypes are placed and compared: "plain", "ranked",
        "whitened", "focused", "projected" or "ranked-focused". "auto" chooses among them from 100 rows on. Sparse
        rows always keep the plain one.
    random_state : int, Generator or RandomState, optional
        For the samples of rows and the k-means. None is a fixed seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    prototypes_ : ndarray or sparse matrix of shape (n_prototypes, n_features)
        The prototypes, in the units of `X`.
    prototype_labels_ : ndarray of shape (n_prototypes,)
        Their labels.
    sample_indices_ : ndarray of shape (n_prototypes,)
        Their numbers among the training rows. Only "select" sets it.
    distance_ : str
        The name of the distance that was used.
    map_ : Map
        The function that maps rows for that distance.
    feature_scales_ : ndarray or None
        What each mapped feature is multiplied by before distances are taken. None if all are 1.
    gamma_ : float
        The similarity to a prototype is exp(−gamma·distance²).
    coef_ : ndarray of shape (n_classes, n_prototypes)
        The weight of each similarity in each class's score.
    intercept_ : ndarray of shape (n_classes,)
        What is added to each class's score.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = HubPrototypeClassifier(6).fit(X[::2], y[::2])
    >>> model.prototypes_.shape, model.score(X[1::2], y[1::2]) > 0.9
    ((6, 4), True)
    """

    def __init__(
        self, budget: float = 0.1, *, mode: str = "generate", distance: str = "auto", random_state: Seed = None
    ) -> None:
        self.budget, self.mode, self.distance, self.random_state = budget, mode, distance, random_state

    def needs(self) -> Needs:
        return Needs(tunes=self.distance == "auto")

    def frozen(self) -> Self:
        return clone(self).set_params(distance=self.distance_)

    def selects(self) -> bool:
        return self.mode == "select"

    @serial_blas()
    def fit(self, X: Data, y: Data, groups: Data | None = None) -> Self:
        """Tune, place the prototypes on a sample of the rows, and fit the read-out on all.

        Tuning leaves out a row together with its copies, and with the rows that have the same value of `groups`.
        """
        self._reset()
        check_choice("mode", self.mode, MODES)
        given = check_rows(X, estimator=self)
        rng = generator(self.random_state)
        data = training_data(given.X, y, groups, copies=True)
        classes, labels = data.classes, data.codes
        self.distance_, self.map_ = self._learn_distance(given.X, data)
        space = given if self.distance_ == "plain" else Space(self.map_(given.X, np.float32))
        budget = min(budget_count(self.budget, len(space), len(classes)), max(MOST_PROTOTYPES, len(classes)))
        tuning = tune(space, data, spread(space), rng)
        rows = _sample(labels, budget, space.shape[1], rng)
        points, back = coordinates(space.X[rows])
        self.feature_scales_: Array | None = None
        if self.mode == "select":
            chosen, readout = choose(points, labels[rows], budget, tuning, rng)
            order = np.argsort(rows[chosen])
            self.sample_indices_ = rows[chosen][order]
            readout = readout._replace(weights=readout.weights[:, order])
            self.prototypes_ = given.X[self.sample_indices_]
            own = labels[self.sample_indices_]
        else:
            centres, own = class_centres(points, labels[rows], budget, rng)
            stretch = len(rows) >= max(_STRETCHING_ROWS, 3 * space.shape[1]) and not is_sparse(space.X)
            centres, scales, readout = move(points, labels[rows], centres, tuning, spread(space), stretch)
            self.prototypes_ = as_matrix(self.map_.inverse(back(centres)))
            self.feature_scales_ = scales if stretch else None
        self.coef_, self.intercept_ = self._read_out(given, labels, tuning, readout, len(rows))
        self.gamma_, self.inverse_temperature_ = tuning.gamma, tuning.inverse_temperature
        self.prototype_labels_, self.classes_ = classes[own], classes
        return self

    def _learn_distance(self, X: Matrix, data: TrainingData) -> tuple[str, Map]:
        check_choice("distance", self.distance, ("auto", *_DISTANCES))
        if self.distance == "plain" or is_sparse(X) or (self.distance == "auto" and len(data) < _LEARNING_ROWS):
            return "plain", Map()
        problem = Problem.of_matrix(X, data)
        return best_distance(problem, _DISTANCES if self.distance == "auto" else self.distance)

    def _read_out(self, space: Space, labels: Array, tuning: Tuning, draft: Readout, batch: int) -> Readout:
        moments, centres = Moments(), self._stretched(self.prototypes_)
        for cut in spans(len(space), batch):
            near = similarities(centres, tuning.kernel, self._stretched(space.X[cut]))
            moments.add(near, targets_for(labels[cut], len(draft.intercepts), draft.scores(near)))
        return moments.solve(similarities(centres, tuning.kernel, centres), tuning.ridge)

    def _stretched(self, rows: Matrix) -> Matrix:
        rows = self.map_(rows)
        if self.feature_scales_ is None:
            return rows
        return (rows.toarray() if is_sparse(rows) else rows) * self.feature_scales_

    @derived
    def _expansion(self) -> Expansion:
        return Expansion(self._stretched(self.prototypes_), Kernel("rbf", self.gamma_), self.coef_, self.intercept_)

    def _strips(self, count: int) -> list[slice]:
        return strips(count, self._expansion.width)

    def _scores(self, queries: Matrix) -> Array:
        return self._expansion(self._stretched(queries))

    def _winners(self, queries: Matrix) -> Array:
        return self._expansion.winners(self._stretched(queries), np.asarray, lambda _, errors: errors)

    def landmarks(self) -> Matrix:
        return self.prototypes_

    def familiarity(self, X: Data) -> Array:
        """How well each row fits its best class: that class's score."""
        return self._by_strip(lambda strip: self._scores(strip).max(axis=0), X)

    def explain(self, X: Data, top: int = 5) -> pd.DataFrame:
        """A DataFrame with a line for each query and each of the `top` prototypes that did most for its answer.

        `contribution` is what a prototype adds to the lead of the predicted class over the runner-up.
        """
        top = check_count("top", top)

        def weigh(queries: Matrix) -> Array:
            first, second = np.argsort(-self._scores(queries), axis=0, kind="stable")[:2]
            queries = self._stretched(queries)
            parts = (self.coef_[first] - self.coef_[second]) * self._expansion.of(queries).T
            best = np.argsort(-parts, axis=1, kind="stable")[:, :top]
            distances = self._expansion.space.distances_to(queries, best)
            return np.stack(np.broadcast_arrays(first[:, None], best, distances, np.take_along_axis(parts, best, 1)), 2)

        answers, best, distances, parts = np.moveaxis(self._by_strip(weigh, X), 2, 0)
        answers = self.classes_[answers[:, 0].astype(int)]
        best = best.astype(int)
        return explanation(
            answers,
            prototype=best,
            label=self.prototype_labels_[best],
            distance=distances,
            contribution=parts,
        )


def _sample(labels: Array, budget: int, n_features: int, rng: np.random.Generator) -> Array:
    """The rows that place the prototypes: every class, and as many others as the work and memory allow."""
    count = _PLACING_ROWS
    if n_features > _PLACING_ROWS // 2:
        count //= 2
    count = max(count, 5 * budget)
    count = max(2 * budget, min(count, DEFAULT_MEMORY // (24 * max(budget + labels.max(), min(n_features, count)))))
    return np.sort(np.concatenate(first_of_each_class(labels, rng.permutation(len(labels))))[:count])
