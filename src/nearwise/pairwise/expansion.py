"""Prediction: weighted sums of kernel values against a set of centres."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.pairwise.block import Block
from nearwise.pairwise.compiled import compiled_finite, is_small
from nearwise.pairwise.device import beside, is_tensor, to_host
from nearwise.pairwise.kernels import KERNELS, Kernel
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run, strips
from nearwise.pairwise.tiles import TILE
from nearwise.types import Array, Matrix, Sparse, is_sparse

_FEW = 32  # queries too few to be worth screening
_ROUNDING = 1e-6  # ten times float32's precision


class Weights:
    """A matrix that multiplies strips of values, in the way that suits its share of zeros."""

    def __init__(self, matrix: Matrix) -> None:
        self.shape = matrix.shape
        filled = matrix.nnz if is_sparse(matrix) else np.count_nonzero(matrix)
        self.dense = filled > 0.12 * self.shape[0] * self.shape[1] or self.shape[0] * self.shape[1] < 2**14
        if self.dense:
            values = matrix.toarray() if is_sparse(matrix) else matrix
        else:
            matrix = sparse.csr_array(matrix)
            self.starts = matrix.indptr.astype(np.int64)
            self.columns = matrix.indices.astype(np.int64)
            values = matrix.data
        self.values = {8: np.array(values, np.float64)}
        self._on_devices: dict[tuple, Array] = {}

    def _matrix(self, itemsize: int) -> Matrix:
        values = self.values[itemsize]
        return values if self.dense else sparse.csr_array((values, self.columns, self.starts), self.shape)

    def __matmul__(self, strip: Array) -> Array:
        if is_tensor(strip):
            if (place := (strip.device, strip.dtype)) not in self._on_devices:
                self._on_devices[place] = beside(self._matrix(8), strip)
            return to_host(self._on_devices[place] @ strip)
        if strip.itemsize not in self.values:
            self.values[strip.itemsize] = self.values[8].astype(strip.dtype)
        if len(strip) != self.shape[1]:
            raise InputError(f"{self.shape[1]} weights cannot be applied to {len(strip)} values.")
        if self.dense or is_small(len(self.columns) * strip.shape[1]):
            return self._matrix(strip.itemsize) @ strip
        out = np.zeros((self.shape[0], strip.shape[1]), strip.dtype)
        _combine(self.starts, self.columns, self.values[strip.itemsize], np.ascontiguousarray(strip), out)
        return out


@compiled_finite
def _combine(starts: Array, columns: Array, weights: Array, values: Array, out: Array) -> None:
    for i in range(len(out)):
        row, t, end = out[i], starts[i], starts[i + 1]
        while t + 4 <= end:
            a = columns[t]
            b = columns[t + 1]
            c = columns[t + 2]
            d = columns[t + 3]
            wa = weights[t]
            wb = weights[t + 1]
            wc = weights[t + 2]
            wd = weights[t + 3]
            for j in range(len(row)):
                row[j] += wa * values[a, j] + wb * values[b, j] + wc * values[c, j] + wd * values[d, j]
            t += 4
        for s in range(t, end):
            a, wa = columns[s], weights[s]
            for j in range(len(row)):
                row[j] += wa * values[a, j]


class Similarities:
    """Kernel values against fixed centres. With a precomputed kernel, the centres are column numbers."""

    def __init__(self, centres: Matrix, kernel: Kernel) -> None:
        self.space = Space(centres, KERNELS[kernel.name])
        self.kernel = Kernel("poly", 1.0, 1, 0.0) if kernel.name == "linear" else kernel

    def centres(self, dtype: DTypeLike = np.float64) -> Block:
        return self.space.cached(_whole, dtype)

    def of(self, queries: Matrix) -> Array:
        """Centres x queries, in float64."""
        return to_host(self.resident(queries))

    def resident(self, queries: Matrix) -> Array:
        """The same, left on the device if they are made there."""
        if self.kernel.name == "precomputed":
            values = queries[:, self.space.X.ravel()].T
            return np.ascontiguousarray(values.toarray() if is_sparse(values) else values, np.float64)
        return self.of_block(self.space.foreign_block(queries, np.float64))

    def of_block(self, b: Block) -> Array:
        space, dtype = self.space, b.values.dtype.type
        if space.frame.uses_device:
            a = self.centres(dtype)
            return self.kernel.finish(space.frame, a, b, space.frame.resident_product(a, b))
        out = np.empty((len(space), len(b)), dtype)
        for a, span in space.cached(_pieces, dtype, TILE * max(1, 256 // len(b))):
            if space.frame.sparse and len(b) < _FEW:  # then only the queries' own columns are read
                out[span] = space.frame.product(b, a).T
            else:
                space.frame.product(a, b, out[span])
            self.kernel.finish(space.frame, a, b, out[span])
        return out


def _whole(space: Space, dtype: DTypeLike) -> Block:
    return space.block(slice(0, len(space)), dtype)


def _pieces(space: Space, dtype: DTypeLike, size: int) -> list[tuple[Block, slice]]:
    return [(space.cached(_whole, dtype)[span], span) for span in spans(len(space), size)]


class Expansion(Similarities):
    """Functions of the form Σ weight·kernel(centre, x) + intercept, one for each row of `weights`.

    Their values are float64: in float32 they would move with the batch by more than 1e-5.
    """

    def __init__(self, centres: Matrix, kernel: Kernel, weights: Matrix, intercepts: Array) -> None:
        super().__init__(centres, kernel)
        self.matrix, self.intercepts = weights, intercepts
        self.width = max(weights.shape)  # of the widest array that one query needs

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.matrix)

    @cached_property
    def _masses(self) -> Array:
        return abs(self.matrix).sum(axis=1) + np.abs(self.intercepts)

    def __call__(self, queries: Matrix) -> Array:
        """Functions x queries, for one strip of queries."""
        outputs = self.weights @ self.resident(queries)
        outputs += self.intercepts[:, None]
        return outputs

    def winners(
        self, queries: Matrix, score: Callable[[Array], Array], doubt: Callable[[Array, Array], Array]
    ) -> Array:
        """The arg-max of `score(outputs)` for each query: screened in float32, close calls settled in float64.

        `doubt(outputs, errors)` is how far each score could move if each function erred by that much.
        """
        if (screened := self.screen(queries)) is None:
            return score(self(queries)).argmax(axis=0)
        outputs = self.weights @ self.of_block(screened[0])
        outputs += self.intercepts[:, None].astype(np.float32)
        best, close = _close_calls(score(outputs), doubt(outputs, screened[1][:, None]))
        if len(close):
            best[close] = score(self(queries[close])).argmax(axis=0)
        return best

    def listed_winners(self, queries: Matrix, lists: Array, bonuses: Array) -> Array:
        """As `winners`, for the scores of `listed`."""
        if (screened := self.screen(queries)) is None:
            best = self.listed(queries, lists, bonuses).argmax(axis=1)
        else:
            best, close = _close_calls(self.listed(screened[0], lists, bonuses).T, screened[1][lists].T)
            if len(close):
                best[close] = self.listed(queries[close], lists[close], bonuses[close]).argmax(axis=1)
        return lists[np.arange(len(lists)), best]

    def screen(self, queries: Matrix) -> tuple[Block, Array] | None:
        """The queries in float32 and how far each function may then err, if that is worth it and safe."""
        if queries.shape[0] < _FEW or self.kernel.name not in ("rbf", "laplacian"):  # a root magnifies rounding
            return None
        b = self.space.foreign_block(queries)
        reach = sum(self.kernel.reach(self.space.frame, block) for block in (b, self.centres(np.float32)))
        return (b, (_ROUNDING * (1 + reach) * self._masses).astype(np.float32)) if 1e-6 < reach < 1e3 else None

    def listed(self, queries: Matrix | Block, lists: Array, bonuses: Array) -> Array:
        """Queries x places: the output of each listed function plus its bonus. One with −inf is not asked."""
        scores, asked = bonuses.copy(), np.isfinite(bonuses)
        scores[asked] += self.chosen(queries, lists[asked], np.nonzero(asked)[0])
        return scores

    def chosen(self, queries: Matrix | Block, functions: Array, numbers: Array) -> Array:
        """The output of `functions[t]` on query `numbers[t]`, reading only that function's own centres."""
        if self.kernel.name == "precomputed":
            return self(queries)[functions, numbers]
        asked = queries if isinstance(queries, Block) else self.space.foreign_block(queries, np.float64)
        frame, centres = self.space.frame, self.centres(asked.values.dtype.type)
        weights: Sparse = self.matrix
        # Whatever can be is done for all functions at once: small calls would keep the threads waiting.
        order = np.argsort(functions.astype(np.min_scalar_type(len(self.intercepts))), kind="stable")
        askers, edges = numbers[order], np.cumsum(np.bincount(functions + 1)).tolist()
        factors, starts = weights.data.astype(asked.values.dtype), weights.indptr.tolist()
        centre_terms = self.kernel.terms(frame, centres)[weights.indices]
        asker_terms, sums = self.kernel.terms(frame, asked)[askers], np.empty(len(order), factors.dtype)

        def answer(function: int) -> None:
            own, end = slice(starts[function], starts[function + 1]), edges[function + 1]
            a = centres.only_values(weights.indices[own])
            step = max(64, 2**17 // max(len(a), 1))
            for first in range(edges[function], end, step):
                cut = slice(first, min(first + step, end))
                tile = frame.product(a, asked.only_values(askers[cut]))
                np.dot(factors[own], self.kernel.apply(frame, centre_terms[own], asker_terms[cut], tile), sums[cut])

        run(answer, np.flatnonzero(np.diff(edges)).tolist())
        outputs = self.intercepts[functions]
        outputs[order] += sums
        return outputs


def _close_calls(scores: Array, slack: Array) -> tuple[Array, Array]:
    """Of candidates x queries scores: each query's best, and the queries where the slack could change that."""
    best, numbers = scores.argmax(axis=0), np.arange(scores.shape[1])
    margin = slack + np.broadcast_to(slack, scores.shape)[best, numbers]
    rivals = (scores + margin >= scores[best, numbers]) & (margin > 0)
    rivals[best, numbers] = False
    return best, np.flatnonzero(rivals.any(axis=0))


def similarities(centres: Matrix, kernel: Kernel, rows: Matrix) -> Array:
    """Centres x rows, in float64. They stay on the device."""
    values = Similarities(centres, kernel)
    if values.space.frame.uses_device:
        return values.resident(rows)
    out = np.empty((centres.shape[0], rows.shape[0]))
    values.centres()
    cuts = strips(rows.shape[0], len(out), max(256, 2**17 // len(out)))
    run(lambda cut: np.copyto(out[:, cut], values.of(rows[cut])), cuts)
    return out
