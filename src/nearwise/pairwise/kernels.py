"""Kernels as functions of tiles, and weighted sums of kernel values for prediction."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.errors import InputError
from nearwise.pairwise.compiled import compiled_finite
from nearwise.pairwise.executor import run, spans
from nearwise.pairwise.metrics import EUCLIDEAN, Metric, parts
from nearwise.pairwise.space import Space
from nearwise.pairwise.tiles import TILE, Block, Frame, affine
from nearwise.types import Array, Matrix

KERNELS = ("rbf", "linear", "poly", "precomputed")
_LEAST_EXPONENT = -60.0  # lower values would end as denormal numbers, which are slow


@dataclass(frozen=True)
class Kernel:
    """exp(−gamma·d²), x·z, (gamma·x·z + coef0)^degree, or values that the user computed."""

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def finish(self, frame: Frame, a: Block, b: Block, tile: Array, out: Array | None = None) -> Array:
        """Turn a tile of products into kernel values. The tile is overwritten."""
        out = tile if out is None else out
        gamma = (1.0 if self.name == "linear" else self.gamma) / frame.unit**2
        terms = [self._terms(frame, block, gamma).astype(tile.dtype) for block in (a, b)]
        if self.name == "rbf":
            affine(tile, 2 * gamma, *terms, _LEAST_EXPONENT, 0.0)
            return np.exp(tile, out=out)
        largest = float(np.finfo(tile.dtype).max)
        affine(tile, gamma, *terms, -largest, largest)
        return np.power(tile, self.degree if self.name == "poly" else 1, out=out)

    def _terms(self, frame: Frame, block: Block, gamma: float) -> Array:
        if self.name == "rbf":
            return -gamma * block.norms
        if self.name == "linear":  # taken about the frame's origin, which only moves the intercept
            return np.zeros(len(block))
        return gamma * _origin_terms(frame, block) + self.coef0 / 2

    def diagonal(self, frame: Frame, block: Block) -> Array:
        if self.name == "rbf":
            return np.ones(len(block))
        if self.name == "linear":
            return block.norms / frame.unit**2
        squares = (block.norms + 2 * _origin_terms(frame, block)) / frame.unit**2
        with np.errstate(over="ignore"):
            return (self.gamma * squares + self.coef0) ** self.degree


def _origin_terms(frame: Frame, block: Block) -> Array:
    """What each row adds to a product when the rows are moved back from the frame's origin."""
    if frame.origin is None:
        return np.zeros(len(block))
    origin = frame.origin * frame.unit
    return block.values @ origin + origin @ origin / 2


def kernel_metric(name: str) -> Metric:
    if name not in KERNELS:
        raise InputError(f"Unknown kernel {name!r}. Choose {', '.join(KERNELS)}.")
    return Metric("precomputed") if name == "precomputed" else EUCLIDEAN


def resolve_gamma(gamma: float | str, space: Space) -> float:
    """A number for `gamma`. "scale" and "auto" are as in scikit-learn."""
    if isinstance(gamma, Real) and 0 < float(gamma) < np.inf:
        return float(gamma)
    if gamma == "auto":
        return 1 / space.shape[1]
    if gamma == "scale":
        means, variances = column_moments(space)
        total = variances.sum() + len(means) * means.var()
        return 1 / float(total) if total > 0 else 1.0
    raise InputError(f'gamma must be "scale", "auto" or a number above 0, not {gamma!r}.')


def spread(space: Space) -> float:
    """The mean squared distance from the centre: the natural scale of an RBF kernel, whatever the offsets."""
    return float(column_moments(space)[1].sum()) or 1.0


