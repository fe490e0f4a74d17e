"""New labels for rows that a model has already: a table of ids and labels, or the audit's findings once edited."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
import pandas as pd

from nearwise.arrays import row_digests
from nearwise.data import cells, roles
from nearwise.data.frames import id_series
from nearwise.data.groups import only_places
from nearwise.data.images import shrunk
from nearwise.data.rows import Rows
from nearwise.data.schema import Schema
from nearwise.data.table import Table
from nearwise.errors import InputError
from nearwise.types import Array, Data
from nearwise.words import listing

# Two kinds of finding whose lines are about no training row
SAME_CLASS, LABEL_NEXT = "same class", "label next"
_FINDINGS = ("finding", "row", "label")
_ROW_DIGITS, _LABEL_DIGITS = 12, 6  # of a key, in hexadecimal; enough that none is alike by chance


@dataclass(frozen=True)
class Corrections:
    """`lines` holds text, and has a `label`. Findings have their `row`; otherwise `id_column` names the rows."""

    lines: pd.DataFrame
    id_column: str | None = None
    label_column: str = "label"  # in the file

    def of_known_rows(self, rows: Rows, numbers: Array, labels: Array) -> tuple[Array, Array]:
        """The places of the rows that are meant, and their labels."""
        if self.id_column is not None:
            return self._by_id(rows.id_columns[self.id_column])
        lines = self.lines[~self.lines["finding"].isin([SAME_CLASS, LABEL_NEXT])]
        if "key" in lines:
            lines = lines[
                lines["key"].str[-_LABEL_DIGITS:] != [_digest(label, _LABEL_DIGITS) for label in lines["label"]]
            ]
            return _rows_by_key(lines, rows, numbers, labels), lines["label"].to_numpy()
        return _found_rows(lines, rows, numbers), lines["label"].to_numpy()

    def of_new_rows(self, known: Rows) -> tuple[Rows, Array] | None:
        """The unlabelled rows that the audit asked about and a person has labelled, if there are any."""
        if self.id_column is not None or not len(lines := self.lines[self.lines["finding"] == LABEL_NEXT]):
            return None
        if known.schema.feature_kinds != ["text"] or "text" not in lines:
            raise InputError(
                f"The findings lack the features of the rows that say {LABEL_NEXT!r}. "
                "Give those rows their labels in the unlabelled file, and update with that."
            )
        ids = {name: lines["id"].to_numpy() for name in list(known.id_columns)[:1] if "id" in lines}
        return replace(Rows.of_texts(known.schema, lines["text"].tolist()), id_columns=ids), lines["label"].to_numpy()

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


def row_keys(rows: Rows, labels: Array) -> Array:
    """For each row, a digest of its features and of its label.

    By it a finding meets its row, in whatever order a model got its rows, and an edited line is told from the others.
    """
    numbers = shrunk(rows.numbers) if rows.schema.images else rows.numbers
    # Rounding to float32 makes the key the same whichever format the file had.
    parts = [row_digests(numbers.astype(np.float32)), *rows.texts.T]
    parts += [rows.id_columns[each.name] for each in rows.schema.of_kind("photo") if each.name in rows.id_columns]
    for column, codes in zip(rows.schema.of_kind("category"), rows.categories.T, strict=True):
        parts.append(np.array(column.values, object)[codes])
    features = (_digest(repr([str(cell) for cell in row]), _ROW_DIGITS) for row in zip(*parts, strict=True))
    # The letter keeps a spreadsheet from reading the key as a number.
    return np.array(
        [f"k{own}{_digest(label, _LABEL_DIGITS)}" for own, label in zip(features, labels, strict=True)], object
    )


def _digest(value: object, digits: int) -> str:
    return blake2b(cells.text(value).encode(errors="replace"), digest_size=digits // 2).hexdigest()


def _rows_by_key(lines: pd.DataFrame, rows: Rows, numbers: Array, labels: Array) -> Array:
    """Of rows with the same features, one with the old label comes first, and then that of the line's number."""
    known = pd.DataFrame({"known": row_keys(rows, labels), "number": numbers.astype(str), "place": range(len(rows))})
    known["features"] = known["known"].str[:-_LABEL_DIGITS]
    pairs = lines.assign(features=lines["key"].str[:-_LABEL_DIGITS], line=range(len(lines))).merge(known, on="features")
    pairs["rank"] = 2 * (pairs["known"] != pairs["key"]) + (pairs["number"] != pairs["row"])
    places = pairs.sort_values("rank", kind="stable").groupby("line")["place"].first()
    return _all_found(places.reindex(range(len(lines)), fill_value=-1).to_numpy(), lines)


def _found_rows(lines: pd.DataFrame, rows: Rows, numbers: Array) -> Array:
    """Findings without keys name a row by its number. If they also have its id or its text, that decides."""
    places = only_places(numbers.astype(str).astype(object), lines["row"].to_numpy())
    known = rows.described()
    if (key := next((name for name in known if name in lines), None)) is not None:
        wanted = lines[key].to_numpy()
        places = np.where((places >= 0) & (known[key][places] == wanted), places, only_places(known[key], wanted))
    return _all_found(places, lines)


def _all_found(places: Array, lines: pd.DataFrame) -> Array:
    if (places < 0).any():
        raise InputError(
            f"The model lacks the findings' rows {listing(lines['row'][places < 0])}. Are they findings of other data?"
        )
    return places


def corrections_in(
    table: Table,
    schema: Schema,
    id_columns: Mapping[str, Collection[str]],
    label: str | None = None,
    y: Data | None = None,
) -> Corrections | None:
    """None if the table is neither findings nor bare ids, and so must hold whole rows."""
    names = table.names
    if not table.header:
        return None
    if all(name in names for name in _FINDINGS) and not set(_FINDINGS[:2]) & set(schema.feature_names):
        wanted = {name: names.index(name) for name in (*_FINDINGS, "id", "text", "key") if name in names}
        return Corrections(_labelled_lines(table, wanted, y))
    ids = {name: place for name in id_columns if (place := roles.find_column(names, name)) is not None}
    has_features = any(roles.find_column(names, column.name) is not None for column in schema.features)
    if not ids or has_features or len(names) > max(schema.n_features, len(ids) + 1):
        return None
    id_column = max(ids, key=lambda name: len(set(id_columns[name])))  # a sample's id rather than its patient's
    wanted = {"id": ids[id_column]}
    if y is None:
        wanted["label"] = _label_column(names, label, schema, [j for j in range(len(names)) if j not in ids.values()])
    return Corrections(_labelled_lines(table, wanted, y), id_column, names[wanted["label"]] if y is None else "y")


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
