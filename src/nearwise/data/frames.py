"""Put typed columns together as the features of a data set."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.data.schema import Schema
from nearwise.data.table import Table, is_picture
from nearwise.types import Array


def feature_frame(
    frame: pd.DataFrame, places: Sequence[int], typed: Mapping[int, Array | pd.Categorical], schema: Schema
) -> Array | pd.DataFrame:
    """The columns at `places`, with those in `typed` replaced. Columns that were numbers already are not copied."""
    X = frame.copy(deep=False) if list(places) == list(range(frame.shape[1])) else frame.reindex(columns=places)
    X.index = pd.RangeIndex(len(X))
    pieces, start = [], 0
    for j, values in typed.items():
        if values.ndim == 1:
            X[j] = values
    for stop, j in enumerate(places):
        if j in typed and typed[j].ndim == 2:
            pieces += [X.iloc[:, start:stop], pd.DataFrame(typed[j])]
            start = stop + 1
    if pieces:
        X = pd.concat([*pieces, X.iloc[:, start:]], axis=1)
    X.columns = schema.feature_names
    if not schema.named and {column.kind for column in schema.features} == {"number"}:
        return np.ascontiguousarray(X.to_numpy())
    return X


def to_texts(column: pd.Series) -> Array:
    values = cells.to_categories(column)
    return np.array([*values.categories, ""], object)[values.codes]


def id_columns(frame: pd.DataFrame, table: Table, ids: Sequence[int], photos: Sequence[int]) -> list[pd.Series]:
    """The path of a row's photo names the row too."""
    paths = [j for j in photos if j not in ids and not any(map(is_picture, frame[j]))]
    return [id_series(frame, table, j) for j in [*ids, *paths]]


def id_series(frame: pd.DataFrame, table: Table, j: int) -> pd.Series:
    ids = frame[j].reset_index(drop=True)
    if ids.dtype == "category" or pd.api.types.infer_dtype(ids) != "string":
        ids = ids.astype(object).map(cells.text, na_action="ignore")
    ids = ids.fillna("").astype(str).str.strip()
    if (escaped := ids.str.startswith("'")).any():
        ids[escaped] = ids[escaped].map(cells.text)
    return ids.rename("id" if table.names[j] == f"column {j + 1}" else table.names[j])
