"""Small operations on arrays of row numbers and codes."""

from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from nearwise.estimator import check_count
from nearwise.types import Array, Matrix, Seed, is_sparse


def spans(count: int, size: int) -> list[slice]:
    """Cut `count` items into near-equal slices of at most `size`."""
    pieces = -(-count // max(size, 1))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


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


def generator(random_state: Seed) -> np.random.Generator:
    """None is a fixed seed, so that the same call gives the same answer."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, Integral):
        return np.random.default_rng(check_count("random_state", random_state or 0, 0))
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
