"""What a method gives a model, and what it may be told."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from nearwise.data.rows import Rows
from nearwise.features.views import Features
from nearwise.runtime.blend import Blend
from nearwise.runtime.familiarity import MOST_LANDMARKS
from nearwise.runtime.members import Member
from nearwise.runtime.record import Record
from nearwise.runtime.scorer import Scorer
from nearwise.selection.folds import Fitted, HeldOut
from nearwise.selection.problem import Problem
from nearwise.types import Array


@dataclass(frozen=True, eq=False)
class Tuning(Record):
    """What lets a large model keep its members, their distances and its scaling through updates."""

    held: Array  # the numbers of the rows that played no part in choosing those, and so can test them
    held_share: float
    n_rows: int  # when they were chosen
    n_changed: int  # rows that were added or corrected since
    trials: list[Member | None]  # each member from before it saw the held rows, if a warm start can use it


class Start(NamedTuple):
    """An earlier model of nearly the same rows."""

    features: Features
    blend: Blend
    tuning: Tuning
    known: Array  # the numbers of its rows
    changed: Array | None  # if rows were only added: the numbers of those, and of the rows that they are copies of


class Request(NamedTuple):
    most_landmarks: int = MOST_LANDMARKS  # training rows that the model will measure familiarity from
    unlabelled: Rows | None = None
    start: Start | None = None


class Trained(NamedTuple):
    fitted: Fitted
    held_out: HeldOut = HeldOut.joined([])
    tuning: Tuning | None = None


class Trainer(Protocol):
    """A method that is resolved for one data set."""

    @property
    def keeps_rows(self) -> bool:
        """Whether its model holds the training rows, and so takes updates and unlabelled rows."""

    def fit(self, problem: Problem) -> Fitted:
        """For a study's fold, which needs no estimate."""

    def fit_and_test(self, problem: Problem, request: Request) -> Trained:
        """The same fit, and held-out scores of the very recipe that it follows."""

    def fit_like(self, problem: Problem, scorer: Scorer) -> Fitted:
        """A fit of other rows with the scorer's tuning as given, so that its familiarity is on the same scale."""
