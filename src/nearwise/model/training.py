"""Training rows, prepared once for any number of methods."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from nearwise.errors import InputError
from nearwise.estimator import Estimator, check_choice
from nearwise.features.faces import shifted_copies
from nearwise.features.preprocessor import Preprocessor
from nearwise.labels import encode_labels
from nearwise.model.methods import METHODS, Shape
from nearwise.pairwise.space import Space
from nearwise.pairwise.validation import check_rows
from nearwise.types import Array, Data


def as_rows(X: Data) -> Data:
    """`X` in a form whose rows can be counted and taken. Rows of mixed values become a DataFrame."""
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "iloc") and X.ndim == 2:
        return X
    try:
        rows = np.asanyarray(X)
    except ValueError as error:
        raise InputError("The rows of X differ in length.") from error
    if rows.ndim not in (2, 3) or not rows.size:
        raise InputError(f"X must be rows x features, or images x height x width, not shape {rows.shape}.")
    if rows.dtype.kind in "OUS":
        import pandas as pd

        return pd.DataFrame(np.asarray(X, object)).infer_objects()
    return rows


class Prepared:
    """Raw rows with their fitted preprocessing, and the space that all our estimators then share."""

    def __init__(self, X: Data, y: Data, groups: Array | None, scaling: str, approximate: bool = False) -> None:
        self.X, self.groups, self.approximate = X, groups, approximate
        self.preprocessor = Preprocessor(scaling).fit(X)
        self.space = check_rows(self.preprocessor.transform(X), approximate=approximate)
        self.classes, self.codes = encode_labels(y, len(self.space))
        self.shape = Shape(*self.space.shape, len(self.classes), self.preprocessor.scaling_ == "gradients")  # type: ignore[call-arg]

    def build(self, method: Any) -> Any:
        """An unfitted estimator for a method's name, or a clone of an estimator."""
        if not isinstance(method, str):
            if not hasattr(method, "fit"):
                raise InputError(f"A method is a name or a scikit-learn estimator, not {method!r}.")
            return clone(method)
        check_choice("method", method, METHODS)
        estimator = METHODS[method].build(self.shape)
        return (
            estimator.set_params(approximate=True)
            if self.approximate and hasattr(estimator, "approximate")
            else estimator
        )

    @cached_property
    def _shifted(self) -> tuple[Space, Array]:
        images, source = shifted_copies(self.X)
        return check_rows(self.preprocessor.transform(images)), source

    def fit(self, method: Any, estimator: Any = None, rows: Array | None = None) -> Any:
        """Fit a method, or a given estimator in its place, on all rows or some."""
        estimator = self.build(method) if estimator is None else estimator
        space = self.space
        source = np.arange(len(self.space))
        groups = self.groups
        if isinstance(method, str) and METHODS[method].shifts_images and self.shape.images:
            space, source = self._shifted
            groups = np.arange(len(self.space)) if groups is None else groups
        if rows is not None:
            kept = np.flatnonzero(np.isin(source, rows))
            space, source = space.subset(kept), source[kept]
        extra = {"groups": groups[source]} if groups is not None and has_fit_parameter(estimator, "groups") else {}
        return estimator.fit(for_estimator(estimator, space), self.classes[self.codes[source]], **extra)


def for_estimator(estimator: Any, space: Space) -> Data:
    """Our estimators read the space itself. Others get a copy of its rows, which they are free to change."""
    if isinstance(estimator, Estimator) and not hasattr(estimator, "estimator"):
        return space
    if not sparse.issparse(space.X):
        return np.array(space.X)
    X = space.X  # much of scikit-learn takes only 32-bit indices, which the constructor picks where it can
    return sparse.csr_matrix((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)
