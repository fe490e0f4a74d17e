"""Learn a table's schema: give each column a role and a kind."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.dataset import Choices, Dataset, summarise
from nearwise.data.dates import to_dates
from nearwise.data.frames import feature_frame, id_columns, to_texts
from nearwise.data.kinds import are_phrases, kind_of, sample_of, share_words
from nearwise.data.label_column import (
    check_unlabelled_rows,
    last_column,
    settle_label,
    several_labels_note,
    unlabelled_note,
)
from nearwise.data.mail import is_mail
from nearwise.data.numbers import MOST_SHARE, check_percentages, to_numbers, unit_of
from nearwise.data.photos import Album, to_photos
from nearwise.data.schema import FEATURES, Column, Kind, Schema, with_vectors_gathered
from nearwise.data.spellings import is_named_like, is_one_to_one
from nearwise.data.table import Table
from nearwise.data.values import to_labels, unify
from nearwise.data.vectors import to_vectors
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import listing

_NEARLY_EMPTY = 0.1  # of the rows have something in a column of notes
_NOTES = re.compile(r"(?i)column \d+|unnamed: \d+|(.*[ _.-])?(comment|note|remark)s?")
_SELDOM = 2  # phrases that come at most so often, in the mean, are text; commoner ones are a category as well


def learn(table: Table, choices: Choices, name: str = "The data", labels: pd.Series | None = None) -> Dataset:
    """The table's rows, under the schema that suits them. `labels` are those that come beside the table."""
    return _Learner(table, choices).dataset(name, labels)


