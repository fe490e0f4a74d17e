"""A warm start: take more rows into a one-per-class SVM, by training again only the machines that they concern."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.arrays import class_means
from nearwise.coding.stacks import solve_each
from nearwise.kernel.solvers import SHORTLIST_C, TOLERANCE, Job, Solved, shortlist, solver_for
from nearwise.pairwise.cache import KernelRows
from nearwise.pairwise.device import to_host
from nearwise.pairwise.kernels import Kernel
from nearwise.pairwise.space import Space
from nearwise.runtime.machines import KernelMachine
from nearwise.runtime.members import Member, places_among
from nearwise.types import Array, Matrix, is_sparse

_RIVALS, _RIVALS_PER_ROW = 200, 8  # a new class's machine learns from so many of the nearest other rows
_PROBES = 50  # rows of a new class that suffice to find those
_CLEAR = 0.9  # a row this far on the right side of a margin would hardly move it
_MOST_NEW = 0.1  # of all rows; with more, a cold start is as quick


def can_grow(member: Member) -> bool:
    """Whether it has an SVM of its own for each class."""
    machine = member.machine
    if not isinstance(machine, KernelMachine) or member.support is None:
        return False
    return is_sparse(machine.weights) and len(machine.intercepts) == len(member.classes) > 3


def suits_growth(job: Job, starts: Sequence[Member], changed: Array) -> bool:
    """For a few new rows beside many, where each of the old centres is still one row."""
    numbers = pd.Index(job.data.numbers)
    if len(changed) > _MOST_NEW * len(numbers) or not numbers.is_unique:
        return False
    return all(can_grow(start) and np.isin(np.asarray(start.support), numbers).all() for start in starts)


def grown(job: Job, starts: Sequence[Member], changed: Array) -> Iterator[Solved]:
    """From a member for each stage. `changed` has the numbers of the rows that are new to them, or weigh more."""
    space, is_new = job.space(dtype=np.float32), np.isin(job.data.numbers, changed)
    C = SHORTLIST_C if solver_for(job) is shortlist else job.head.C
    final = cast(KernelMachine, starts[-1].machine)
    source = KernelRows(space, np.arange(len(space)), Kernel(final.kernel, final.gamma), C * job.weights.max())
    for start, stage in zip(starts, job.stages, strict=True):
        growth = _Growth(job, space, start, stage)
        members = growth.of_old_classes(stage[is_new[stage]]) | growth.of_new_classes()
        yield growth.retrained(members, source, C * job.weights)


class _Growth:
    """One member's machines on their way to one stage's rows."""

    def __init__(self, job: Job, space: Space, start: Member, stage: Array) -> None:
        self.space, self.stage, self.codes, self.n_classes = space, stage, job.data.codes, len(job.data.classes)
        self.old_codes = places_among(job.data.classes, start.classes)
        old, support = cast(KernelMachine, start.machine), pd.Index(job.data.numbers).get_indexer(start.support)
        self.machine = old.with_outputs(
            space.X[support], old.weights, old.intercepts, lambda: self._means[self.old_codes]
        )
        weights = sparse.csr_array(old.weights)
        self.weights = sparse.csr_array(
            (weights.data, support[weights.indices], weights.indptr), (len(self.old_codes), len(space))
        )

    @cached_property
    def _means(self) -> Matrix:
        return class_means(self.space.X[self.stage], self.codes[self.stage], self.n_classes)

    def of_old_classes(self, new: Array) -> dict[int, Array]:
        """The rows to train on, for each machine whose margin a new row violates: its support, and the new rows."""
        if not len(new):
            return {}
        signs = np.where(self.codes[new] == self.old_codes[:, None], 1, -1)
        violated = np.flatnonzero((signs * self.machine.outputs(self.space.X[new])).min(axis=1) < _CLEAR)
        supports = np.split(self.weights.indices, self.weights.indptr[1:-1])
        return {int(self.old_codes[place]): np.union1d(supports[place], new) for place in violated}

    def of_new_classes(self) -> dict[int, Array]:
        """The rows to train on, for each class that has no machine yet: its own, and the nearest others."""
        members, codes = {}, self.codes[self.stage]
        for code in np.setdiff1d(codes, self.old_codes).tolist():
            own = self.stage[codes == code]
            nearness = to_host(self.space.rough_keys(self.space.X[own[:_PROBES]])).min(axis=0)[self.stage]
            nearest = np.argsort(nearness, kind="stable")[: _RIVALS + (1 + _RIVALS_PER_ROW) * len(own)]
            members[code] = np.union1d(own, self.stage[nearest])
        return members

    def retrained(self, members: dict[int, Array], source: KernelRows, bounds: Array) -> Solved:
        weights, intercepts = self.weights, self.machine.intercepts
        line_of_class = np.empty(self.n_classes, int)
        line_of_class[self.old_codes] = np.arange(len(self.old_codes))
        if members:
            own_first = [rows[np.argsort(self.codes[rows] != code, kind="stable")] for code, rows in members.items()]
            positives = np.array([np.count_nonzero(self.codes[rows] == code) for code, rows in members.items()])
            (solution,) = solve_each(source, own_first, positives, [bounds], TOLERANCE)
            weights = sparse.vstack([weights, solution.weights], format="csr")
            intercepts = np.r_[intercepts, solution.intercepts]
            line_of_class[list(members)] = len(self.old_codes) + np.arange(len(members))
        weights, intercepts = weights[line_of_class], intercepts[line_of_class]
        used = np.unique(weights.indices)
        return Solved(
            self.machine.with_outputs(self.space.X[used], weights[:, used], intercepts, lambda: self._means), used
        )
