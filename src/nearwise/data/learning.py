"""Learn a table's schema: give each column a role and a kind."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.dataset import Choices, Dataset, summarise
from nearwise.data.dates import to_dates
from nearwise.data.frames import feature_frame, id_series, to_texts
from nearwise.data.kinds import kind_of
from nearwise.data.schema import FEATURES, Column, Kind, Schema, with_vectors_gathered
from nearwise.data.table import Table
from nearwise.data.values import to_labels, unify
from nearwise.data.vectors import to_vectors
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import listing


def learn(table: Table, choices: Choices, name: str = "The data") -> Dataset:
    """The table's rows, under the schema that suits them."""
    return _Learner(table, choices).dataset(name)


class _Learner:
    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self.choices, names = table, choices, table.names
        self.nominal = {roles.chosen_column(names, name) for name in choices.nominal}
        self.ignored = [*(roles.chosen_column(names, name) for name in choices.ignore), *table.unused]
        self.groups = None if choices.groups is None else roles.chosen_column(names, choices.groups)
        free = [j for j in range(len(names)) if j not in self.ignored and j != self.groups]
        self.label, self.label_guessed = self._label_column(free)
        self.free = [j for j in free if j != self.label]
        self.maybe_ids = set(roles.named_like_ids(names, table.header, self.free)) - self.nominal
        verbatim = {j for j in (self.label, self.groups, *self.nominal, *self.maybe_ids, *table.index) if j is not None}
        (self.frame,) = table.frames(verbatim, None)
        self.typed: dict[int, Array | pd.Categorical] = {}
        self.respelled: list[str] = []

    def dataset(self, name: str) -> Dataset:
        table, names = self.table, self.table.names
        classes = None if self.label is None else self._classes(self.label)
        columns = self._columns()
        places = [j for j, column in columns.items() if column.kind in FEATURES]
        ids = [j for j, column in columns.items() if column.kind == "id"]
        schema = Schema(
            n_features=sum(columns[j].width for j in places),
            columns=with_vectors_gathered(c for j, c in columns.items() if j not in table.blank or j in places),
            named=table.header,
            label=None if self.label is None else names[self.label],
            transposed=table.transposed,
        )
        aside = {
            "ids": ids,
            "groups": [] if self.groups is None else [self.groups],
            "ignored": self.ignored,
            "empty": [j for j in self.free if columns[j].kind == "unused" and j not in table.blank],
        }
        notes = [f"set aside as {why}: {listing(names[j] for j in found)}" for why, found in aside.items() if found]
        groups = None if self.groups is None else to_labels(self._without_gaps(self.groups))
        n_classes = 0 if classes is None else len(classes.categories)
        return Dataset(
            X=feature_frame(self.frame, places, {j: self.typed[j] for j in places if j in self.typed}, schema),
            y=None if classes is None else to_labels(classes),
            name=name,
            schema=schema,
            summary=summarise(name, schema, len(self.frame), n_classes, [*table.notes, *notes, *self.respelled[:3]]),
            id_columns=[id_series(self.frame, table, j) for j in ids],
            groups=groups,
        )

    def _label_column(self, free: list[int]) -> tuple[int | None, bool]:
        """The label's column, and whether only its place at the end speaks for it."""
        table = self.table
        if self.choices.label is not None:
            return roles.chosen_column(table.names, self.choices.label), False
        among = [j for j in free if j not in table.blank and j not in table.index]
        if not self.choices.labelled or not among:
            return None, False
        label = table.label if table.label in among else roles.named_label(table.names, among)
        return (among[-1], True) if label is None else (label, False)

    def _classes(self, label: int) -> pd.Categorical:
        classes = self._without_gaps(label)
        if self.label_guessed:
            roles.check_last_is_label(self.frame, self.table.names, label, classes)
        last = classes[-1]
        if self.table.open_end and label == len(self.table.names) - 1 and len(classes) > roles.FEW_ROWS:
            sizes = classes.value_counts()
            if list(sizes.index[sizes == 1]) == [last] and sum(name.startswith(last) for name in sizes.index) > 1:
                raise InputError(
                    f"line {self.frame.index[-1]} ends in {last!r}, which only begins another label. "
                    "The file seems cut off; if it is whole, end that line."
                )
        return classes

    def _without_gaps(self, j: int) -> pd.Categorical:
        values = self._categories(j)
        if (gaps := values.isna()).any():
            more = f" (and {gaps.sum() - 1:,} more)" if gaps.sum() > 1 else ""
            raise InputError(
                f"{self.table.place} {self.frame.index[gaps.argmax()]}{more} has no value in {self.table.names[j]!r}. "
                "Fill it in, or remove the row if it holds units or notes; --label chooses another label column."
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
        if not any(column.kind in FEATURES for column in columns.values()):
            # What only looked like an id is all that there is to learn from.
            self.choices = replace(self.choices, keep_all=True)
            looked_like = [j for j in self.free if columns[j].kind == "id" and j not in self.table.index]
            if not (last := [j for j in looked_like if not roles.surely_id(names[j], self.table.header)][-1:]):
                raise InputError(f"no column is left as a feature among {listing(names)}. Check the separator.")
            columns[last[0]] = self._column(last[0], "text" if kind_of(self.frame[last[0]]) == "category" else None)
        return columns

    def _column(self, j: int, kind: Kind | None = None) -> Column:
        table, column, name = self.table, self.frame[j], self.table.names[j]
        if j in table.index:
            return Column(name, "id")
        kind = kind or ("category" if j in self.nominal else kind_of(column))
        if j in table.nominal and kind in ("number", "vector"):
            kind = "category"
        may_be_id = not self.choices.keep_all and j not in self.nominal
        named_id = may_be_id and j in self.maybe_ids and kind != "vector"
        named_id = named_id and (kind in ("number", "category") or roles.surely_id(name, table.header))
        if named_id and roles.is_named_id(name, table.header, column):
            return Column(name, "id")
        match kind:
            case "vector":
                self.typed[j] = vectors = to_vectors(column, name, table.place)
                return Column(name, kind, width=vectors.shape[1])
            case "date":
                self.typed[j], day_first = to_dates(column, name, table.place)
                return Column(name, kind, day_first=day_first)
            case "text":
                self.typed[j] = to_texts(column)
                return Column(name, kind)
            case "category":
                self.typed[j] = values = self._categories(j)
                if may_be_id and roles.is_row_names(values):
                    return Column(name, "id")
                gap = [""] if values.isna().any() else []
                return Column(name, kind, (*gap, *values.categories))
        numbers = cells.to_numbers(column, name, table.decimal, table.place)
        if numbers.dtype != column.dtype:
            self.typed[j] = numbers
        if may_be_id and np.isnan(numbers[0]) and np.isnan(numbers).all():
            return Column(name, "unused")
        return Column(name, "id" if may_be_id and roles.is_counter(numbers) else "number")
