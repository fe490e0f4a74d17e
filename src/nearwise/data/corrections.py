"""New labels for rows that a model has already: a table of ids and labels, or the audit's findings once edited."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.frames import id_series
from nearwise.data.groups import only_places
from nearwise.data.rows import Rows
from nearwise.data.schema import Schema
from nearwise.data.table import Table
from nearwise.errors import InputError
from nearwise.types import Array, Data
from nearwise.words import listing

# Two kinds of finding whose lines are about no training row
SAME_CLASS, LABEL_NEXT = "same class", "label next"
_FINDINGS = ("finding", "row", "label")


@dataclass(frozen=True)
class Corrections:
    """`lines` holds text, and has a `label`. Findings have their `row`; otherwise `id_column` names the rows."""

    lines: pd.DataFrame
    id_column: str | None = None

    def of_known_rows(self, rows: Rows, numbers: Array) -> tuple[Array, Array]:
        """The places of the rows that are meant, and their labels."""
        if self.id_column is not None:
            return self._by_id(rows.id_columns[self.id_column])
        lines = self.lines[~self.lines["finding"].isin([SAME_CLASS, LABEL_NEXT])]
        return _found_rows(lines, rows, numbers), lines["label"].to_numpy()

    def of_new_rows(self, schema: Schema) -> tuple[Rows, Array] | None:
        """The unlabelled rows that the audit asked about and a person has labelled, if there are any."""
        if self.id_column is not None or not len(lines := self.lines[self.lines["finding"] == LABEL_NEXT]):
            return None
        if schema.feature_kinds != ["text"] or "text" not in lines:
            raise InputError(
                f"The findings lack the features of the rows that say {LABEL_NEXT!r}. "
                "Give those rows their labels in the unlabelled file, and update with that."
            )
        return Rows.of_texts(schema, lines["text"].tolist()), lines["label"].to_numpy()

    def _by_id(self, ids: Array) -> tuple[Array, Array]:
        """An id that several rows share, such as a patient's, relabels them all."""
        lines = self.lines.drop_duplicates()
        if len(twice := lines["id"][lines["id"].duplicated()]):
            raise InputError(f"The id {listing(twice.unique())} has more than one label. Choose one.")
        if len(unknown := lines["id"][~lines["id"].isin(ids[ids != ""])]):
            raise InputError(
                f"The model has no row with the {self.id_column} {listing(unknown)}. A new row needs its features."
            )
        line = only_places(lines["id"].to_numpy(), ids)
        places = np.flatnonzero(line >= 0)
        return places, lines["label"].to_numpy()[line[places]]


def _found_rows(lines: pd.DataFrame, rows: Rows, numbers: Array) -> Array:
    """Findings name a row by its number. Where they also have its id or its text, that has the last word."""
    places = only_places(numbers.astype(str).astype(object), lines["row"].to_numpy())
    known = rows.described()
    if (key := next((name for name in known if name in lines), None)) is not None:
        wanted = lines[key].to_numpy()
        places = np.where((places >= 0) & (known[key][places] == wanted), places, only_places(known[key], wanted))
    if (places < 0).any():
        raise InputError(
            f"The model lacks the findings' rows {listing(lines['row'][places < 0])}. Are they findings of other data?"
        )
    return places


def corrections_in(
    table: Table, schema: Schema, id_columns: Collection[str], label: str | None = None, y: Data | None = None
) -> Corrections | None:
    """None if the table is neither findings nor bare ids, and so must hold whole rows."""
    names = table.names
    if not table.header:
        return None
    if all(name in names for name in _FINDINGS) and not set(_FINDINGS[:2]) & set(schema.feature_names):
        wanted = {name: names.index(name) for name in (*_FINDINGS, "id", "text") if name in names}
        return Corrections(_labelled_lines(table, wanted, y))
    ids = {name: place for name in id_columns if (place := roles.find_column(names, name)) is not None}
    has_features = any(roles.find_column(names, column.name) is not None for column in schema.features)
    if not ids or has_features or len(names) > max(schema.n_features, len(ids) + 1):
        return None
    id_column = next(iter(ids))
    wanted = {"id": ids[id_column]}
    if y is None:
        wanted["label"] = _label_column(names, label, schema, [j for j in range(len(names)) if j not in ids.values()])
    return Corrections(_labelled_lines(table, wanted, y), id_column)


def _label_column(names: list[str], label: str | None, schema: Schema, among: list[int]) -> int:
    if label is not None:
        return roles.chosen_column(names, label)
    found = roles.find_column(names, schema.label or "")
    found = roles.named_label(names, among) if found is None else found
    if found is None and len(among) != 1:
        raise InputError(f"It has ids, but none of {listing(names)} is clearly the label. Name that with --label.")
    return among[0] if found is None else found


def _labelled_lines(table: Table, places: dict[str, int], y: Data | None) -> pd.DataFrame:
    """A line whose label is empty says nothing."""
    (frame,) = table.frames(set(places.values()), None)
    lines = pd.DataFrame({name: id_series(frame, table, place) for name, place in places.items()})
    if y is not None:
        if len(labels := np.ravel(np.asarray(y, object))) != len(lines):
            raise InputError(f"There are {len(lines):,} rows, but {len(labels):,} labels.")
        lines["label"] = pd.Series(labels).map(cells.text, na_action="ignore").fillna("")
    return lines[~lines["label"].isin(cells.TEXT_GAPS)]
