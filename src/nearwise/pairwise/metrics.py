"""The metrics, and their exact float64 values for listed pairs of rows."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from nearwise.errors import InputError
from nearwise.pairwise.compiled import compiled, compiled_sum, helper
from nearwise.types import Array, Matrix, Sparse, is_sparse

_POWERS = {"euclidean": 2.0, "l2": 2.0, "manhattan": 1.0, "cityblock": 1.0, "l1": 1.0, "chebyshev": np.inf}


@dataclass(frozen=True)
class Metric:
    """A Minkowski distance of order `p`, the cosine distance, or distances that the user computed.

    Searches work on *keys*, which grow with the distance but need no square root.
    """

    kind: str = "minkowski"
    p: float = 2.0

    @classmethod
    def named(cls, name: str, p: float = 2.0) -> "Metric":
        if name in ("cosine", "precomputed"):
            return cls(name)
        if name == "minkowski":
            if not isinstance(p, Real) or not p > 0:
                raise InputError(f"p must be a number above 0, not {p!r}.")
            return cls(p=float(p))
        if isinstance(name, str) and name in _POWERS:
            return cls(p=_POWERS[name])
        raise InputError(
            f"Unknown metric {name!r}. Choose euclidean, cosine, manhattan, chebyshev, minkowski or precomputed."
        )

    @property
    def tiled(self) -> bool:
        """Whether a key is norm + norm − 2·product, so that tiles of products can screen it."""
        return self.kind != "precomputed" and self.p in (1, 2)

    def distance(self, key: Array) -> Array:
        if self.kind == "cosine":
            return key / 2
        return np.sqrt(key) if self == EUCLIDEAN else key


EUCLIDEAN, MANHATTAN = Metric(), Metric(p=1.0)


def pair_keys(metric: Metric, A: Matrix, B: Matrix, rows: Array, columns: Array) -> Array:
    """The exact key of each pair `A[rows[t]]`, `B[columns[t]]`."""
    if metric.kind == "precomputed":
        return A[rows, columns].astype(np.float64)
    check_width(A, B.shape[1])
    out = np.empty(len(rows))
    rows = rows.astype(np.int64, copy=False)
    columns = columns.astype(np.int64, copy=False)
    cosine = metric.kind == "cosine"
    if is_sparse(A):
        _sparse_keys(parts(A), parts(B), rows, columns, metric.p, cosine, np.zeros(A.shape[1], np.int32), out)
    else:
        (A, rows), (B, columns) = readable(A, rows), readable(B, columns)
        _dense_keys(A, B, rows, columns, metric.p, cosine, out)
    return out


def check_width(X: Matrix, width: int) -> None:
    """Compiled loops trust shapes, and a model's arrays may come from a file."""
    if X.shape[1] != width:
        raise InputError(f"The queries have {X.shape[1]} features, but the training rows have {width}.")


def readable(X: Array, rows: Array) -> tuple[Array, Array]:
    """`X` and `rows` in a form that compiled loops take. Of any other form, only those rows are copied."""
    if X.dtype not in (np.float32, np.float64) or not X.flags.c_contiguous:
        wanted, rows = np.unique(rows, return_inverse=True)
        X = np.ascontiguousarray(X[wanted], np.result_type(X.dtype, np.float32))
    X = np.asarray(X).view()
    X.flags.writeable = False  # one compiled version then serves writable and read-only input
    return X, rows


def parts(X: Sparse) -> tuple[Array, Array, Array]:
    return X.indptr, X.indices, X.data


@helper(fastmath={"reassoc", "nsz"})
def _key(a: Array, b: Array, p: float, cosine: bool) -> float:
    total = 0.0
    if cosine:
        aa = bb = 0.0
        for c in range(len(a)):
            aa += np.float64(a[c]) ** 2
            bb += np.float64(b[c]) ** 2
        if aa == 0 or bb == 0:
            return 2.0  # a zero row is at right angles to everything
        # Differences of unit vectors, unlike 1 − a·b, keep their digits when rows are nearly parallel.
        shrink_a, shrink_b = 1 / np.sqrt(aa), 1 / np.sqrt(bb)
        for c in range(len(a)):
            total += (a[c] * shrink_a - b[c] * shrink_b) ** 2
    elif p == 2:
        for c in range(len(a)):
            total += (np.float64(a[c]) - b[c]) ** 2
    elif p == 1:
        for c in range(len(a)):
            total += abs(np.float64(a[c]) - b[c])
    else:
        largest = 0.0
        for c in range(len(a)):
            largest = max(largest, abs(np.float64(a[c]) - b[c]))
        if largest == 0 or p == np.inf:
            return largest
        for c in range(len(a)):
            total += (abs(np.float64(a[c]) - b[c]) / largest) ** p  # relative, or a large p overflows
        return largest * total ** (1 / p)
    return total


@compiled_sum
def _dense_keys(A: Array, B: Array, rows: Array, columns: Array, p: float, cosine: bool, out: Array) -> None:
    for t in range(len(out)):
        out[t] = _key(A[rows[t]], B[columns[t]], p, cosine)


@compiled
def _sparse_keys(
    A: tuple, B: tuple, rows: Array, columns: Array, p: float, cosine: bool, place: Array, out: Array
) -> None:
    """Line both rows up on the union of their columns. `place` is 0 but for the current row of A."""
    (a_starts, a_columns, a_values) = A
    (b_starts, b_columns, b_values) = B
    a, b = np.empty(0), np.empty(0)
    for t in range(len(out)):
        first = a_starts[rows[t]]
        length = a_starts[rows[t] + 1] - a_starts[rows[t]]
        theirs = b_columns[b_starts[columns[t]] : b_starts[columns[t] + 1]]
        values = b_values[b_starts[columns[t]] :]
        fresh = t == 0 or rows[t] != rows[t - 1]
        if len(a) <= length + len(theirs):
            a = np.empty(2 * (length + len(theirs)) + 1)
            b = np.empty(2 * (length + len(theirs)) + 1)
            fresh = True
        if fresh:
            for s in range(len(a)):
                a[s] = 0.0
            for s in range(length):
                a[s], place[a_columns[first + s]] = a_values[first + s], s + 1
        for s in range(length):
            b[s] = 0.0
        size = np.int64(length)
        for s in range(len(theirs)):
            shared = place[np.uint64(theirs[s])]
            b[np.uint64(shared - 1 + (shared == 0) * (size + 1))] = values[s]
            size += shared == 0
        out[t] = _key(a[:size], b[:size], p, cosine)
        if t + 1 == len(out) or rows[t + 1] != rows[t]:
            for s in range(length):
                place[a_columns[first + s]] = 0
