"""A nominal column as numbers: a 0/1 column, called a flag, for each of its values."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from nearwise.data.rows import Rows
from nearwise.data.schema import ENCODED, Column, Schema
from nearwise.types import Array, Data, Matrix

MOST_CATEGORIES = 256  # a column's rarer values count as unseen
# For each feature that is no text or photo: the values that have a flag, or None if it holds numbers. Empty if all do.
Categories: TypeAlias = list[list[str] | None]


def flagged_values(rows: Rows) -> Categories:
    common = map(_commonest, rows.schema.of_kind("category"), rows.categories.T)
    kinds = [kind for kind in rows.schema.feature_kinds if kind not in ENCODED] if rows.categories.size else []
    return [next(common) if kind == "category" else None for kind in kinds]


def _commonest(column: Column, codes: Array) -> list[str]:
    counts = np.bincount(codes[codes >= 0], minlength=len(column.values))
    return sorted(column.values[place] for place in np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])


def _flag_places(categories: Categories, schema: Schema) -> Iterator[Array]:
    """For each nominal column: where each flag's value stands among the schema's."""
    flagged = (values for values in categories if values is not None)
    for column, values in zip(schema.of_kind("category"), flagged, strict=True):
        places = {value: place for place, value in enumerate(column.values)}
        yield np.array([places[value] for value in values])


def with_flags(rows: Rows, categories: Categories) -> Matrix:
    """The number columns, with NaN for gaps, and then the flags."""
    if not categories:
        return rows.numbers
    pairs = zip(rows.categories.T, _flag_places(categories, rows.schema), strict=True)
    return np.hstack([rows.numbers, *(codes[:, None] == places for codes, places in pairs)], dtype=np.float64)


def without_flags(X: Matrix, categories: Categories, schema: Schema) -> Data:
    """The raw rows that `with_flags` would turn into the nearest thing to `X`."""
    width = start = categories.count(None) if categories else X.shape[1]
    codes = np.empty((X.shape[0], len(schema.of_kind("category"))), int)
    for column, places in zip(codes.T, _flag_places(categories, schema), strict=True):
        column[:] = places[X[:, start : start + len(places)].argmax(axis=1)]
        start += len(places)
    return Rows(schema, X[:, :width], codes, np.empty((X.shape[0], 0), object)).table(categorical=False)
