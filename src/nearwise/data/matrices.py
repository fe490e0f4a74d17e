"""Turn arrays into a data set, or into later rows for a model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.data import cells
from nearwise.data.dataset import Choices, Dataset, summarise
from nearwise.data.label_column import unlabelled_note
from nearwise.data.schema import Column, Schema
from nearwise.data.table import Arrays, column_names
from nearwise.data.values import to_labels, unify
from nearwise.errors import InputError
from nearwise.types import Array, Matrix, is_sparse
from nearwise.words import listing

_LEAST_GENES = 50  # a small panel has about so many; fewer match by chance, between two ways to name genes


def arrays_dataset(arrays: Arrays, choices: Choices, name: str) -> Dataset:
    if choices.ignore or choices.nominal or choices.text or (choices.groups is not None and arrays.groups is None):
        raise InputError("it has no named columns for --ignore, --nominal, --text or --groups to choose from.")
    arrays, assumed = _labelled(arrays)
    X, notes = _features(arrays.X, arrays.images), [*arrays.notes, *assumed]
    y = None if arrays.y is None else _labels(arrays.y, X.shape[0], "label", notes)
    groups = None if arrays.groups is None else _labels(arrays.groups, X.shape[0], "group", notes)
    schema = Schema(
        math.prod(X.shape[1:3]),
        tuple(Column(gene, "number") for gene in column_names(arrays.genes)),
        named=bool(arrays.genes),
        cells=bool(arrays.genes),
        images=arrays.images,
        colour=X.ndim == 4,
        faces=arrays.faces,
        label=arrays.label,
        index_base=arrays.index_base,
        transposed=arrays.transposed,
    )
    summary = summarise(name, schema, X.shape[0], 0 if y is None else len(pd.unique(y)), notes)
    test = None if arrays.test is None else arrays_dataset(arrays.test, choices, name)
    return Dataset(X, y, name, schema, summary, arrays.ids, groups, test, assumed)


def _labelled(arrays: Arrays) -> tuple[Arrays, list[str]]:
    """Without the rows that have no label."""
    if arrays.y is None or arrays.y.dtype.kind not in "fOU" or arrays.y.shape != arrays.X.shape[:1]:
        return arrays, []
    missing = cells.to_categories(pd.Series(arrays.y.tolist(), dtype=object)).isna()
    if not missing.any() or missing.all():
        return arrays, []
    kept = np.flatnonzero(~missing)
    ids = [each.iloc[kept].reset_index(drop=True) for each in arrays.ids]
    groups = None if arrays.groups is None else arrays.groups[kept]
    note = unlabelled_note((np.flatnonzero(missing) + 1).tolist())
    return replace(arrays, X=_features(arrays.X, arrays.images)[kept], y=arrays.y[kept], ids=ids, groups=groups), [note]


def later_arrays(arrays: Arrays, schema: Schema, name: str, chunk_cells: int) -> Iterator[Dataset]:
    X, notes, absent = _features(arrays.X, schema.images), arrays.notes, None
    if arrays.genes and schema.named:
        X, absent = with_genes_matched(X, column_names(arrays.genes), schema)
        lacking = f"{absent.sum():,} of the model's are missing" if absent.any() else "none is missing"
        notes = [*notes, f"genes matched by name; {lacking}"]
    n_rows, width = X.shape[0], math.prod(X.shape[1:])
    if schema.images and X.ndim < 3:
        raise InputError("the model reads images, and this is a matrix.")
    if not schema.is_numeric:
        raise InputError(f"the model needs a table with the columns {listing(each.name for each in schema.features)}.")
    if not schema.images and width != schema.n_features:
        raise InputError(f"it has {width:,} features, and the model needs {schema.n_features:,}.")
    labels = None if arrays.y is None else _one_for_each_row(arrays.y, n_rows, "label")
    n_classes = 0 if labels is None else pd.Series(labels).nunique()
    summary = summarise(name, replace(schema, label=arrays.label), n_rows, n_classes, notes)
    step = max(1, chunk_cells // max(1, X.nnz // n_rows if is_sparse(X) else width))
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        y = None if labels is None else labels[rows]
        ids = [each.iloc[rows].reset_index(drop=True) for each in arrays.ids]
        yield Dataset(X[rows], y, name, schema, summary, ids, absent=absent)


def with_genes_matched(X: Matrix, genes: list[str], schema: Schema) -> tuple[Matrix, Array]:
    """The counts under the model's genes, and whether the file lacks each of those."""
    known = {gene.casefold(): j for j, gene in enumerate(genes)} | {gene: j for j, gene in enumerate(genes)}
    places = np.array([known.get(gene, known.get(gene.casefold(), -1)) for gene in schema.feature_names])
    found = np.flatnonzero(places >= 0)
    if len(found) < min(_LEAST_GENES, len(places) / 4):
        raise InputError(
            f"it has only {len(found):,} of the model's {len(places):,} genes. "
            f"It names them as {listing(genes[:2])}, and the model as {listing(schema.feature_names[:2])}."
        )
    choice = sparse.csr_array((np.ones(len(found), X.dtype), (places[found], found)), (len(genes), len(places)))
    return sparse.csr_matrix(X @ choice), places < 0


def _features(X: Matrix, images: bool) -> Matrix:
    if X.dtype.kind not in "biuf":
        raise InputError(f"the features must be real numbers, not {X.dtype}.")
    if X.ndim < 2 or 0 in X.shape:
        raise InputError(f"the features have the shape {X.shape}; they need rows and columns.")
    if is_sparse(X):
        return sparse.csr_matrix(X)
    return X if images else X.reshape(len(X), -1)


def _one_for_each_row(values: Array, n_rows: int, what: str) -> Array:
    if values.size != n_rows or n_rows not in values.shape:
        raise InputError(f"it has {n_rows:,} rows, but the {what}s have the shape {values.shape}.")
    return values.ravel()


def _labels(values: Array, n_rows: int, what: str, notes: list[str]) -> Array:
    values = _one_for_each_row(values, n_rows, what)
    if values.dtype.kind in "iu":
        return values
    found = cells.to_categories(pd.Series(values.tolist(), dtype=object))
    if (gaps := found.isna()).any():
        raise InputError(f"row {gaps.argmax() + 1} has no {what}.")
    if values.dtype.kind == "f" and cells.has_fractions(found.categories):
        raise InputError(f"the {what}s hold fractions; they must be whole numbers or text.")
    return to_labels(unify(found, f"the {what}s", notes), values.dtype.kind in "US")
