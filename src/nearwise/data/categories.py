"""The values of nominal columns, as rows come and go."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows
from nearwise.data.schema import Schema
from nearwise.data.values import UNSEEN, unify


def with_values_of(later: Dataset) -> Dataset:
    """Later rows, under a schema that also has the values that only they bring."""
    if not later.schema.of_kind("category"):
        return later
    X, values = pd.DataFrame(later.X).copy(deep=False), {}
    for column in later.schema.of_kind("category"):
        cells = X[column.name].astype(object)
        unseen = cells.notna() & ~cells.isin(column.values)
        cells[unseen] = np.asarray(unify(pd.Categorical(cells[unseen]), column.name, []), object)
        X[column.name] = pd.Categorical(cells)
        values[column.name] = [*column.values, *sorted(set(cells.fillna("")) - set(column.values))]
    return replace(later, X=X, schema=_with_values(later.schema, values))


def with_used_values(rows: Rows) -> Rows:
    """The schema keeps only the values that these rows have, in sorted order, as reading them anew would give."""
    columns = rows.schema.of_kind("category")
    if not columns:
        return rows
    values = {
        column.name: sorted(column.values[code] for code in np.unique(codes[codes != UNSEEN])) or [""]
        for column, codes in zip(columns, rows.categories.T, strict=True)
    }
    return recoded(rows, _with_values(rows.schema, values))


def recoded(rows: Rows, schema: Schema) -> Rows:
    """The same rows under a schema whose nominal columns have other values."""
    categories = rows.categories.copy()
    columns = zip(rows.schema.of_kind("category"), schema.of_kind("category"), categories.T, strict=True)
    for old, new, codes in columns:
        places = pd.Index(new.values, object).get_indexer(list(old.values))
        codes[:] = np.where(codes == UNSEEN, UNSEEN, places[codes])
    return replace(rows, schema=schema, categories=categories)


def _with_values(schema: Schema, values: Mapping[str, Sequence[str]]) -> Schema:
    columns = (replace(each, values=tuple(values.get(each.name, each.values))) for each in schema.columns)
    return replace(schema, columns=tuple(columns))
