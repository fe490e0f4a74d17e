"""Small operations on arrays of row numbers and codes."""

from hashlib import blake2b
from numbers import Integral

import numpy as np
from scipy import sparse

from nearwise.checks import check_count
from nearwise.types import Array, Data, Matrix, Seed, is_sparse


def checked_array(X: Data) -> Matrix:
    """An array or a CSR matrix, or scikit-learn's words for what is wrong. Usual input does not wait for its import."""
    if is_sparse(X) and X.format == "csr" and X.dtype.kind in "fiub" and X.ndim == 2 and 0 not in X.shape:
        return X
    from sklearn.utils import check_array

    return check_array(X, accept_sparse="csr", ensure_all_finite=False)


def spans(count: int, size: int) -> list[slice]:
    """Cut `count` items into near-equal slices of at most `size`."""
    pieces = -(-count // max(size, 1))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def evenly(rows: Array, most: int | None) -> Array:
    """At most so many of the rows, evenly spaced."""
    return rows if most is None or len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def indices(rows: slice | Array) -> Array:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows.astype(np.int64, copy=False)


def rows_by_class(codes: Array, count: int = 0) -> list[Array]:
    """The rows that have each code, in order, for at least `count` codes."""
    sizes = np.bincount(codes, minlength=count)
    narrow = codes.astype(np.min_scalar_type(len(sizes)))  # sorts in linear time
    return np.split(np.argsort(narrow, kind="stable"), np.cumsum(sizes)[:-1])


def renumbered(values: Array) -> Array:
    """Each value's place among the sorted distinct values."""
    return np.unique(values, return_inverse=True)[1]


def first_places(values: Array) -> Array:
    """Where each distinct value first stands, in rising order."""
    return np.sort(np.unique(values, return_index=True)[1])


def first_of_each_class(codes: Array, order: Array) -> tuple[Array, Array]:
    """The first row of each class in an order of rows, and the others, still in that order."""
    places = np.unique(codes[order], return_index=True)[1]
    return order[places], np.delete(order, places)


def class_means(X: Matrix, codes: Array, n_classes: int) -> Matrix:
    counts = np.bincount(codes, minlength=n_classes)
    shares = sparse.csc_array((1 / counts[codes], codes, np.arange(len(codes) + 1)), (n_classes, len(codes)))
    if is_sparse(X):
        means = sparse.csr_array(shares @ X)
        means.sort_indices()
        return means
    step = max(2**22 // X.shape[1], n_classes)  # in pieces, since the product copies its rows to float64
    return sum(shares[:, start : start + step] @ X[start : start + step] for start in range(0, len(codes), step))


def cells_of(X: Matrix, size: int, rows: Array | None = None) -> list[Array]:
    """Near-equal sets of at most `size` near rows. Each cut runs across the line between two clusters."""
    rows = np.arange(X.shape[0]) if rows is None else rows
    count = -(-len(rows) // size)
    if count == 1:
        return [rows]
    some = X[rows[:: len(rows) // 256 + 1]].astype(np.float64)
    places = some @ (some[[0]].toarray() if is_sparse(some) else some[:1]).ravel()
    for _ in range(5):
        sides = np.sign(places - np.median(places))
        direction = some.T @ (sides - sides.mean())
        places = some @ direction
    places = np.concatenate([X[rows[cut]] @ direction for cut in spans(len(rows), 10_000)])
    halves = np.split(rows[np.argsort(places, kind="stable")], [len(rows) * (count // 2) // count])
    return [cell for half in halves for cell in cells_of(X, size, np.sort(half))]


def equal_rows(X: Matrix) -> Array:
    """A number for each row, the same for equal rows."""
    return renumbered(row_digests(X))


def row_digests(X: Matrix) -> Array:
    if is_sparse(X):
        X = sparse.csr_array(X).sorted_indices()
        columns = X.indices.astype(np.int64)
        rows = (columns[cut].tobytes() + X.data[cut].tobytes() for cut in map(slice, X.indptr[:-1], X.indptr[1:]))
    else:
        rows = (row.tobytes() for cut in spans(len(X), 1024) for row in np.ascontiguousarray(X[cut]))
    return np.array([blake2b(row, digest_size=12).digest() for row in rows])


def reciprocal(values: Array) -> Array:
    """1 / values, and 1 where a value is 0."""
    return 1 / np.where(values > 0, values, 1)


def unit_rows(X: Matrix) -> Matrix:
    """Each row at length 1; a row of zeros stays. Sparse rows are changed in place."""
    if is_sparse(X):
        X.data *= np.repeat(reciprocal(np.sqrt((X * X).sum(axis=1))), np.diff(X.indptr))
        return X
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)


def generator(random_state: Seed) -> np.random.Generator:
    """None is a fixed seed, so that the same call gives the same answer."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, Integral):
        return np.random.default_rng(check_count("random_state", random_state or 0, 0))
    from sklearn.utils import check_random_state

    return np.random.default_rng(check_random_state(random_state).randint(2**31))
