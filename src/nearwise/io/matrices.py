"""Turn arrays into a data set, or into queries for a model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from nearwise.errors import InputError
from nearwise.io import cells
from nearwise.io.dataset import Dataset, Layout, summarise
from nearwise.io.source import Arrays, Request, chunk_rows
from nearwise.types import Array, Data


def arrays_dataset(arrays: Arrays, request: Request) -> Dataset:
    if request.ignore or request.nominal or (request.groups is not None and arrays.groups is None):
        raise InputError("it has no named columns for --ignore, --nominal or --groups to choose from.")
    X = _features(arrays.X, arrays.images)
    y = None if arrays.y is None else _labels(arrays.y, X.shape[0], "label")
    groups = None if arrays.groups is None else _labels(arrays.groups, X.shape[0], "group")
    layout = Layout(
        n_features=math.prod(X.shape[1:]),
        label=arrays.label,
        images=arrays.images,
        text_labels=y is not None and y.dtype.kind == "U",
        index_base=arrays.index_base,
    )
    summary = summarise(request.name, layout, X.shape[0], y, arrays.notes)
    return Dataset(X, y, request.name, arrays.ids, layout, summary, groups)


def arrays_queries(arrays: Arrays, request: Request, layout: Layout) -> Iterator[Dataset]:
    X = _features(arrays.X, layout.images)
    n_rows = X.shape[0]
    width = math.prod(X.shape[1:])
    dense = isinstance(X, np.ndarray)
    if layout.images and X.ndim != 3:
        raise InputError("the model reads images, and this is a matrix.")
    if not layout.images and width != layout.n_features:
        raise InputError(f"it has {width:,} features, and the model needs {layout.n_features:,}.")
    if layout.nominal:
        raise InputError("the model has nominal features, which this file cannot hold. Give a table.")
    labels = None
    if arrays.y is not None and not pd.isna(arrays.y).any():
        labels = _labels(arrays.y, n_rows, "label", layout.text_labels)

    step = chunk_rows(width if dense else X.nnz // n_rows)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        chunk = pd.DataFrame(X[rows], columns=list(layout.columns)) if layout.columns and dense else X[rows]
        y = None if labels is None else labels[rows]
        ids = None if arrays.ids is None else arrays.ids.iloc[rows].reset_index(drop=True)
        summary = summarise(request.name, replace(layout, label=arrays.label), chunk.shape[0], y, arrays.notes)
        yield Dataset(chunk, y, request.name, ids, layout, summary)


def _features(X: Data, images: bool) -> Data:
    if X.dtype.kind not in "biuf":
        raise InputError(f"the features must be real numbers, not {X.dtype}.")
    if X.ndim < 2 or 0 in X.shape:
        raise InputError(f"the features have the shape {X.shape}; they need rows and columns.")
    if not isinstance(X, np.ndarray):
        from scipy.sparse import csr_matrix

        return csr_matrix(X)
    return X if images else X.reshape(len(X), -1)


def _labels(values: Array, n_rows: int, what: str, as_text: bool = False) -> Array:
    if values.size != n_rows or n_rows not in values.shape:
        raise InputError(f"it has {n_rows:,} rows, but the {what}s have the shape {values.shape}.")
    values = values.ravel()
    if values.dtype.kind in "iu" and not as_text:
        return values
    found = cells.to_categories(pd.Series(values.tolist(), dtype=object))
    if (gaps := found.isna()).any():
        raise InputError(f"row {gaps.argmax() + 1} has no {what}.")
    if values.dtype.kind == "f" and cells.has_fractions(found.categories):
        raise InputError(f"the {what}s hold fractions; they must be whole numbers or text.")
    return cells.to_labels(found, as_text or values.dtype.kind in "US")
