"""Turn a table into a data set to learn from: give each column a role and a type."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from nearwise.errors import InputError
from nearwise.io import cells, roles
from nearwise.io.dataset import Dataset, Layout, listing, summarise
from nearwise.io.source import Request, Table
from nearwise.io.spellings import unify
from nearwise.types import Array

ROWS_TO_TYPE = 500
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def table_dataset(table: Table, request: Request) -> Dataset:
    names = table.names
    ignored = [roles.chosen_column(names, name) for name in request.ignore]
    nominal = {roles.chosen_column(names, name) for name in request.nominal}
    groups = None if request.groups is None else roles.chosen_column(names, request.groups)
    free = [j for j in range(len(names)) if j not in ignored and j != groups]
    label, guessed = _label_column(table, request, free)
    free = [j for j in free if j != label]
    maybe_ids = roles.named_like_ids(names, table.header, [j for j in free if j not in nominal])

    verbatim = {j for j in (label, groups, *nominal, *maybe_ids) if j is not None}
    (frame,) = filled_frames(table, verbatim, None)
    _refuse_totals(frame, table)
    y = classes = None
    respelled: list[str] = []
    if label is not None:
        classes = _without_gaps(frame, table, label)
        if label not in table.nominal:
            classes = unify(classes, names[label], respelled)
        if guessed:
            roles.check_last_is_label(frame, names, label, classes)
        y = cells.to_labels(classes)

    features, ids = _split_columns(frame, table, free, nominal, maybe_ids)
    if not features:
        raise InputError(f"no column is left as a feature among {listing(names)}. Check the separator.")
    for j, values in features.items():
        if isinstance(values, pd.Categorical) and j not in table.nominal and j not in nominal:
            features[j] = unify(values, names[j], respelled)
    empty = [j for j in free if j not in features and j not in ids and j not in table.blank]
    aside = {"ids": ids, "groups": [] if groups is None else [groups], "ignored": ignored, "empty": empty}
    notes = [f"set aside as {why}: {listing(names[j] for j in found)}" for why, found in aside.items() if found]

    categorical = tuple(names[j] for j, values in features.items() if isinstance(values, pd.Categorical))
    layout = Layout(
        n_features=len(features),
        columns=tuple(names[j] for j in features) if table.header or categorical else None,
        nominal=categorical,
        label=None if label is None else names[label],
        header=table.header,
        roles="".join(
            _role(j, features, label, ids) for j in range(len(names)) if j in features or j not in table.blank
        ),
        id_column=names[ids[0]] if ids else None,
        text_labels=y is not None and y.dtype.kind == "U",
    )
    return Dataset(
        X=feature_matrix(frame, features, layout),
        y=y,
        name=request.name,
        ids=id_series(frame, table, ids[0]) if ids else None,
        layout=layout,
        summary=summarise(request.name, layout, len(frame), classes, [*table.notes, *notes, *respelled[:3]]),
        groups=None if groups is None else cells.to_labels(_without_gaps(frame, table, groups)),
    )


def typed_columns(table: Table) -> pd.DataFrame:
    (frame,) = filled_frames(table, (), None)
    _refuse_totals(frame, table)
    columns = {
        name: cells.to_numbers(frame[j], name, table.decimal, table.place).astype(float)
        if _holds_numbers(frame[j])
        else id_series(frame, table, j).to_numpy()
        for j, name in enumerate(table.names)
        if j not in table.blank
    }
    return pd.DataFrame(columns)


def filled_frames(table: Table, verbatim: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
    """The table's frames without their blank rows."""
    found = False
    for frame in table.frames(verbatim, n_rows):
        blank = np.arange(len(frame))
        for j, dtype in enumerate(frame.dtypes):  # a column of numbers usually settles it at once
            if dtype.kind in "iufb" and blank.size:
                blank = blank[pd.isna(frame[j].to_numpy())[blank]]
        for j in reversed(frame.columns) if blank.size else ():
            codes, values = pd.factorize(frame[j].iloc[blank])
            blank = blank[np.array([*(not str(value).strip() for value in values), True])[codes]]
            if not blank.size:
                break
        if blank.size < len(frame):
            found = True
            yield frame.drop(index=frame.index[blank]) if blank.size else frame
    if not found:
        raise InputError("it has no rows of data.")


