"""The edge: users' rows are checked once and become a `Space`.

Plain arrays take a short way, because scikit-learn's checks cost more than a small prediction.
"""

from sklearn.utils.validation import check_is_fitted, validate_data

from nearwise.errors import InputError
from nearwise.estimator import Estimator
from nearwise.pairwise.matrices import as_matrix, is_plain
from nearwise.pairwise.metrics import EUCLIDEAN, Metric, check_width
from nearwise.pairwise.space import Space
from nearwise.types import Data, is_sparse


def check_rows(
    X: Data, metric: Metric = EUCLIDEAN, approximate: bool = False, estimator: Estimator | None = None
) -> Space:
    """Training rows as a space. An estimator has their width and column names recorded."""
    if estimator is not None:
        if isinstance(X, Space) or is_plain(X):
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
        short = is_plain(X) and X.shape[1] == width and not hasattr(fitted, "feature_names_in_")
        if not short and not isinstance(X, Space):
            X = validate_data(fitted, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
    queries = X if isinstance(X, Space) else Space(as_matrix(X))
    check_width(queries, width)
    return queries
