"""Number columns that may have gaps."""

import numpy as np
from scipy import sparse

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.types import Array, Matrix, is_sparse


def column_summary(X: Array) -> tuple[Array, Array, Array, Array]:
    """Each column's least, greatest, mean and standard deviation, past gaps. All 0 for an empty column."""
    low = np.fmin.reduce(X).astype(np.float64)
    high = np.fmax.reduce(X).astype(np.float64)
    if np.isinf(low).any() or np.isinf(high).any():
        raise InputError(f"Feature {np.argmax(np.isinf(low) | np.isinf(high)) + 1} holds an infinite value.")
    low, high = np.nan_to_num(low), np.nan_to_num(high)
    span = np.where(high > low, high - low, 1)
    counts, sums, squares = np.zeros((3, X.shape[1]))
    for cut in spans(len(X), 2**16 // max(X.shape[1], 1) + 1):
        part = (X[cut] - low) / span
        gaps = np.isnan(part)
        part[gaps] = 0
        counts += len(part) - gaps.sum(axis=0)
        sums += part.sum(axis=0)
        squares += np.einsum("ij,ij->j", part, part)
    mean = sums / np.maximum(counts, 1)
    square = squares / np.maximum(counts, 1)
    return low, high, low + span * mean, span * np.sqrt(np.maximum(square - mean**2, 0))


def has_gaps(X: Matrix) -> bool:
    values = X.data if is_sparse(X) else X
    return bool(values.dtype.kind == "f" and values.size and np.isnan(values.min()))


def fill_gaps(X: Matrix, fill: Array) -> Matrix:
    """`X` itself if it has no gaps. A gap in a sparse matrix becomes 0."""
    if not has_gaps(X):
        return X
    if is_sparse(X):
        return sparse.csr_array((np.where(np.isnan(X.data), 0, X.data), X.indices, X.indptr), X.shape)
    return np.where(np.isnan(X), fill, X)
