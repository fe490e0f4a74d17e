"""The frame in which rows become blocks, and the product of two blocks.

With `norms` n and product P, the key of two rows is n + n − 2P. For p = 2 that is the usual expansion of
the squared distance. For p = 1 it holds with sums for n and Σ min(a, b) for P.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from nearwise.pairwise.block import Block
from nearwise.pairwise.compiled import compiled, compiled_finite, compiled_sum, is_small
from nearwise.pairwise.device import beside, is_tensor, namespace, to_host
from nearwise.pairwise.metrics import Metric, check_width, parts, readable
from nearwise.pairwise.settings import settings
from nearwise.types import Array, Matrix, Sparse, is_sparse

TILE = 512  # rows in a block: a float32 tile then stays in a core's own cache


class Frame:
    """The origin and unit in which rows keep the most digits, taken from a sample of the training rows."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self.metric = metric
        self.sparse = is_sparse(X)
        self.width = X.shape[1]
        self.columns = None
        if is_sparse(X):
            self.origin = None if metric.kind == "cosine" else sparse_origin(X)
            rows: Sparse = shifted(X, self.origin)
            extents = np.maximum.reduceat(np.append(np.abs(rows.data), 0), rows.indptr[:-1])
            if X.shape[1] > X.nnz:  # hashed features: most columns are empty, and cost nothing
                self.columns = np.union1d(X.indices, [0])
        else:
            sample = np.array(X[:: X.shape[0] // 128 + 1], np.float64)
            if metric.kind == "cosine":
                sample *= _inverse(np.sqrt(np.einsum("ij,ij->i", sample, sample)))[:, None]
            # The mean of the nearer half, so that a wild cell cannot pull the origin away from all other rows.
            extents = _extents(sample, np.add.reduce(sample) / len(sample))
            nearer = extents.argsort(kind="stable")[: len(sample) // 2 + 1]
            self.origin = np.add.reduce(sample[nearer]) / len(nearer)
            extents = _extents(sample, self.origin)
        extents = np.sort(extents[extents > 0])
        reach = float(extents[len(extents) // 2]) if len(extents) and metric.kind != "cosine" else 1.0
        self.unit: float = 1.0 if 1e-4 < reach < 1e4 else 2.0 ** min(-round(np.log2(reach)), 300)
        self.key_unit: float = self.unit ** min(metric.p, 2)

    def may_have_clipped(self, block: Block) -> bool:
        return block.sizes.max() >= 0.99 * _largest(block.values.dtype) ** self.metric.p

    def towards_origin(self, block: Block) -> Array:
        """Each row's product with the origin, in this frame's unit."""
        if self.origin is None:
            return np.zeros(len(block))
        return block.values @ (self.unit * (self.origin if self.columns is None else self.origin[self.columns]))

    def block(self, X: Matrix, rows: Array, dtype: DTypeLike = np.float32) -> Block:
        """Move the given rows of `X` into this frame."""
        check_width(X, self.width)
        cosine, manhattan = self.metric.kind == "cosine", self.metric.p == 1
        if self.sparse:
            return self._sparse_block(shifted(X[rows], self.origin), dtype, cosine, manhattan)
        if not cosine and is_small(len(rows) * X.shape[1]):
            moved = np.clip((X[rows] - self.origin) * self.unit, -_largest(dtype), _largest(dtype))
            sizes = (np.abs(moved) ** self.metric.p).sum(axis=1)
            return Block(moved.astype(dtype), moved.sum(axis=1) if manhattan else sizes, sizes)
        values = np.empty((len(rows), X.shape[1]), dtype)
        norms = np.empty(len(rows))
        sizes = np.empty(len(rows))
        _move(*readable(X, rows), self.origin, self.unit, _largest(dtype), cosine, manhattan, values, norms, sizes)
        return Block(values, norms, sizes)

    def _sparse_block(self, X: Sparse, dtype: DTypeLike, cosine: bool, manhattan: bool) -> Block:
        owner = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        data = X.data if cosine else np.clip(X.data * self.unit, -(most := _largest(dtype)), most)
        norms = np.bincount(owner, np.abs(data) if manhattan else data**2, X.shape[0]).astype(np.float64)
        if cosine:
            data = data * _inverse(np.sqrt(norms))[owner]
            norms = np.ones_like(norms)
        indices, width = X.indices, X.shape[1]
        if self.columns is not None:
            indices = np.searchsorted(self.columns[:-1], X.indices).astype(X.indices.dtype)
            data = data * (self.columns[indices] == X.indices)
            width = len(self.columns)
        return Block(sparse.csr_array((data.astype(dtype), indices, X.indptr), (X.shape[0], width)), norms, norms)

    @property
    def uses_device(self) -> bool:
        return settings().backend.put is not None and not self.sparse and self.metric.p == 2

    def resident_product(self, a: Block, b: Block) -> Array:
        """The tile of products between two blocks, left on the device if it is made there."""
        if (put := settings().backend.put) and self.uses_device:
            return a.on_device(put) @ b.on_device(put).T
        return self.product(a, b)

    def product(self, a: Block, b: Block, out: Array | None = None) -> Array:
        """The tile of products between two blocks."""
        if out is None:
            out = np.empty((len(a), len(b)), a.values.dtype)
        manhattan = self.metric.p == 1
        if self.uses_device:
            out[:] = to_host(self.resident_product(a, b))
        elif is_sparse(a.values) and is_sparse(b.values):
            if not manhattan and is_small(out.size + a.values.nnz + b.values.nnz):
                out[:] = (a.values @ b.values.T).toarray()
            else:
                _sparse_products(parts(a.values), parts(b.by_column), manhattan, out)
        elif not manhattan:
            np.matmul(a.values, b.values.T, out=out)
        elif is_small(out.size * self.width):
            out[:] = sum(np.minimum.outer(*columns) for columns in zip(a.by_column, b.by_column, strict=True))
        else:
            _summed_minima(a.values, b.by_column, out)
        return out


def _largest(dtype: DTypeLike) -> float:
    """Where values are clipped, so that squares fit. That only shortens distances, so bounds stay bounds."""
    return 1e15 if dtype == np.float32 else 1e150


def _extents(rows: Array, origin: Array) -> Array:
    return np.maximum.reduce(np.abs(rows - origin), axis=1)


def sparse_moments(X: Sparse) -> tuple[Array, Array]:
    """Each column's mean and variance."""
    count, width = X.shape
    means = np.bincount(X.indices, X.data, width) / count
    absent = count - np.bincount(X.indices, minlength=width)
    return means, (np.bincount(X.indices, (X.data - means[X.indices]) ** 2, width) + absent * means**2) / count


def sparse_origin(X: Sparse) -> Array | None:
    """The means of the columns that lie far from 0, as a timestamp does. They are full, so centring adds nothing."""
    if not X.nnz or np.bincount(X.indices).max() < 0.9 * X.shape[0]:
        return None
    means, variances = sparse_moments(X)
    far = means**2 > 100 * variances
    return means * far if far.any() else None


def shifted(X: Matrix, origin: Array | None) -> Matrix:
    """Sparse rows, less a mostly-0 origin."""
    if origin is None:
        return X
    columns, count = np.flatnonzero(origin != 0), X.shape[0]
    places = np.tile(columns.astype(np.int32), count), len(columns) * np.arange(count + 1, dtype=np.int32)
    moved = sparse.csr_array(X - sparse.csr_array((np.tile(origin[columns], count), *places), X.shape))
    moved.sort_indices()
    return moved


def _inverse(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


@compiled_sum
def _move(
    X: Array, rows: Array, origin: Array, unit: float, most: float, cosine: bool, manhattan: bool,
    values: Array, norms: Array, sizes: Array,
) -> None:  # fmt: skip
    for t in range(len(rows)):
        x, moved = X[rows[t]], values[t]
        shrink, square, total, size = 1.0, 0.0, 0.0, 0.0
        if cosine:
            for c in range(len(x)):
                total += np.float64(x[c]) ** 2
            # A zero row gets a direction of its own, at right angles to all others.
            shrink, square, total = (1 / np.sqrt(total), 0.0, 0.0) if total > 0 else (0.0, 1.0, 0.0)
        for c in range(len(x)):
            value = min(max((x[c] * shrink - origin[c]) * unit, -most), most)
            moved[c] = value
            square += value * value
            total += value
            size += abs(value)
        norms[t], sizes[t] = (total, size) if manhattan else (square, square)


@compiled_finite
def _summed_minima(A: Array, Bt: Array, out: Array) -> None:
    depth, last = A.shape[1], len(A) - 1
    spare = np.empty(out.shape[1], out.dtype)
    for i in range(0, len(A), 2):  # two rows and four features at a time, to spare loads and stores
        a, b = A[i], A[min(i + 1, last)]
        first, second = out[i], (out[i + 1] if i < last else spare)
        for j in range(len(first)):
            first[j] = second[j] = 0
        for c in range(0, depth - 3, 4):
            a0 = a[c]
            a1 = a[c + 1]
            a2 = a[c + 2]
            a3 = a[c + 3]
            b0 = b[c]
            b1 = b[c + 1]
            b2 = b[c + 2]
            b3 = b[c + 3]
            for j in range(len(first)):
                v0, v1, v2, v3 = Bt[c, j], Bt[c + 1, j], Bt[c + 2, j], Bt[c + 3, j]
                first[j] += min(a0, v0) + min(a1, v1) + min(a2, v2) + min(a3, v3)
                second[j] += min(b0, v0) + min(b1, v1) + min(b2, v2) + min(b3, v3)
        for c in range(depth - depth % 4, depth):
            for j in range(len(first)):
                first[j] += min(a[c], Bt[c, j])
                second[j] += min(b[c], Bt[c, j])


@compiled
def _sparse_products(A: tuple, Bt: tuple, manhattan: bool, out: Array) -> None:
    (starts, columns, values) = A
    (posting_starts, posting_rows, posting_values) = Bt
    for i in range(len(out)):
        row = out[i]
        for j in range(len(row)):
            row[j] = 0
        for s in range(starts[i], starts[i + 1]):
            a = values[s]
            first = np.uint64(posting_starts[columns[s]])
            end = np.uint64(posting_starts[columns[s] + 1])
            if manhattan:
                for t in range(first, end):
                    b = posting_values[t]
                    row[np.uint64(posting_rows[t])] += min(abs(a), abs(b)) * ((a > 0) == (b > 0))
            else:
                for t in range(first, end):
                    row[np.uint64(posting_rows[t])] += a * posting_values[t]


def affine(tile: Array, scale: float, row_terms: Array, column_terms: Array, least: float, most: float) -> None:
    """In place: scale·tile + row term + column term, kept between `least` and `most`."""
    if is_tensor(tile) or is_small(tile.size):
        tile *= scale
        tile += beside(row_terms[:, None], tile) + beside(column_terms, tile)
        namespace(tile).clip(tile, least, most, out=tile)
    else:
        _affine(tile, scale, row_terms, column_terms, least, most)


@compiled_finite
def _affine(tile: Array, scale: float, row_terms: Array, column_terms: Array, least: float, most: float) -> None:
    cast = tile.dtype.type
    factor, low, high = cast(scale), cast(least), cast(most)
    for i in range(len(tile)):
        row, term = tile[i], row_terms[i]
        for j in range(len(row)):
            row[j] = min(max(factor * row[j] + (term + column_terms[j]), low), high)