def column_moments(space: Space) -> tuple[Array, Array]:
    def compute() -> tuple[Array, Array]:
        X, count = space.X, len(space)
        if sparse.issparse(X):
            origin: Any = 0.0
            sums, squares = (np.bincount(X.indices, X.data**power, X.shape[1]) for power in (1, 2))
        else:
            origin, sums, squares = np.array(X[0], np.float64), np.zeros(X.shape[1]), np.zeros(X.shape[1])
            for cut in spans(count, 2**16 // X.shape[1] + 1):
                moved = X[cut] - origin
                sums += np.add.reduce(moved)
                squares += np.einsum("ij,ij->j", moved, moved)
        return origin + sums / count, np.maximum(squares / count - (sums / count) ** 2, 0)

    return space.remember("moments", compute)


class Weights:
    """A matrix that multiplies strips of values, in the way that suits its share of zeros."""

    def __init__(self, matrix: Matrix) -> None:
        self.shape = matrix.shape
        filled = matrix.nnz if sparse.issparse(matrix) else np.count_nonzero(matrix)
        self.dense = filled > 0.12 * self.shape[0] * self.shape[1] or self.shape[0] * self.shape[1] < 2**14
        if self.dense:
            self.matrix = matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, np.float64)
        else:
            matrix = sparse.csr_array(matrix, dtype=np.float64)
            self.parts = (
                matrix.indptr.astype(np.int64),
                matrix.indices.astype(np.int64),
                parts(matrix)[2].copy(),
            )

    def __matmul__(self, values: Array) -> Array:
        if self.dense:
            return self.matrix @ values
        if len(values) != self.shape[1]:
            raise InputError(f"{self.shape[1]} weights cannot be applied to {len(values)} values.")
        out = np.zeros((self.shape[0], values.shape[1]))
        _combine(*self.parts, np.ascontiguousarray(values), out)
        return out


@compiled_finite
def _combine(starts: Array, columns: Array, weights: Array, values: Array, out: Array) -> None:
    for i in range(len(out)):
        row, t, end = out[i], starts[i], starts[i + 1]
        while t + 4 <= end:
            a, b, c, d = columns[t], columns[t + 1], columns[t + 2], columns[t + 3]
            wa, wb, wc, wd = weights[t], weights[t + 1], weights[t + 2], weights[t + 3]
            for j in range(len(row)):
                row[j] += wa * values[a, j] + wb * values[b, j] + wc * values[c, j] + wd * values[d, j]
            t += 4
        for s in range(t, end):
            a, wa = columns[s], weights[s]
            for j in range(len(row)):
                row[j] += wa * values[a, j]


class Expansion:
    """Functions of the form Σ weight·kernel(centre, x) + intercept, one for each row of `weights`.

    They are evaluated in float64: with float32 the answers would move with the batch by more than 1e-5.
    """

    def __init__(self, centres: Matrix, kernel: Kernel, weights: Matrix, intercepts: Array) -> None:
        self.space, self.matrix, self.intercepts = Space(centres), weights, intercepts
        self.kernel = Kernel("poly", 1.0, 1, 0.0) if kernel.name == "linear" else kernel
        self.width = max(weights.shape)  # of the widest array that one query needs

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.matrix)

    def similarities(self, queries: Matrix) -> Array:
        """Kernel values, centres x queries. With a precomputed kernel, the centres are column numbers."""
        space = self.space
        if self.kernel.name == "precomputed":
            values = queries[:, space.X.ravel()].T
            return np.ascontiguousarray(values.toarray() if sparse.issparse(values) else values, np.float64)
        b, out = space.foreign_block(queries, np.float64), np.empty((len(space), queries.shape[0]))
        # For a few queries, tiles would only add calls.
        for span in spans(len(space), TILE * max(1, 256 // len(b))):
            a = self._centres()[span]
            self.kernel.finish(space.frame, a, b, space.frame.product(a, b, out[span]))
        return out

    def __call__(self, queries: Matrix) -> Array:
        """Outputs for one strip of queries, functions x queries."""
        outputs = self.weights @ self.similarities(queries)
        outputs += self.intercepts[:, None]
        return outputs

    def chosen(self, queries: Matrix, functions: Array, numbers: Array) -> Array:
        """The output of `functions[t]` on query `numbers[t]`, reading only that function's own centres."""
        if self.kernel.name == "precomputed":
            return self(queries)[functions, numbers]
        frame, weights, centres = self.space.frame, self.matrix, self._centres()
        asked, outputs = self.space.foreign_block(queries, np.float64), self.intercepts[functions]
        order = np.argsort(functions, kind="stable")
        edges = np.searchsorted(functions[order], np.arange(len(self.intercepts) + 1))

        def answer(function: int) -> None:
            own = slice(weights.indptr[function], weights.indptr[function + 1])
            a, pairs = centres[weights.indices[own]], order[edges[function] : edges[function + 1]]
            for cut in spans(len(pairs), max(64, 2**17 // max(len(a), 1))):
                b = asked[numbers[pairs[cut]]]
                outputs[pairs[cut]] += weights.data[own] @ self.kernel.finish(
                    frame, a, b, frame.product(a, b)
                )

        run(answer, np.flatnonzero(np.diff(edges)).tolist())
        return outputs

    def _centres(self) -> Block:
        return self.space.remember("whole", lambda: self.space.block(slice(0, len(self.space)), np.float64))
