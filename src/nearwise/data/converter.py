"""Apply a schema to later rows, so that they are typed as the training rows were."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.data.dataset import Choices, Dataset, summarise
from nearwise.data.dates import to_dates, to_seconds
from nearwise.data.frames import feature_frame, id_columns, to_texts
from nearwise.data.kinds import kind_of
from nearwise.data.matching import match_columns
from nearwise.data.numbers import check_percentages, to_numbers
from nearwise.data.photos import Album, to_photos
from nearwise.data.schema import Column, Schema
from nearwise.data.table import Table
from nearwise.data.values import UNSEEN, Vocabulary
from nearwise.data.vectors import to_vectors
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import listing

_HEAD_ROWS = 50  # enough to find a column of photos


class Converter:
    """Types one table, chunk by chunk. What a chunk shows, such as that days stand first, holds for the next."""

    def __init__(self, table: Table, schema: Schema, choices: Choices) -> None:
        self.table, self.album = table, Album(table.folder)
        self.schema = schema = _sheet_of_photos(table, schema) if schema.images else schema
        self.match = match_columns(table, schema, choices)
        self.day_first = {j: column.day_first for j, column in self.match.features.items()}
        self.n_rows, self.labels = 0, set[str]()
        self.filled: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()

    def datasets(self, name: str, n_rows: int | None = None) -> Iterator[Dataset]:
        """`y` holds the labels as they were typed, and None for a row that has none. A summary covers all so far."""
        table, match = self.table, self.match
        wordy = [j for j, column in match.features.items() if column.kind in ("category", "text", "photo")]
        for frame in table.frames(
            {j for j in (match.label, match.groups, *match.ids, *wordy) if j is not None}, n_rows
        ):
            X = self.features(frame)
            labels = pd.Categorical([]) if match.label is None else cells.to_categories(frame[match.label])
            self.n_rows += len(frame)
            self.labels.update(labels.categories)
            shown = replace(self.schema, label=None if match.label is None else table.names[match.label])
            yield Dataset(
                X=X,
                y=np.array([*labels.categories, None], object)[labels.codes] if len(labels.categories) else None,
                name=name,
                schema=self.schema,
                summary=summarise(name, shown, self.n_rows, len(self.labels), self.notes),
                id_columns=self._ids(frame),
                groups=None if match.groups is None else to_texts(frame[match.groups]),
            )

    def in_memory(self) -> Dataset:
        """For a table that is only features, and that is needed whole."""
        (frame,) = self.table.frames((), None)
        width = len(self.match.features)
        if not self.match.by_name and not self.table.header and self.match.label is not None:
            raise InputError(f"it has {frame.shape[1]:,} columns, and the model needs {width:,} features.")
        groups = None if self.match.groups is None else to_texts(frame[self.match.groups])
        return Dataset(self.features(frame), None, "X", self.schema, "", self._ids(frame), groups)

    def _ids(self, frame: pd.DataFrame) -> list[pd.Series]:
        photos = [j for j, column in self.match.features.items() if column.kind == "photo"]
        return id_columns(frame, self.table, self.match.ids, photos)

    @property
    def notes(self) -> list[str]:
        table, match = self.table, self.match
        notes = [*table.notes, f"columns matched by {'name' if match.by_name else 'position'}"]
        used = {*match.features, match.label, match.groups, *match.ids, *table.blank}
        if unused := [name for j, name in enumerate(table.names) if j not in used]:
            notes.append(f"not used: {listing(unused)}")
        if dated := [table.names[j] for j, day_first in self.day_first.items() if day_first is not None]:
            first = "day" if any(self.day_first.values()) else "month"
            notes.append(f"{first} first in {listing(dated)}")
        if strange := [name for name, count in self.unseen.items() if 2 * count > self.filled[name]]:
            notes.append(f"most values of {listing(strange)} were never seen in training")
        return notes

    def features(self, frame: pd.DataFrame) -> Array | pd.DataFrame:
        features, dtypes = self.match.features, frame.dtypes.tolist()
        ready = {j for j, dtype in enumerate(dtypes) if isinstance(dtype, np.dtype) and dtype.kind in "fiu"}
        typed = {
            j: self._typed(frame[j], j, column)
            for j, column in features.items()
            if column.kind != "number" or j not in ready or column.share
        }
        schema = self.schema if self.schema.columns else replace(self.schema, columns=tuple(features.values()))
        return feature_frame(frame, list(features), typed, schema)

    def _typed(self, raw: pd.Series, j: int, column: Column) -> Array | pd.Categorical:
        name, place = self.table.names[j], self.table.place
        match column.kind:
            case "vector":
                return to_vectors(raw, name, place, column.width)
            case "date":
                dates, self.day_first[j] = to_dates(raw, name, place, self.day_first[j])
                return dates
            case "photo":
                return to_photos(raw, name, place, self.album)
            case "text":
                return to_texts(raw)
            case "category":
                return self._categories(raw, name, column)
        if raw.dtype.kind in "mM":
            return to_seconds(raw)
        numbers = to_numbers(raw, name, self.table.decimal, place, column.unit)
        if column.share:
            check_percentages(raw, numbers, name)
        return numbers

    def _categories(self, raw: pd.Series, name: str, column: Column) -> pd.Categorical:
        """In the training rows' spelling. An unseen value keeps its own."""
        own = to_texts(raw)
        codes = Vocabulary(column.values).codes(pd.Series(own))
        self.filled[name] += int(np.sum(own != ""))
        self.unseen[name] += int(np.sum((own != "") & (codes == UNSEEN)))
        spelt = np.where(codes == UNSEEN, own, np.array([*column.values, ""], object)[codes])
        spelt[spelt == ""] = None
        return pd.Categorical(spelt)


def _sheet_of_photos(table: Table, schema: Schema) -> Schema:
    """For a model of images: the schema of a table that lists some, whatever its column is called."""
    head = next(table.frames((), _HEAD_ROWS))
    found = [j for j in head if kind_of(head[j]) == "photo"]
    if len(found) != 1:
        raise InputError("the model reads images, and this is a table that has no single column of their paths.")
    columns = [Column(name, "photo" if j in found else "unused") for j, name in enumerate(table.names)]
    if not table.header and len(columns) == 2:
        columns[1 - found[0]] = Column("label", "label")
    return Schema(1, tuple(columns), named=table.header, label=schema.label)
