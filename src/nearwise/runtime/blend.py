"""The default model's scorer: a weighted sum of its members' scores."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from nearwise.arrays import spans
from nearwise.pairwise.device import to_host
from nearwise.runtime.examples import Examples
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.members import Member, aligned
from nearwise.runtime.record import Record
from nearwise.softmax import softmax
from nearwise.types import Array, Matrix

_MOST_CELLS = 2**22  # rows x classes, or rows x training rows, that are held at once


@dataclass(frozen=True, eq=False)
class Blend(Record):
    classes: Array
    members: list[Member]
    weights: Array  # on each member's scores
    offsets: Array | None  # on each class's logit

    gives_probabilities = True

    def logits(self, inputs: Inputs) -> Array:
        """Rows x classes."""
        return self._blended(member.scores(inputs) for member in self.members)

    def probabilities(self, inputs: Inputs) -> Array:
        return softmax(self.logits(inputs))

    def assess(self, inputs: Inputs) -> tuple[Array, Array]:
        scores, fits = zip(*(member.scores_and_fits(inputs) for member in self.members), strict=True)
        return softmax(self._blended(scores)), np.mean(fits, axis=0)

    def _blended(self, scores: Iterable[Array]) -> Array:
        parts = zip(self.members, self.weights, scores, strict=True)
        total = reduce(np.add, (weight * aligned(own, member.classes, self.classes) for member, weight, own in parts))
        return total if self.offsets is None else total + self.offsets

    def winners(self, inputs: Inputs) -> Array:
        if len(self.members) == 1 and self.offsets is None:
            return self.members[0].classes[self.members[0].winners(inputs)]
        cuts = spans(len(inputs), _MOST_CELLS // len(self.classes))
        return self.classes[np.concatenate([self.logits(inputs.take(cut)).argmax(axis=1) for cut in cuts])]

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix:
        return training()

    def renamed(self, classes: Array, places: Array) -> "Blend":
        """The same blend, where the class at each old place now has the name `classes[places]`. None may merge."""
        members = [each.renamed(self.classes, classes[places]) for each in self.members]
        return Blend(classes, members, self.weights, None if self.offsets is None else self.offsets[np.argsort(places)])

    def reasons(self, inputs: Inputs, examples: Examples | None, top: int) -> pd.DataFrame:
        """Rows of the answer's class come first. Where no member's centres are training rows, the nearest stand in."""
        assert examples is not None
        trained = np.flatnonzero(examples.trained)
        labels, tables = self.classes[examples.codes[trained]], []
        traceable = examples.whole and any(member.support is not None for member in self.members)
        space = None if traceable else examples.space(inputs.features)
        for cut in spans(len(inputs), _MOST_CELLS // len(trained) + 1):
            some = inputs.take(cut)
            first, second = self.classes[np.argsort(-self.logits(some), axis=1, kind="stable")[:, :2]].T
            if space is None:
                merits = self._contributions(some, first, second, examples.numbers[trained])
            else:
                merits = -to_host(space.rough_keys(some.space.X)).astype(np.float64)
            order = merits - 2 * np.ptp(merits) * (labels != first[:, None])
            best = np.argsort(-order, axis=1, kind="stable")[:, :top]
            columns = {
                "query": np.arange(cut.start, cut.stop).repeat(best.shape[1]),
                "prediction": first.repeat(best.shape[1]),
                **examples.described(trained[best.ravel()]),
                "label": labels[best.ravel()],
                "contribution": np.take_along_axis(merits, best, axis=1).ravel() if traceable else np.nan,
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def _contributions(self, inputs: Inputs, first: Array, second: Array, numbers: Array) -> Array:
        """Rows x training rows: what each adds to the lead. An image's shifted copies count for the image."""
        total = np.zeros((len(numbers), len(inputs)))
        for member, weight in zip(self.members, self.weights, strict=True):
            if member.support is not None:
                places = pd.Index(numbers).get_indexer(member.support)
                np.add.at(total, places, weight * member.leads(inputs, first, second).T)
        return total.T
