"""Rows of numbers in the two forms that the engine reads: contiguous floats, and canonical CSR."""

from typing import TypeGuard

import numpy as np
from scipy import sparse

from nearwise.arrays import checked_array, spans
from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix, is_sparse

_LARGEST = 1e150  # squares must fit float64


def is_plain(X: object) -> TypeGuard[Array]:
    return (
        isinstance(X, np.ndarray)
        and type(X) in (np.ndarray, np.memmap)
        and X.ndim == 2
        and X.size > 0
        and X.dtype.kind in "fiub"
    )


def as_matrix(rows: Data) -> Matrix:
    """Finite rows as floats that hold them exactly, or as canonical CSR. A memory map stays as it is."""
    X: Matrix = rows if is_plain(rows) else checked_array(rows)
    if is_sparse(X):
        X = sparse.csr_array(X, dtype=np.float64)
        if X.indices.dtype != np.int32 and max(X.nnz, *X.shape) < 2**31:  # half the room, and one compiled version
            X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif not isinstance(X, np.memmap):
        X = np.ascontiguousarray(X, np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)
    values = X.data if is_sparse(X) else X
    for cut in spans(len(values), 2**18 * len(values) // max(values.size, 1)):
        if not -_LARGEST < float(values[cut].min()) <= float(values[cut].max()) < _LARGEST:
            raise InputError(
                f"X contains NaN, infinity or a value beyond {_LARGEST:g}. For missing values, use fit_model."
            )
    return X
