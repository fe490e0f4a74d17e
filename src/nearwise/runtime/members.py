"""A member of the blend: plain arrays that turn a row's views into a score for each class."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nearwise.pairwise.tasks import run
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.machines import Machine
from nearwise.runtime.maps import Map
from nearwise.runtime.record import Record
from nearwise.types import Array, Matrix


@dataclass(frozen=True, eq=False)
class Member(Record):
    """It maps one view, and hands that to its machine."""

    name: str  # what it is, in words
    learner: str  # the family that made it
    settings: tuple  # what that learner needs to fit it again
    classes: Array  # the label of each of its outputs
    view: int
    mapping: Map
    machine: Machine
    support: Array | None  # the numbers of the training rows that are its centres, if those are training rows

    def scores(self, inputs: Inputs) -> Array:
        """Rows x its own classes."""
        return self._by_strip(inputs, lambda rows, _: self.machine.scores(rows).T)

    def winners(self, inputs: Inputs) -> Array:
        """The place of each row's highest score, which can be found sooner than the scores."""
        return self._by_strip(inputs, lambda rows, _: self.machine.winners(rows))

    def scores_and_fits(self, inputs: Inputs) -> tuple[Array, Array]:
        """Also how well each row fits its best class, from −1 to 1."""
        both = self._by_strip(inputs, lambda rows, _: np.vstack(self.machine.scores_and_fits(rows)).T)
        return both[:, :-1], both[:, -1]

    def leads(self, inputs: Inputs, first: Array, second: Array) -> Array:
        """Rows x `support`: what each training row adds to each row's lead of one label over another."""
        first, second = places_among(self.classes, first), places_among(self.classes, second)
        return self._by_strip(inputs, lambda rows, cut: self.machine.leads(rows, first[cut], second[cut]))

    def renamed(self, old: Array, new: Array) -> "Member":
        return replace(self, classes=new[places_among(old, self.classes)])

    def _by_strip(self, inputs: Inputs, ask: Callable[[Matrix, slice], Array]) -> Array:
        X = inputs.views[self.view]
        return np.concatenate(run(lambda cut: ask(self.mapping(X[cut]), cut), self.machine.strips(len(inputs))))


def places_among(classes: Array, labels: Array) -> Array:
    """Each label's place among the classes, or −1."""
    if len(classes) == len(labels) and (classes == labels).all():
        return np.arange(len(classes))
    return pd.Index(classes, object).get_indexer(labels)


def aligned(scores: Array, own: Array, classes: Array, absent: float | None = None) -> Array:
    """Rows x `classes`, from scores for some of them. The others get `absent`, or else the row's lowest score."""
    places = places_among(classes, own)
    if len(own) == len(classes) and (places == np.arange(len(own))).all():
        return scores
    out = np.empty((len(scores), len(classes)), scores.dtype)
    out[:] = scores.min(axis=1, keepdims=True) if absent is None else absent
    out[:, places] = scores
    return out
