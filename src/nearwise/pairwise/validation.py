"""The edge: users' rows are checked once and become a `Space`.

Plain arrays take a short way, because scikit-learn's checks cost more than a small prediction.
"""

from typing import TypeGuard

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.estimator import Estimator
from nearwise.pairwise.metrics import EUCLIDEAN, Metric, check_width
from nearwise.pairwise.space import Space
from nearwise.types import Array, Data, Matrix, is_sparse

_LARGEST = 1e150  # squares must fit float64


def check_rows(
    X: Data, metric: Metric = EUCLIDEAN, approximate: bool = False, estimator: Estimator | None = None
) -> Space:
    """Training rows as a space. An estimator has their width and column names recorded."""
    if estimator is not None:
        if isinstance(X, Space) or _is_plain(X):
            estimator.__dict__.pop("feature_names_in_", None)
            estimator.n_features_in_ = X.shape[1]
        else:
            X = validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False)
    space = X.under(metric, approximate) if isinstance(X, Space) else Space(as_matrix(X), metric, approximate)
    if metric.kind == "precomputed" and (is_sparse(space.X) or space.shape[0] != space.shape[1]):
        raise InputError(f"A precomputed matrix must be dense and square, not {type(X).__name__} {space.shape}.")
    return space


def check_queries(X: Data, fitted: Space | Estimator) -> Space:
    """New rows, checked against a space or a fitted estimator."""
    if isinstance(fitted, Space):
        width = fitted.shape[1]
    else:
        if not hasattr(fitted, "classes_"):
            check_is_fitted(fitted)
        width = fitted.n_features_in_
        short = _is_plain(X) and X.shape[1] == width and not hasattr(fitted, "feature_names_in_")
        if not short and not isinstance(X, Space):
            X = validate_data(fitted, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
    queries = X if isinstance(X, Space) else Space(as_matrix(X))
    check_width(queries, width)
    return queries


def _is_plain(X: object) -> TypeGuard[Array]:
    return (
        isinstance(X, np.ndarray)
        and type(X) in (np.ndarray, np.memmap)
        and X.ndim == 2
        and X.size > 0
        and X.dtype.kind in "fiub"
    )


def as_matrix(rows: Data) -> Matrix:
    """Finite rows as floats that hold them exactly, or as canonical CSR. A memory map stays as it is."""
    X: Matrix = rows if _is_plain(rows) else check_array(rows, accept_sparse="csr", ensure_all_finite=False)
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
