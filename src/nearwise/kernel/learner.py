"""The kernel machines as a learner of the blend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from nearwise.kernel.candidates import Candidate, Head, candidates_for
from nearwise.kernel.distances import DISTANCES
from nearwise.kernel.growth import can_grow, grown, suits_growth
from nearwise.kernel.search import final_maps, scores_on, search
from nearwise.kernel.solvers import Job, Solved, solver_for
from nearwise.runtime.machines import KernelMachine
from nearwise.runtime.maps import Map
from nearwise.runtime.members import Member
from nearwise.selection import learner
from nearwise.selection.folds import Fold
from nearwise.selection.learner import Members, Plan, Scores
from nearwise.selection.problem import Problem
from nearwise.types import Array

NAME = "kernel"


@dataclass(frozen=True, eq=False)
class KernelLearner:
    distance: str | Sequence[str] = "auto"
    kernel: str | Sequence[str] = "auto"

    name = NAME

    def candidates(self, problem: Problem) -> list[learner.Candidate]:
        return list(candidates_for(problem, self.distance, self.kernel))

    def try_out(self, candidates: Sequence[learner.Candidate], folds: Sequence[Fold]) -> Scores:
        return scores_on(candidates, folds)

    def plans(self, candidates: Sequence[learner.Candidate], problem: Problem) -> list[Plan]:
        maps = final_maps(problem, np.arange(len(problem)), cast(list[Candidate], candidates))
        return [KernelPlan(*each) for each in maps.items()]

    def search(self, problem: Problem, rows: Array) -> list[Plan]:
        maps = search(problem, rows, candidates_for(problem, self.distance, self.kernel))
        return [KernelPlan(*each) for each in maps.items()]

    def resume(self, members: Members, changed: Array | None) -> Plan:
        final = members.final
        distance, *head = final.settings
        plan = KernelPlan(Candidate(final.view, distance, Head(*head)), final.mapping)
        if changed is None or members.trial is None:
            return plan
        return replace(plan, starts=(members.trial, final), changed=changed)

    def is_selective(self, member: Member) -> bool:
        return DISTANCES[member.settings[0]].selective

    def worth_keeping(self, trial: Member) -> Member | None:
        """Its centres are training rows, and its map is the final member's, so neither is kept twice."""
        if not can_grow(trial):
            return None
        machine = replace(cast(KernelMachine, trial.machine), centres=np.zeros((0, 0)))
        return replace(trial, mapping=Map(), machine=machine)


@dataclass(frozen=True)
class KernelPlan:
    candidate: Candidate
    mapping: Map
    starts: tuple[Member, ...] = ()  # a member for each stage, to go on from
    changed: Array | None = None  # the numbers of the rows that those have not seen

    def relearnt(self, problem: Problem) -> Plan:
        return KernelPlan(
            self.candidate, final_maps(problem, np.arange(len(problem)), [self.candidate])[self.candidate]
        )

    def fit(self, problem: Problem, trial_rows: Array | None = None) -> Members:
        X, everyone = problem.views[self.candidate.view], np.arange(len(problem))
        stages = [everyone] if trial_rows is None else [trial_rows, everyone]
        job = Job(X, self.mapping.widened(X.shape[1]), self.candidate.head, problem.data, problem.fit_weights, stages)
        if self.changed is not None and suits_growth(job, self.starts, self.changed):
            solved = grown(job, self.starts, self.changed)
        else:
            solved = solver_for(job)(job)
        members = [
            member_of(self.candidate, job.mapping, each, problem.data.classes, problem.data.numbers) for each in solved
        ]
        return Members(*members[::-1])


def member_of(candidate: Candidate, mapping: Map, solved: Solved, classes: Array, numbers: Array) -> Member:
    settings = candidate.distance, *candidate.head
    support = None if solved.support is None else numbers[solved.support]
    return Member(str(candidate), NAME, settings, classes, candidate.view, mapping, solved.machine, support)