class _Learner:
    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self.choices, names = table, choices, table.names
        self.nominal = {roles.chosen_column(names, name) for name in choices.nominal}
        self.text = {*(roles.chosen_column(names, name) for name in choices.text), *table.text} - self.nominal
        self.ignored = [*(roles.chosen_column(names, name) for name in choices.ignore), *table.unused]
        self.groups = None if choices.groups is None else roles.chosen_column(names, choices.groups)
        self.typed: dict[int, Array | pd.Categorical] = {}
        self.album = Album(table.folder)
        self.notes: list[str] = []
        self.respelled: list[str] = []
        self.aside: dict[str, list[int]] = defaultdict(list)  # the columns that are no features, by the reason
        self._read_with_label([j for j in range(len(names)) if j not in self.ignored and j != self.groups])

    def dataset(self, name: str, labels: pd.Series | None) -> Dataset:
        table, names = self.table, self.table.names
        classes = None if self.label is None else self._classes(self.label)
        columns = self._columns()
        if self.label is not None:
            labels = pd.Series(classes, name=names[self.label])
        if labels is not None and len(labels) == len(self.frame):
            columns |= {j: Column(names[j], "unused") for j in self._second_spellings(columns, labels)}
        places = [j for j, column in columns.items() if column.kind in FEATURES]
        ids = [j for j, column in columns.items() if column.kind == "id"]
        schema = Schema(
            n_features=sum(columns[j].width for j in places),
            columns=with_vectors_gathered(c for j, c in columns.items() if j not in table.blank or j in places),
            named=table.header,
            label=None if self.label is None else names[self.label],
            transposed=table.transposed,
        )
        aside = {"ids": ids, "groups": [] if self.groups is None else [self.groups], "ignored": self.ignored}
        notes = [
            f"set aside as {why}: {listing(names[j] for j in found)}"
            for why, found in (aside | self.aside).items()
            if found
        ]
        notes += [*self.notes, *self.respelled[:3], *_readings(schema)]
        groups = None if self.groups is None else to_labels(self._groups(self.groups))
        n_classes = 0 if classes is None else len(classes.categories)
        return Dataset(
            X=feature_frame(self.frame, places, {j: self.typed[j] for j in places if j in self.typed}, schema),
            y=None if classes is None else to_labels(classes),
            name=name,
            schema=schema,
            summary=summarise(name, schema, len(self.frame), n_classes, [*table.notes, *notes]),
            id_columns=id_columns(self.frame, table, ids, [j for j in places if columns[j].kind == "photo"]),
            groups=groups,
            notes=notes,
        )

    def _read_with_label(self, free: list[int]) -> None:
        table = self.table
        if self.choices.label is not None:
            return self._read(free, roles.chosen_column(table.names, self.choices.label))
        among = [j for j in free if j not in table.blank and j not in table.index and j not in self.text]
        if not self.choices.labelled or not among:
            return self._read(free, None)
        named = table.label if table.label in among else roles.named_label(table.names, among)
        named = roles.named_label(table.names, list(table.index)) if named is None else named
        if named is not None:
            return self._read(free, named)
        last = last_column(table, among)
        self._read(free, last)
        label, self.notes = settle_label(table, self.frame, last, among)
        return None if label == last else self._read(free, label)

    def _read(self, free: list[int], label: int | None) -> None:
        """The label, ids and texts are read as they were typed, so their places must be known first."""
        table = self.table
        self.label, self.free = label, [j for j in free if j != label]
        self.maybe_ids = set(roles.named_like_ids(table.names, table.header, self.free)) - self.nominal - self.text
        verbatim = {label, self.groups, *self.nominal, *self.text, *self.maybe_ids, *table.index}
        (self.frame,) = table.frames({j for j in verbatim if j is not None}, None)

    def _classes(self, label: int) -> pd.Categorical:
        """The rows that have no label leave the frame."""
        classes = self._categories(label)
        if (missing := classes.isna()).any():
            check_unlabelled_rows(self.table, self.frame, label, missing)
            self.notes.append(unlabelled_note(self.frame.index[missing], self.table.place))
            self.frame, classes = self.frame[~missing], classes[~missing]
        self.notes += several_labels_note(classes.categories.tolist())
        last = classes[-1]
        if self.table.open_end and label == len(self.table.names) - 1 and len(classes) > roles.FEW_ROWS:
            sizes = classes.value_counts()
            if list(sizes.index[sizes == 1]) == [last] and sum(name.startswith(last) for name in sizes.index) > 1:
                raise InputError(
                    f"line {self.frame.index[-1]} ends in {last!r}, which only begins another label. "
                    "The file seems cut off; if it is whole, end that line."
                )
        return classes

    def _second_spellings(self, columns: dict[int, Column], labels: pd.Series) -> list[int]:
        """They are left out, unless nothing else would be left."""
        codes, label = pd.factorize(labels, use_na_sentinel=False)[0], str(labels.name or "")
        features = {j: column for j, column in columns.items() if column.kind in FEATURES}
        beside_text = any(column.kind in ("text", "photo") for column in features.values())
        found = [
            j
            for j, column in features.items()
            if column.kind in ("number", "category", "text") and j not in self.nominal | self.text
            if (beside_text or is_named_like(column.name, label))
            and is_one_to_one(pd.Series(self.typed.get(j, self.frame[j])), codes)
        ]
        self.aside["the label in other words"] = found if len(found) < len(features) else []
        return self.aside["the label in other words"]

    def _groups(self, j: int) -> pd.Categorical:
        values = self._categories(j)
        if (gaps := values.isna()).any():
            more = f" (and {gaps.sum() - 1:,} more)" if gaps.sum() > 1 else ""
            raise InputError(
                f"{self.table.place} {self.frame.index[gaps.argmax()]}{more} has no value in {self.table.names[j]!r}. "
                "Give each such row a group of its own."
            )
        return values

    def _categories(self, j: int) -> pd.Categorical:
        values = cells.to_categories(self.frame[j])
        as_typed = j in self.nominal or (self.table.exact and j in self.table.nominal)
        return values if as_typed else unify(values, self.table.names[j], self.respelled)

    def _columns(self) -> dict[int, Column]:
        names = self.table.names
        fixed: dict[int | None, Kind] = {self.groups: "group", self.label: "label"}
        columns = {j: Column(name, fixed.get(j, "unused")) for j, name in enumerate(names)}
        columns |= {j: self._column(j) for j in self.free}
        features = [j for j, column in columns.items() if column.kind in FEATURES]
        if not features:
            # What only looked like an id is all that there is to learn from.
            self.choices = replace(self.choices, keep_all=True)
            looked_like = [j for j in self.free if columns[j].kind == "id" and j not in self.table.index]
            if not (features := [j for j in looked_like if not roles.surely_id(names[j], self.table.header)][-1:]):
                raise InputError(f"no column is left as a feature among {listing(names)}. Check the separator.")
            kind = kind_of(self.frame[features[0]])
            columns[features[0]] = self._typed(features[0], "text" if kind == "category" else kind)
        only = columns[features[0]]
        if len(features) == 1 and only.kind == "category" and features[0] not in self.nominal:
            # Alone, phrases are texts: as categories they could say nothing of a new one.
            columns[features[0]] = self._typed(features[0], "text") if are_phrases(only.values) else only
        return columns

    def _column(self, j: int) -> Column:
        table, column, name = self.table, self.frame[j], self.table.names[j]
        if j in table.index:
            return Column(name, "id")
        if j in self.nominal or j in self.text:
            return self._typed(j, "category" if j in self.nominal else "text")
        kind = kind_of(column)
        if kind in ("number", "vector") and (j in table.nominal or roles.is_code(name)):
            kind = "category"
        if self.choices.keep_all:
            return self._typed(j, kind)
        if kind == "photo":
            return self._typed(j, kind) if self._has_files(column) else Column(name, "id")
        named_id = j in self.maybe_ids and kind != "vector"
        named_id = named_id and (kind in ("number", "category") or roles.surely_id(name, table.header))
        if named_id and roles.is_named_id(name, table.header, column):
            return Column(name, "id")
        return self._unless_useless(j, self._typed(j, kind))

    def _has_files(self, column: pd.Series) -> bool:
        """Names of files that are not at hand only name the rows, as beside the vectors that were made of them."""
        return any(self.album.find(cell) is not None for cell in sample_of(column)[: roles.FEW_ROWS])

    def _unless_useless(self, j: int, column: Column) -> Column:
        values = self.typed.get(j, self.frame[j].to_numpy())
        if column.kind == "number":
            if np.isnan(values[0]) and np.isnan(values).all():
                return self._set_aside(j, "empty")
            return Column(column.name, "id") if roles.is_counter(column.name, np.asarray(values)) else column
        if column.kind in ("category", "text") and len(self.free) > 1 and _are_notes(column.name, values):
            return self._set_aside(j, "nearly empty")
        if column.kind != "category" or not isinstance(values, pd.Categorical):
            return column
        if not share_words(column.values) or (self.table.exact and j in self.table.nominal):
            return Column(column.name, "id") if roles.is_row_names(values) else column
        seldom = values.notna().sum() <= _SELDOM * len(values.categories)
        return self._typed(j, "text") if seldom else replace(column, wordy=True)

    def _set_aside(self, j: int, why: str) -> Column:
        if j not in self.table.blank or why != "empty":
            self.aside[why].append(j)
        return Column(self.table.names[j], "unused")

    def _typed(self, j: int, kind: Kind) -> Column:
        table, column, name = self.table, self.frame[j], self.table.names[j]
        match kind:
            case "vector":
                self.typed[j] = vectors = to_vectors(column, name, table.place)
                return Column(name, kind, width=vectors.shape[1])
            case "date":
                self.typed[j], day_first = to_dates(column, name, table.place)
                return Column(name, kind, day_first=day_first)
            case "photo":
                self.typed[j] = to_photos(column, name, table.place, self.album)
                return Column(name, kind)
            case "text":
                self.typed[j] = texts = to_texts(column)
                return Column(name, kind, mail=is_mail(texts))
            case "category":
                self.typed[j] = values = self._categories(j)
                gap = [""] if values.isna().any() else []
                return Column(name, kind, (*gap, *values.categories))
        unit = "" if column.dtype.kind in "biuf" else unit_of(sample_of(column))
        numbers = to_numbers(column, name, table.decimal, table.place, unit)
        if numbers.dtype != column.dtype:
            self.typed[j] = numbers
        if unit == "%":
            check_percentages(column, numbers, name)
        return Column(name, "number", unit=unit, share=unit == "%" and not (np.abs(numbers) > MOST_SHARE).any())


def _are_notes(name: str, values: Array | pd.Categorical) -> bool:
    """A rare mark, such as an "x" under "urgent", is no note: it has a name of its own, and it repeats."""
    filled = pd.Series(values).dropna()
    filled = filled[filled != ""]
    if len(filled) > _NEARLY_EMPTY * len(values):
        return False
    return _NOTES.fullmatch(name) is not None or 2 * filled.nunique() > len(filled)


def _readings(schema: Schema) -> list[str]:
    found = {
        "read as text too": [column.name for column in schema.features if column.wordy],
        "read without quoted replies and signatures too": [column.name for column in schema.features if column.mail],
    }
    return [f"{how}: {listing(names)}" for how, names in found.items() if names]
