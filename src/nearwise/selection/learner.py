"""What the blend asks of a family of learners, such as the kernel machines."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from nearwise.runtime.members import Member
from nearwise.selection.folds import Fold
from nearwise.selection.problem import Problem
from nearwise.types import Array


class Candidate(Hashable, Protocol):
    """One setting of a learner."""

    @property
    def view(self) -> int:
        """Which set of features it reads."""

    def fits(self, scores: Array) -> Array:
        """How well each row fits its best class, as its member would say from these rows x classes scores."""


Scores: TypeAlias = dict[Candidate, Array]  # rows x classes, for each candidate


class Members(NamedTuple):
    final: Member
    trial: Member | None = None  # the same, from before it saw the rows that are held out


class Plan(Protocol):
    """A candidate that was chosen, with all that was learnt for it before its solver runs."""

    def relearnt(self, problem: Problem) -> "Plan":
        """The same candidate, with all else learnt from these rows."""

    def fit(self, problem: Problem, trial_rows: Array | None = None) -> Members:
        """Fit it on all rows and, first, on the `trial_rows` alone. The two fits share what work they can."""


class Learner(Protocol):
    name: str

    def candidates(self, problem: Problem) -> list[Candidate]:
        """The settings that suit these rows, the plainest first."""

    def try_out(self, candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Scores:
        """Each candidate's scores for the queries of all the folds, one fold after the other."""

    def plans(self, candidates: Sequence[Candidate], problem: Problem) -> list[Plan]:
        """For candidates that won on the folds."""

    def search(self, problem: Problem, rows: Array) -> list[Plan]:
        """Where folds would take too long: its own few best, chosen and learnt from these rows alone."""

    def resume(self, members: Members, changed: Array | None) -> Plan:
        """The plan behind earlier members. If rows were only added, `changed` has their numbers, for a warm start."""

    def is_selective(self, member: Member) -> bool:
        """Whether its plan may hide what sets new kinds of row apart."""

    def worth_keeping(self, trial: Member) -> Member | None:
        """As much of a trial member as a warm start needs."""
