"""Machines: functions from mapped rows to a score for each class.

Scores are classes x queries. A kernel machine's run from about −1 to 1, as an SVM's outputs do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from nearwise.pairwise.expansion import Expansion, Weights
from nearwise.pairwise.kernels import Kernel
from nearwise.pairwise.tasks import strips
from nearwise.runtime.record import Record
from nearwise.softmax import softmax
from nearwise.types import Array, Matrix, is_sparse


@dataclass(frozen=True, eq=False)
class Machine(Record):
    def scores(self, queries: Matrix) -> Array:
        raise NotImplementedError

    def strips(self, count: int) -> list[slice]:
        """How to cut queries, so that the arrays of one call stay small."""
        raise NotImplementedError

    def winners(self, queries: Matrix) -> Array:
        return self.scores(queries).argmax(axis=0)

    def scores_and_fits(self, queries: Matrix) -> tuple[Array, Array]:
        """Also how well each row fits its best class, from −1 to 1."""
        scores = self.scores(queries)
        return scores, scores.max(axis=0)

    def leads(self, queries: Matrix, first: Array, second: Array) -> Array:
        """Queries x centres: what each centre adds to each query's lead of one class over another."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class LinearMachine(Machine):
    """Logistic regression. Its scores are logits."""

    weights: Array  # classes x features
    intercepts: Array

    def scores(self, queries: Matrix) -> Array:
        return np.asarray(queries @ self.weights.T + self.intercepts).T

    def strips(self, count: int) -> list[slice]:
        return strips(count, max(self.weights.shape), 1024)

    def scores_and_fits(self, queries: Matrix) -> tuple[Array, Array]:
        scores = self.scores(queries)
        return scores, fits_of_logits(scores)


def fits_of_logits(scores: Array) -> Array:
    """A linear model has only its highest probability to go by."""
    return 2 * softmax(scores.T).max(axis=1) - 1


@dataclass(frozen=True, eq=False)
class KernelMachine(Machine):
    """One output for each class: `weights @ kernel(centres, queries) + intercepts`."""

    centres: Matrix
    kernel: str
    gamma: float
    weights: Matrix  # outputs x centres; an SVM's are sparse
    intercepts: Array

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.centres, Kernel(self.kernel, self.gamma), self.weights, self.intercepts)

    def scores(self, queries: Matrix) -> Array:
        return self.expansion(queries)

    def strips(self, count: int) -> list[slice]:
        return strips(count, self.expansion.width)

    def winners(self, queries: Matrix) -> Array:
        return self.expansion.winners(queries, np.asarray, lambda _, errors: errors)

    def leads(self, queries: Matrix, first: Array, second: Array) -> Array:
        gaps = self._weight_gaps(first, second)
        return (gaps.toarray() if is_sparse(gaps) else gaps) * self.expansion.of(queries).T

    def _weight_gaps(self, first: Array, second: Array) -> Matrix:
        return self.weights[first] - self.weights[second]

    def outputs(self, queries: Matrix) -> Array:
        """Outputs x queries. An output that is not asked for a query is −inf."""
        return self.expansion(queries)

    def with_outputs(self, centres: Matrix, weights: Matrix, intercepts: Array, means: Callable[[], Matrix]) -> Self:
        """The same kind of machine for other classes, whose mean rows are `means`."""
        return replace(self, centres=centres, weights=weights, intercepts=intercepts)


@dataclass(frozen=True, eq=False)
class PairMachine(KernelMachine):
    """One output for each pair of classes. A class's score is its mean hinge loss over its pairs, negated."""

    code: Array  # classes x pairs: +1 and −1 for the two classes of a pair

    @cached_property
    def _sides(self) -> tuple[Weights, Weights]:
        return Weights(self.code > 0), Weights(self.code < 0)

    def _mean(self, when_positive: Array, when_negative: Array) -> Array:
        positive, negative = self._sides
        return (positive @ when_positive + negative @ when_negative) / (len(self.code) - 1)

    def _decoded(self, outputs: Array) -> Array:
        return -self._mean(np.maximum(0, 1 - outputs), np.maximum(0, 1 + outputs)) / 2

    def scores(self, queries: Matrix) -> Array:
        return self._decoded(self.expansion(queries))

    def winners(self, queries: Matrix) -> Array:
        return self.expansion.winners(queries, self._decoded, lambda _, errors: self._mean(errors, errors) / 2)

    def scores_and_fits(self, queries: Matrix) -> tuple[Array, Array]:
        outputs = self.expansion(queries)
        return self._decoded(outputs), self._mean(outputs, -outputs).max(axis=0)

    def _weight_gaps(self, first: Array, second: Array) -> Matrix:
        return sparse.csr_array(self.code[first] - self.code[second]) @ self.weights
