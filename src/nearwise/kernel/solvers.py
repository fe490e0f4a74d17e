"""Fit one candidate on all rows, with the solver that is quickest at their count.

Each solver first leaves some rows out and scores them, and then goes on from there. The choice depends on the data
alone, never on the memory budget, so that the budget changes no answer.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from nearwise.arrays import first_of_each_class, generator, renumbered, spans
from nearwise.coding.scoring import ScoringClassifier
from nearwise.coding.shortlist import ShortlistSVC
from nearwise.data.training import TrainingData
from nearwise.kernel.candidates import MOST_EXACT, MOST_WHOLE, Head, fit_softmax_loss
from nearwise.kernel.centres import class_centres
from nearwise.kernel.machine import KernelMachine
from nearwise.kernel.maps import Map
from nearwise.kernel.readout import Moments, Readout, fit_ridge, targets_for
from nearwise.pairwise.expansion import similarities
from nearwise.pairwise.kernels import KERNELS, Kernel
from nearwise.pairwise.space import Space
from nearwise.progress import announce
from nearwise.types import Array, Matrix, is_sparse

_CENTRES, _BATCH = 2000, 4096
_MOST_MACHINE_ROWS = 80_000


class Job(NamedTuple):
    X: Matrix
    mapping: Map
    head: Head
    data: TrainingData
    weights: Array
    held: Array  # a mask of the rows to score before they are learnt from

    def space(self, rows: Array | slice = slice(None), dtype: type = np.float64) -> Space:
        return Space(self.mapping(self.X[rows], dtype), KERNELS[self.head.kernel])


# A fitted machine, and its held rows x classes scores
Solver: TypeAlias = Callable[[Job], tuple[ScoringClassifier, Array]]


def kernels_for(n_rows: int, n_classes: int) -> tuple[str, ...]:
    """The kernels that the solvers for this size are quick with."""
    if n_rows <= MOST_EXACT:
        return "rbf", "exponential", "laplacian", "linear"
    return ("rbf",) if _has_many_classes(n_rows, n_classes) else ("rbf", "exponential", "laplacian")


def _has_many_classes(n_rows: int, n_classes: int) -> bool:
    return n_classes > _CENTRES or (n_classes > 200 and n_rows * n_classes > 5e6 and n_rows <= 500 * n_classes)


def solver_for(job: Job) -> Solver:
    n_rows, n_classes = len(job.data), len(job.data.classes)
    width = job.X.nnz / n_rows if is_sparse(job.X) else job.X.shape[1]
    if job.head.loss == "softmax":
        return softmax_loss
    if n_rows <= MOST_EXACT:
        return exact_ridge if job.head.loss == "squared" else machines
    if _has_many_classes(n_rows, n_classes) and job.head.kernel == "rbf":
        return shortlist
    # A large ridge wins on noisy labels, where most rows would be support vectors and a smooth function will do.
    affordable = (
        n_rows <= _MOST_MACHINE_ROWS and n_rows**2 * width <= 5e12 and (n_rows <= MOST_WHOLE or n_classes <= 200)
    )
    return machines if affordable and (job.head.ridge < 0.1 or n_rows <= 10_000) else few_centres


def _with_trial(job: Job, fit: Callable[[Array], KernelMachine], space: Space) -> tuple[KernelMachine, Array]:
    scores = np.zeros((0, len(job.data.classes)))
    if job.held.any():
        scores = fit(np.flatnonzero(~job.held)).class_scores(space.X[job.held])
    return fit(np.arange(len(space))), scores


def exact_ridge(job: Job) -> tuple[ScoringClassifier, Array]:
    space = job.space()
    kernel, targets = job.head.scaled(space), targets_for(job.data.codes, len(job.data.classes))
    values = similarities(space.X, kernel, space.X)
    values[np.diag_indices(len(values))] = 1

    def fit(rows: Array) -> KernelMachine:
        own = values if len(rows) == len(values) else values[np.ix_(rows, rows)]
        readout = fit_ridge(own, targets[:, rows], job.head.ridge, job.weights[rows])
        return KernelMachine.of(space.X[rows], kernel, readout, all_rows=True)

    return _with_trial(job, fit, space)


def softmax_loss(job: Job) -> tuple[ScoringClassifier, Array]:
    space, n_classes = job.space(), len(job.data.classes)

    def fit(rows: Array) -> KernelMachine:
        slopes, intercepts = fit_softmax_loss(
            space.subset(rows), job.data.codes[rows], job.weights[rows], job.head, n_classes
        )
        return KernelMachine.of(slopes, Kernel("linear"), Readout(np.eye(n_classes), intercepts))

    return _with_trial(job, fit, space)


def machines(job: Job) -> tuple[ScoringClassifier, Array]:
    space = job.space(dtype=np.float32 if len(job.data) > MOST_EXACT else np.float64)
    machine = job.head.machine(space)
    return machine, machine.fit_with_trial(space, job.data, job.weights, job.held)


def shortlist(job: Job) -> tuple[ScoringClassifier, Array]:
    space = job.space(dtype=np.float32)
    machine = ShortlistSVC(C=10.0, gamma=job.head.scaled(space).gamma)
    return machine, machine.fit_with_trial(space, job.data, job.weights, job.held)


def few_centres(job: Job) -> tuple[ScoringClassifier, Array]:
    """The rows are mapped batch by batch, so the cost is linear in them, and the memory constant."""
    codes, n_classes, rng = job.data.codes, len(job.data.classes), generator(None)
    learnt = np.flatnonzero(~job.held)
    rows = np.sort(np.concatenate(first_of_each_class(codes, rng.permutation(learnt)))[: 10 * _CENTRES])
    sample = job.space(rows)
    kernel = job.head.scaled(sample)
    if is_sparse(sample.X):  # means of sparse rows would fill up
        centres = sample.X[np.concatenate(first_of_each_class(codes[rows], rng.permutation(len(rows))))[:_CENTRES]]
    else:
        centres = class_centres(sample.X, renumbered(codes[rows]), min(_CENTRES, len(rows)), rng)[0]
    moments, among = Moments(), similarities(centres, kernel, centres)

    def fit(rows: Array) -> KernelMachine:
        cuts = spans(len(rows), _BATCH)
        for number, cut in enumerate(cuts):
            announce("Fitting on all rows", number, len(cuts))
            near = similarities(centres, kernel, job.space(rows[cut]).X)
            moments.add(near, targets_for(codes[rows[cut]], n_classes), job.weights[rows[cut]])
        return KernelMachine.of(centres, kernel, moments.solve(among, job.head.ridge))

    trial, held = fit(learnt), np.flatnonzero(job.held)
    return (fit(held), trial.class_scores(job.space(held).X)) if len(held) else (trial, np.zeros((0, n_classes)))
