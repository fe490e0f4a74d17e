"""A fitted estimator, with what is needed to ask it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearwise.estimator import Classifier, Form
from nearwise.model.inputs import Inputs
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.types import Array, Matrix

_REMOTENESS, _NEIGHBOURS = 1.25, 5  # what a usual distance from so many landmarks counts, in margins


@dataclass(frozen=True, eq=False)
class Fitted:
    estimator: Classifier
    form: Form  # of the rows that it took, and so must be asked with
    class_weights: Array | None = None  # on its probabilities, where it could not weigh the classes itself
    landmarks: Callable[[], Matrix | None] = lambda: None  # training rows, or vectors that stand for them

    def probabilities(self, queries: Inputs) -> Array:
        shares = self.estimator.predict_proba(queries[self.form])
        if self.class_weights is None:
            return shares
        shares = shares * self.class_weights
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, queries: Inputs) -> Array:
        if self.class_weights is None:
            return self.estimator.predict(queries[self.form])
        return self.estimator.classes_[self.probabilities(queries).argmax(axis=1)]

    def familiarity(self, queries: Inputs) -> Array:
        """How well a row fits its best class, less how far it is from the training rows.

        Far from all rows a kernel's scores are only its intercepts, which may look as good as any.
        """
        fit = self.estimator.familiarity(queries[self.form])
        if self._surroundings is None:
            return fit
        space, usual = self._surroundings
        return fit - _REMOTENESS * neighbors(space, min(_NEIGHBOURS, len(space)), queries.space)[0].mean(axis=1) / usual

    @cached_property
    def _surroundings(self) -> tuple[Space, float] | None:
        """The landmarks, and the usual distance between neighbours among them."""
        if (rows := self.landmarks()) is None:
            return None
        space = Space(rows)
        some = space.subset(np.arange(0, len(space), len(space) // 300 + 1))
        apart = neighbors(space, min(_NEIGHBOURS + 1, len(space)), some)[0]
        return space, float(np.mean(apart[apart > 0])) if apart.any() else 1.0
