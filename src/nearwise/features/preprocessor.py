"""One transformer from any raw rows to numbers, with a scaling that suits them."""

import tempfile
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.errors import InputError
from nearwise.estimator import check_choice
from nearwise.features.columns import (
    check_table,
    column_summary,
    fill_gaps,
    from_numbers,
    has_gaps,
    learn_categories,
    to_numbers,
)
from nearwise.features.faces import Eigenfaces, GradientHistograms
from nearwise.pairwise.executor import spans
from nearwise.pairwise.tiles import sparse_moments
from nearwise.pairwise.validation import as_matrix
from nearwise.types import Array, Data, Matrix

DESCRIPTORS = {"gradients": GradientHistograms, "eigenfaces": Eigenfaces}
SCALINGS = {
    "none": "features kept as they are",
    "standard": "features standardised",
    "tfidf": "counts weighted by TF-IDF",
    "gradients": "images described by gradient histograms",
    "eigenfaces": "images described by eigenfaces",
}


class Preprocessor(TransformerMixin, BaseEstimator):
    """Encode nominal columns, fill gaps and scale. It never sees labels.

    A nominal column becomes one 0/1 column for each value; an unseen value is all 0. A missing number becomes
    its column's mean. With `scaling="auto"`, images (a 3-D array) get "gradients", term counts get "tfidf"
    (sublinear, unit rows), other sparse data and many columns of like range (embeddings, pixels) get "none",
    and the rest get "standard". `scaling_` is the choice.

    >>> Preprocessor().fit_transform([[1.0, "red"], [3.0, "blue"]]).tolist()
    [[-1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]
    """

    def __init__(self, scaling: str = "auto") -> None:
        self.scaling = scaling

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Data, y: Data = None) -> Self:
        """Learn the categories and the scaling from training rows."""
        check_choice("scaling", self.scaling, ("auto", *SCALINGS))
        if is_images(X) or self.scaling in DESCRIPTORS:
            return self._fit_images(X)
        X = check_table(self, X, reset=True)
        self.descriptor_, self.categories_ = None, learn_categories(X)
        X = to_numbers(X, self.categories_)
        counts = self.scaling == "auto" and not self.categories_ and _are_counts(X)
        self.mean_, self.scale_ = np.zeros(0), np.ones(0)
        if counts or self.scaling == "tfidf":
            documents = np.bincount(_sublinear(X).indices, minlength=X.shape[1])
            self.scaling_ = "tfidf"
            self.scale_ = 1 + np.log((1 + X.shape[0]) / (1 + documents))
        elif sparse.issparse(X):
            self.scaling_ = "standard" if self.scaling == "standard" else "none"
            if self.scaling_ == "standard":  # without centring, which would fill the matrix
                self.scale_ = _inverse(np.sqrt(sparse_moments(as_matrix(fill_gaps(X, self.mean_)))[1]))
        else:
            low, high, self.mean_, deviation = column_summary(X)
            alike = not self.categories_ and _one_unit(high - low)
            self.scaling_ = self.scaling if self.scaling != "auto" else "none" if alike else "standard"
            self.scale_ = _inverse(deviation)
            if self.categories_:  # standardising would blow up the rare categories
                flags = slice(self.categories_.count(None), None)
                self.mean_[flags], self.scale_[flags] = 0, 1
        return self

    def _fit_images(self, X: Data) -> Self:
        self.scaling_ = "gradients" if self.scaling == "auto" else self.scaling
        if self.scaling_ not in DESCRIPTORS or not is_images(X):
            raise InputError(f"Images, and only images, take the scalings {' and '.join(DESCRIPTORS)}.")
        self.descriptor_ = DESCRIPTORS[self.scaling_]().fit(X)
        self.categories_ = []
        self.n_features_in_ = X.shape[1] * X.shape[2]
        return self

    def transform(self, X: Data) -> Matrix:
        """The rows as numbers. Rows that need no change are not copied."""
        check_is_fitted(self)
        if self.descriptor_ is not None:
            if not is_images(X):
                raise InputError("This was fitted on images, so it needs an images x height x width array.")
            return self.descriptor_.transform(X)
        X = to_numbers(check_table(self, X, reset=False), self.categories_)
        if self.scaling_ == "tfidf":
            X = _sublinear(X)
            X.data *= self.scale_[X.indices]
            X.data *= np.repeat(_inverse(np.sqrt((X * X).sum(axis=1))), np.diff(X.indptr))
            return X
        centred = len(self.mean_) > 0
        if centred == sparse.issparse(X):
            X = X.toarray() if centred else sparse.csr_array(X.astype(np.float64))
        if not isinstance(X, np.memmap) or (self.scaling_ == "none" and not has_gaps(X)):
            return self._scaled(X)
        # Mapped rows may not fit in memory, so neither may their scaled form.
        with tempfile.TemporaryFile() as file:
            out = np.memmap(file, np.float64, "w+", shape=X.shape)
        for cut in spans(len(X), 2**18 // X.shape[1] + 1):
            out[cut] = self._scaled(X[cut])
        return out

    def _scaled(self, X: Matrix) -> Matrix:
        X = fill_gaps(X, self.mean_)
        if self.scaling_ == "none":
            return X
        if sparse.issparse(X):
            return sparse.csr_array(X.multiply(self.scale_))
        X = X - self.mean_
        X *= self.scale_
        return X

    def inverse_transform(self, X: Matrix) -> Data:
        """Rows in the raw units, with the likeliest value of each nominal column."""
        if self.scaling_ not in ("none", "standard"):
            raise InputError(f"Rows cannot be brought back from {SCALINGS[self.scaling_]}.")
        if self.scaling_ == "standard":
            X = X / self.scale_ + self.mean_ if len(self.mean_) else sparse.csr_array(X.multiply(1 / self.scale_))
        names = getattr(self, "feature_names_in_", None)
        if self.categories_ or (names is not None and not sparse.issparse(X)):
            return from_numbers(X, self.categories_ or [None] * X.shape[1], names)
        return X


def is_images(X: Data) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 3


def _inverse(values: Array) -> Array:
    return 1 / np.where(values > 0, values, 1)


def _one_unit(ranges: Array) -> bool:
    """Whether columns share a unit: many span the same full range (pixels), or all span much the same."""
    ranges = ranges[ranges > 0]
    if len(ranges) < 16:
        return False
    return bool(np.mean(ranges > 0.9 * ranges.max()) > 0.3 or ranges.max() < 4 * np.quantile(ranges, 0.1))


def _are_counts(X: Matrix) -> bool:
    """Whole numbers, not only 0 and 1, and mostly 0. Dense ones must also be mostly small, unlike pixels."""
    if sparse.issparse(X):
        values, filled = X.data, X.nnz / (X.shape[0] * X.shape[1])
    else:
        sample = np.asarray(X[:: len(X) // 256 + 1])
        values = sample[sample != 0]
        filled = values.size / sample.size
    if X.shape[1] < 200 or not values.size or values.min() < 0 or values.max() <= 1 or (values % 1).any():
        return False
    small = np.median(values) <= 3 and (sparse.issparse(X) or X.min() >= 0)
    return bool(filled < (0.25 if small else 0.05 * sparse.issparse(X)))


def _sublinear(X: Matrix) -> sparse.csr_array:
    X = as_matrix(fill_gaps(sparse.csr_array(X, dtype=np.float64, copy=True), np.zeros(0)))
    X.eliminate_zeros()
    if X.nnz and X.data.min() < 0:
        raise InputError('TF-IDF needs counts, but a value is negative. Choose the scaling "none".')
    X.data = np.minimum(X.data, 1) + np.log(np.maximum(X.data, 1))
    return X