def feature_matrix(frame: pd.DataFrame, features: Mapping[int, Any], layout: Layout) -> Array | pd.DataFrame:
    if layout.columns is None:
        return np.column_stack(list(features.values()))
    X = frame.reindex(columns=list(features))  # columns that were numbers already are not copied
    for (j, values), dtype in zip(features.items(), X.dtypes, strict=True):
        if isinstance(values, pd.Categorical) or dtype != values.dtype:
            X[j] = values
    X.index, X.columns = pd.RangeIndex(len(X)), list(layout.columns)
    return X


def id_series(frame: pd.DataFrame, table: Table, j: int) -> pd.Series:
    ids = frame[j].reset_index(drop=True)
    if ids.dtype == "category" or pd.api.types.infer_dtype(ids) != "string":
        ids = ids.astype(object).map(cells.text, na_action="ignore")
    ids = ids.fillna("").astype(str).str.strip()
    if (escaped := ids.str.startswith("'")).any():
        ids[escaped] = ids[escaped].map(cells.text)
    return ids.rename("id" if table.names[j] == f"column {j + 1}" else table.names[j])


def _label_column(table: Table, request: Request, free: list[int]) -> tuple[int | None, bool]:
    """The label's column, and whether only its place at the end speaks for it."""
    if request.label is not None:
        return roles.chosen_column(table.names, request.label), False
    among = [j for j in free if j not in table.blank and j not in table.index]
    if not request.labelled or not among:
        return None, False
    label = table.label if table.label in among else roles.named_label(table.names, among)
    return (among[-1], True) if label is None else (label, False)


def _split_columns(
    frame: pd.DataFrame, table: Table, free: list[int], nominal: set[int], maybe_ids: list[int]
) -> tuple[dict[int, Any], list[int]]:
    """The typed features, and the columns that name the rows. Empty columns are in neither."""
    features: dict[int, Any] = {}
    ids = []
    for j in free:
        column, name = frame[j], table.names[j]
        values: Any
        if j in table.index or (j in maybe_ids and roles.is_named_id(name, table.header, column)):
            ids.append(j)
            continue
        if j in nominal or j in table.nominal or not _holds_numbers(column):
            values = cells.to_categories(column)
            names_rows = j not in nominal and roles.is_row_names(values)
        else:
            values = cells.to_numbers(column, name, table.decimal, table.place)
            names_rows = j == 0 and len(free) > 1 and roles.is_row_numbers(values)
        if names_rows:
            ids.append(j)
        elif not _is_empty(values):
            features[j] = values
    return features, ids


def _is_empty(values: Array | pd.Categorical) -> bool:
    return bool(pd.isna(values[0]) and pd.isna(values).all())


def _role(j: int, features: Collection[int], label: int | None, ids: list[int]) -> str:
    return "x" if j in features else "y" if j == label else "i" if j in ids else "-"


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype.kind in "biuf":
        return True
    present = column.dropna()
    sample = [cell for cell in present.iloc[:: max(1, len(present) // ROWS_TO_TYPE)] if not cells.is_gap(cell)]
    return not sample or cells.mostly_numbers(sample)


def _without_gaps(frame: pd.DataFrame, table: Table, j: int) -> pd.Categorical:
    values = cells.to_categories(frame[j])
    if (gaps := values.isna()).any():
        more = f" (and {gaps.sum() - 1:,} more)" if gaps.sum() > 1 else ""
        raise InputError(
            f"{table.place} {frame.index[gaps.argmax()]}{more} has no value in {table.names[j]!r}. "
            "Fill it in, or remove the row if it holds units or notes; --label chooses another label column."
        )
    return values


def _refuse_totals(frame: pd.DataFrame, table: Table) -> None:
    first, last = frame[0], cells.text(frame[0].iloc[-1])
    if last.lower().rstrip(":") in TOTALS and (first == first.iloc[-1]).sum() == 1:
        raise InputError(f"{table.place} {frame.index[-1]} starts with {last!r}. Remove this row of totals.")
