"""Tables with nominal columns and gaps, as plain numbers."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearwise.arrays import spans
from nearwise.data.rows import Rows, later_rows, training_rows
from nearwise.data.schema import Column, Schema
from nearwise.errors import InputError
from nearwise.estimator import Estimator
from nearwise.types import Array, Data, Matrix, is_sparse

MOST_CATEGORIES = 256  # a column's rarer values count as unseen
Categories: TypeAlias = list[list[str] | None]  # for each feature, its values; None if it holds numbers


class TableReader(Estimator):
    """An estimator of raw rows, which makes a 0/1 column, a flag, for each value of a nominal one."""

    schema_: Schema
    categories_: Categories  # empty if there is no nominal column

    def _learn_columns(self, X: Data | Rows) -> Rows:
        rows = training_rows(X)
        self.schema_, self.n_features_in_ = rows.schema, rows.schema.n_features
        if rows.schema.named:
            self.feature_names_in_ = np.array(rows.schema.feature_names, object)
        common = map(_commonest, rows.schema.of_kind("category"), rows.categories.T)
        kinds = [kind for kind in rows.schema.feature_kinds if kind != "text"] if rows.categories.size else []
        self.categories_ = [next(common) if kind == "category" else None for kind in kinds]
        return rows

    def _later_rows(self, X: Data | Rows) -> Rows:
        check_is_fitted(self)
        return later_rows(X, self.schema_, type(self).__name__)

    def _flag_places(self, schema: Schema) -> Iterator[Array]:
        """For each nominal column: where each flag's value stands among the schema's."""
        flagged = (values for values in self.categories_ if values is not None)
        for column, values in zip(schema.of_kind("category"), flagged, strict=True):
            yield pd.Index(column.values, object).get_indexer(values)

    def _with_flags(self, rows: Rows) -> Matrix:
        """The number columns, with NaN for gaps, and then the flags."""
        if not self.categories_:
            return rows.numbers
        pairs = zip(rows.categories.T, self._flag_places(rows.schema), strict=True)
        return np.hstack([rows.numbers, *(codes[:, None] == places for codes, places in pairs)], dtype=np.float64)

    def _without_flags(self, X: Matrix) -> Data:
        """The raw rows that `_with_flags` would turn into the nearest thing to `X`."""
        width = start = self.categories_.count(None) if self.categories_ else X.shape[1]
        codes = np.empty((X.shape[0], len(self.schema_.of_kind("category"))), int)
        for column, places in zip(codes.T, self._flag_places(self.schema_), strict=True):
            column[:] = places[X[:, start : start + len(places)].argmax(axis=1)]
            start += len(places)
        return Rows(self.schema_, X[:, :width], codes, np.empty((X.shape[0], 0), object)).table(categorical=False)


def _commonest(column: Column, codes: Array) -> list[str]:
    counts = np.bincount(codes[codes >= 0], minlength=len(column.values))
    common = np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, MOST_CATEGORIES)]
    return sorted(column.values[place] for place in common)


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
