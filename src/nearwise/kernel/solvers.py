"""Fit one candidate on all rows, with the solver that is quickest at their count.

A solver fits in stages, each on more of the rows than the last, and the stages share their kernel values. What a stage
yields has learnt nothing from the rows that come later, not even the kernel's width.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from nearwise.arrays import first_of_each_class, generator, renumbered, spans
from nearwise.coding.code import Code
from nearwise.coding.designs import code_matrix
from nearwise.coding.shortlist import fit_shortlists
from nearwise.coding.training import SortedRows, Trainer, support_of
from nearwise.data.training import TrainingData
from nearwise.kernel import sizes
from nearwise.kernel.candidates import Head
from nearwise.kernel.centres import class_centres
from nearwise.kernel.linear import fit_linear
from nearwise.kernel.readout import Moments, fit_ridge, signs_for
from nearwise.pairwise.expansion import similarities
from nearwise.pairwise.kernels import KERNELS, Kernel
from nearwise.pairwise.space import Space
from nearwise.progress import announce
from nearwise.runtime.machines import KernelMachine, Machine, PairMachine
from nearwise.runtime.maps import Map
from nearwise.types import Array, Matrix, Sparse, is_sparse

TOLERANCE = 1e-3  # of an SVM, as in libsvm
SHORTLIST_C, _SHORTLIST_LENGTH = 10.0, 16
_BATCH = 4096  # rows that are mapped at once
_WIDTH_ROWS = 5000  # that suffice to set a kernel's width


class Job(NamedTuple):
    X: Matrix
    mapping: Map
    head: Head
    data: TrainingData
    weights: Array
    stages: list[Array]  # the rows of each, in order; the last has all, and each has every class

    def space(self, rows: Array | slice = slice(None), dtype: type = np.float64) -> Space:
        return Space(self.mapping(self.X[rows], dtype), KERNELS[self.head.kernel])

    def kernel(self, space: Space) -> Kernel:
        """At the width that suits the first stage's rows. `space` has all."""
        first = self.stages[0]
        return self.head.scaled(space.subset(first[:: len(first) // _WIDTH_ROWS + 1]))


class Solved(NamedTuple):
    machine: Machine
    support: Array | None = None  # the places of the rows that are its centres


Solver: TypeAlias = Callable[[Job], Iterator[Solved]]


def solver_for(job: Job) -> Solver:
    n_rows, n_classes = len(job.data), len(job.data.classes)
    if job.head.loss == "softmax":
        return softmax_loss
    if n_rows <= sizes.MOST_EXACT:
        return exact_ridge if job.head.loss == "squared" else svm
    if sizes.has_many_classes(n_rows, n_classes) and job.head.kernel == "rbf":
        return shortlist
    width = job.X.nnz / n_rows if is_sparse(job.X) else job.X.shape[1]
    quick = n_rows <= sizes.MOST_SVM_ROWS and n_rows**2 * width <= 5e12
    # A large ridge wins on noisy labels, where most rows would be support vectors and a smooth function will do.
    noisy = job.head.ridge >= 0.1 and n_rows > 10_000
    return svm if quick and (n_rows <= sizes.MOST_WHOLE or n_classes <= 200) and not noisy else few_centres


def exact_ridge(job: Job) -> Iterator[Solved]:
    space = job.space()
    kernel, targets = job.kernel(space), signs_for(job.data.codes, len(job.data.classes))
    values = similarities(space.X, kernel, space.X)
    values[np.diag_indices(len(values))] = 1
    for rows in job.stages:
        own = values if len(rows) == len(values) else values[np.ix_(rows, rows)]
        weights, intercepts = fit_ridge(own, targets[:, rows], job.head.ridge, job.weights[rows])
        machine = KernelMachine(space.X[rows], kernel.name, kernel.gamma, np.ascontiguousarray(weights), intercepts)
        yield Solved(machine, rows)


def softmax_loss(job: Job) -> Iterator[Solved]:
    for rows in job.stages:
        yield Solved(fit_linear(job.space(rows), job.data.codes[rows], job.weights[rows], job.head.ridge))


def svm(job: Job) -> Iterator[Solved]:
    space = job.space(dtype=np.float32 if len(job.data) > sizes.MOST_EXACT else np.float64)
    # One machine for each class reads whole rows of the kernel, which is slow unless they are all at hand.
    code = Code(code_matrix("opc" if len(space) <= sizes.MOST_WHOLE else "all_pairs", len(job.data.classes)))
    rows, kernel = SortedRows(space, job.data, job.weights), job.kernel(space)
    trainer = Trainer(rows, kernel, code, job.head.C, reused=False)
    bounds = [job.head.C * rows.weights * np.isin(rows.rows, stage) for stage in job.stages]
    for solution in trainer.solve_under(code, bounds, TOLERANCE):
        support, weights = support_of(rows, solution.weights)
        yield Solved(coded_machine(code.matrix, space.X[support], kernel, weights, solution.intercepts), support)


def coded_machine(code: Array, centres: Matrix, kernel: Kernel, weights: Sparse, intercepts: Array) -> KernelMachine:
    """From the machines of a one-per-class or an all-pairs code."""
    if not code.all():
        return PairMachine(centres, kernel.name, kernel.gamma, weights, intercepts, code)
    if code.shape[1] == 1:  # two classes share one machine
        weights, intercepts = sparse.csr_array(code.astype(float)) @ weights, code @ intercepts
    return KernelMachine(centres, kernel.name, kernel.gamma, weights, intercepts)


def shortlist(job: Job) -> Iterator[Solved]:
    space = job.space(dtype=np.float32)
    rows = SortedRows(space, job.data, job.weights)
    stages = [np.isin(rows.rows, stage) for stage in job.stages]
    for machine, support in fit_shortlists(
        rows, stages, job.kernel(space).gamma, SHORTLIST_C, _SHORTLIST_LENGTH, TOLERANCE
    ):
        yield Solved(machine, support)


def few_centres(job: Job) -> Iterator[Solved]:
    """The rows are mapped batch by batch, so the cost is linear in them, and the memory constant."""
    codes, n_classes = job.data.codes, len(job.data.classes)
    centres, kernel = _centres(job)
    moments, among, learnt = Moments(), similarities(centres, kernel, centres), np.zeros(0, int)
    for stage in job.stages:
        new, learnt = np.setdiff1d(stage, learnt), stage
        cuts = spans(len(new), _BATCH)
        for number, cut in enumerate(cuts):
            announce("Fitting on all rows", number, len(cuts))
            near = similarities(centres, kernel, job.space(new[cut]).X)
            moments.add(near, signs_for(codes[new[cut]], n_classes), job.weights[new[cut]])
        weights, intercepts = moments.solve(among, job.head.ridge)
        yield Solved(KernelMachine(centres, kernel.name, kernel.gamma, np.ascontiguousarray(weights), intercepts))


def _centres(job: Job) -> tuple[Matrix, Kernel]:
    """From a sample of the first stage's rows."""
    codes, rng = job.data.codes, generator(None)
    rows = np.sort(np.concatenate(first_of_each_class(codes, rng.permutation(job.stages[0])))[: 10 * sizes.CENTRES])
    sample = job.space(rows)
    if is_sparse(sample.X):  # means of sparse rows would fill up
        centres = sample.X[
            np.concatenate(first_of_each_class(codes[rows], rng.permutation(len(rows))))[: sizes.CENTRES]
        ]
    else:
        centres = class_centres(sample.X, renumbered(codes[rows]), min(sizes.CENTRES, len(rows)), rng)[0]
    return centres, job.head.scaled(sample)
