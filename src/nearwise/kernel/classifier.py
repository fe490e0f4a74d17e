"""The default classifier."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from sklearn.base import clone

from nearwise.coding.scoring import ScoringClassifier
from nearwise.data.labels import row_weights
from nearwise.data.training import TrainingData, training_data
from nearwise.data.values import label_codes
from nearwise.errors import InputError
from nearwise.estimator import HeldOut, Needs, check_choice, derived
from nearwise.kernel.candidates import HEADS, Candidate, Head
from nearwise.kernel.distances import DISTANCES, usable_distances
from nearwise.kernel.growth import can_grow, grown
from nearwise.kernel.maps import Map
from nearwise.kernel.race import MOST_FOLDED, Problem, final_maps, race
from nearwise.kernel.solvers import Job, kernels_for, solver_for
from nearwise.kernel.views import Views
from nearwise.pairwise.tasks import serial_blas
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.progress import announce
from nearwise.softmax import Softmax, fit_factors
from nearwise.types import Array, ClassWeight, Data, Matrix

_MOST_HELD = 3000


class LearnedKernelClassifier(ScoringClassifier):
    """Learn a distance from the labels, and classify by a kernel of it. Nothing needs tuning.

    Up to nine distances are tried with a dozen kernels and losses, on held-out rows of a sample. The best, or a blend
    of a few, is then fitted once on all rows: by kernel ridge regression up to 4,000 rows, and beyond that by an SVM,
    by a shortlist of classes, or with prototypes as centres. The weighted and projected distances are those of
    recursive feature machines (Radhakrishnan, Beaglehole, Pandit and Belkin 2024).

    Parameters
    ----------
    distance : str or list of str, default="auto"
        The distances to choose among; see `LearnedDistance`.
    kernel : str or list of str, default="auto"
        The kernels to choose among: "rbf", "exponential", "laplacian", and "linear" for a softmax loss.
    class_weight : dict or "balanced", optional
        As in scikit-learn. The choice and the estimate follow the weights too.

    Attributes
    ----------
    estimate_ : float or None
        The accuracy on rows that played no part in the fit or the choice. None if no row could be held out.
    choice_ : list of str
        Each member's distance and kernel, in words.
    classes_ : ndarray
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = LearnedKernelClassifier().fit(X[:600:2], y[:600:2])
    >>> model.estimate_ > 0.95, model.score(X[1:600:2], y[1:600:2]) > 0.95
    (True, True)
    """

    members_: list[tuple[int, str, tuple]]  # each one's view, distance and head
    offsets_: Array | None
    maps_: list[Map]
    machines_: list[ScoringClassifier]

    def __init__(
        self,
        *,
        distance: str | Sequence[str] = "auto",
        kernel: str | Sequence[str] = "auto",
        class_weight: ClassWeight = None,
    ) -> None:
        self.distance = distance
        self.kernel = kernel
        self.class_weight = class_weight

    def needs(self) -> Needs:
        return Needs(("views",), refits=True)

    def frozen(self) -> Self:
        distances, kernels = zip(*((member[1], member[2][0]) for member in self.members_), strict=True)
        return clone(self).set_params(distance=list(distances), kernel=list(kernels))

    @serial_blas()
    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Choose, and fit the choice on all rows. Copies, and rows of one of `groups`, are held out together."""
        self._reset()
        views = X if isinstance(X, Views) else Views([check_rows(X, estimator=self).X])
        self.n_features_in_ = views.shape[1]
        problem = weighted_problem(views.parts, y, sample_weight, groups, self.class_weight)
        data, n_rows = problem.data, len(problem.data)
        # Small sets are judged by the folds of the race. Larger ones can spare rows that the race never sees.
        held = (
            data.hold_out(min(_MOST_HELD, max(n_rows // 5, min(500, n_rows // 3))))
            if n_rows > MOST_FOLDED
            else np.zeros(n_rows, bool)
        )
        rest = np.flatnonzero(~held)
        candidates = candidates_for(problem, self.distance, self.kernel)
        result = race(problem, rest, candidates)
        announce("Fitting on all rows")
        maps = final_maps(problem, rest, result)
        jobs = [Job(problem.views[c.view], maps[c[:2]], c.head, data, problem.weights, held) for c in result.members]
        self.machines_, trials = map(list, zip(*(solver_for(job)(job) for job in jobs), strict=True))
        self.maps_, self.factors_ = [job.mapping for job in jobs], np.array(list(result.members.values()))
        self.members_ = [(view, distance, tuple(head)) for view, distance, head in result.members]
        self.choice_ = list(dict.fromkeys(map(str, result.members)))
        if held.any():
            if len(trials) > 1:  # the solvers' scores need not be on the race's scale
                self.factors_ = fit_factors(trials, data.codes[held], problem.weights[held])
            self._calibrate(problem, np.flatnonzero(held), self._blend(trials), None)
        else:
            self._calibrate(problem, result.rows, result.scores, result.right)
        self.classes_ = data.classes
        return self

    @serial_blas()
    def refit(self, views: Views, data: TrainingData, n_old: int = 0) -> Self:
        """Fit the members again on other rows, with the distances and all that was chosen kept.

        The first `n_old` rows may be said to be all those that it was fitted on, with their labels.
        """
        weights = weighted_problem(views.parts, data, None, None, self.class_weight).weights
        machines, maps = [], []
        for (view, _, head), mapping, machine in zip(self.members_, self.maps_, self.machines_, strict=True):
            maps.append(mapping.widened(views.parts[view].shape[1]))
            job = Job(views.parts[view], maps[-1], Head(*head), data, weights, np.zeros(len(data), bool))
            machines.append(
                grown(machine, job, n_old) if can_grow(machine, n_old, len(data)) else solver_for(job)(job)[0]
            )
        if self.offsets_ is not None:
            self.offsets_ = np.r_[self.offsets_, 0][label_codes(self.classes_, data.classes)]
        self.machines_, self.maps_, self.classes_, self.n_features_in_ = machines, maps, data.classes, views.shape[1]
        return self

    def _blend(self, scores: Sequence[Array]) -> Array:
        return np.tensordot(self.factors_, scores, 1)

    def _calibrate(self, problem: Problem, rows: Array, scores: Array, right: Array | None) -> None:
        truth, weights = problem.data.codes[rows], problem.weights[rows]
        softmax = Softmax.fit(scores, truth, weights if problem.balanced else None)
        self.factors_ *= softmax.inverse_temperature
        self.inverse_temperature_, self.offsets_ = 1.0, softmax.offsets
        logits = softmax.logits(scores)
        right = logits.argmax(axis=1) == truth if right is None else right
        self.estimate_ = float(np.average(right, weights=weights)) if len(rows) else None
        self._held_out = HeldOut(rows, logits, right)

    @derived
    def _held_out(self) -> HeldOut | None:
        return None

    def held_out(self) -> HeldOut | None:
        return self._held_out

    def _strips(self, count: int) -> list[slice]:
        return max((machine._strips(count) for machine in self.machines_), key=len)

    def _queries(self, X: Data | Views) -> Views:
        return X if isinstance(X, Views) else Views([check_queries(X, self).X])

    def _scores(self, queries: Views) -> Array:
        pairs = zip(self.machines_, self._mapped(queries), strict=True)
        scores = self._blend([machine._scores(rows) for machine, rows in pairs])
        return scores if self.offsets_ is None else scores + self.offsets_[:, None]

    def _winners(self, queries: Views) -> Array:
        if len(self.machines_) > 1 or self.offsets_ is not None:
            return super()._winners(queries)
        return self.machines_[0]._winners(self._mapped(queries)[0])

    def _mapped(self, queries: Views) -> list[Matrix]:
        return [mapping(queries.parts[view]) for mapping, (view, *_) in zip(self.maps_, self.members_, strict=True)]

    def familiarity(self, X: Data | Views) -> Array:
        """How well each row fits its best class, in the mean over the members."""
        pairs = zip(self.machines_, self._mapped(self._queries(X)), strict=True)
        return np.mean([machine.familiarity(rows) for machine, rows in pairs], axis=0)

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix:
        return training()

    def contributions(self, queries: Views, n_rows: int) -> Array | None:
        """Queries x training rows: what each adds to the lead of the best class over the next.

        None if no member has training rows as its centres.
        """
        first, second = np.argsort(-self._scores(queries), axis=0, kind="stable")[:2]
        total = None
        for machine, factor, rows in zip(self.machines_, self.factors_, self._mapped(queries), strict=True):
            if found := machine.leads(rows, first, second):
                total = np.zeros((len(first), n_rows)) if total is None else total
                total[:, found[0]] += factor * found[1]
        return total


def weighted_problem(
    views: list[Matrix], y: Data, sample_weight: Data | None, groups: Data | None, class_weight: ClassWeight
) -> Problem:
    """The rows that have weight. A class without any is as if it were not there."""
    data = training_data(views[0], y, groups, copies=True)
    weights = row_weights(sample_weight, class_weight, data.classes, data.codes)
    problem = Problem(views, data, weights / weights[weights > 0].mean(), bool(np.ptp(weights[weights > 0])))
    problem = problem if weights.all() else problem.take(np.flatnonzero(weights))
    if len(problem.data.classes) < 2:
        raise InputError("Only one class has rows with a weight above zero. At least two are needed.")
    return problem


def candidates_for(problem: Problem, distance: str | Sequence[str], kernel: str | Sequence[str]) -> list[Candidate]:
    distances, kernels = (
        _listed("distance", distance, list(DISTANCES)),
        _listed("kernel", kernel, [h.kernel for h in HEADS]),
    )
    quick = kernels_for(len(problem.data), len(problem.data.classes))
    candidates = [
        candidate
        for view, X in enumerate(problem.views)
        for name in usable_distances(X)
        for head in HEADS
        if name in distances and head.kernel in kernels and head.kernel in quick
        if (candidate := Candidate(view, name, head)).suits(X)
    ]
    if not candidates:
        raise InputError(
            f"The distance {distance!r} with the kernel {kernel!r} does not suit rows of this kind and size."
        )
    return candidates


def _listed(name: str, given: str | Sequence[str], choices: list[str]) -> list[str]:
    names = np.ravel(np.asarray(given, object)).tolist()
    for each in names:
        check_choice(name, each, ("auto", *dict.fromkeys(choices)))
    return choices if "auto" in names else names
