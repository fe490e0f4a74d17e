"""The kernels and losses that a distance is tried with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.checks import check_choice
from nearwise.errors import InputError
from nearwise.kernel import sizes
from nearwise.kernel.distances import DISTANCES, usable_distances
from nearwise.pairwise.kernels import Kernel, spread
from nearwise.pairwise.space import Space
from nearwise.runtime.machines import fits_of_logits
from nearwise.selection.problem import Problem
from nearwise.types import Array, Matrix, is_sparse


class Head(NamedTuple):
    """`decay` is the kernel's exponent at the typical distance. The loss is "squared", "hinge" or "softmax"."""

    kernel: str
    decay: float
    ridge: float
    loss: str = "squared"

    @property
    def C(self) -> float:
        """Of the SVM that stands for this ridge. With a larger one it would gain little, and take much longer."""
        return float(np.clip(0.3 / self.ridge, 0.3, 10 if self.decay >= 2 else 30))

    def scaled(self, space: Space) -> Kernel:
        """The kernel for these rows, under its own metric."""
        if self.kernel == "laplacian":
            sample = space.subset(np.arange(0, len(space), len(space) // 300 + 1))
            return Kernel(self.kernel, self.decay / (float(sample.keys(sample.X).mean()) or 1))
        return Kernel(self.kernel, self.decay / (2 * spread(space)) ** (0.5 if self.kernel == "exponential" else 1))


USUAL = Head("rbf", 2, 0.03, "hinge")  # with the plain distance, the untuned SVM
HEADS = (
    Head("rbf", 0.5, 0.01),
    Head("rbf", 0.5, 0.3),
    Head("rbf", 0.5, 0.01, "hinge"),
    Head("rbf", 2, 0.03),
    USUAL,
    Head("rbf", 8, 0.03),
    Head("rbf", 0.125, 0.003),
    Head("exponential", 1, 0.003),
    Head("exponential", 1, 0.3),
    Head("exponential", 1, 3),
    Head("laplacian", 1, 0.003),
    Head("laplacian", 3, 0.03),
    Head("linear", 1, 0.003, "softmax"),
    Head("linear", 1, 0.1, "softmax"),
)


class Candidate(NamedTuple):
    view: int  # which set of features it reads
    distance: str
    head: Head

    def suits(self, X: Matrix) -> bool:
        if self.head.kernel == "laplacian":
            return DISTANCES[self.distance].keeps_columns and X.shape[1] <= 100 and not is_sparse(X)
        return self.head.kernel != "linear" or (self.distance == "plain" and X.shape[1] <= 4096 and not is_sparse(X))

    def __str__(self) -> str:
        return f"{self.distance} distance, {self.head.kernel} kernel, {self.head.loss} loss"

    def fits(self, scores: Array) -> Array:
        return fits_of_logits(scores.T) if self.head.loss == "softmax" else scores.max(axis=1)


def candidates_for(problem: Problem, distance: str | Sequence[str], kernel: str | Sequence[str]) -> list[Candidate]:
    distances = _listed("distance", distance, list(DISTANCES))
    kernels = _listed("kernel", kernel, [head.kernel for head in HEADS])
    quick = sizes.kernels_for(len(problem), len(problem.data.classes))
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
