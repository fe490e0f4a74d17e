"""What a model remembers of its training rows, so that it reads all later ones alike."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "vector", "date", "category", "text", "photo", "id", "label", "group", "unused"]
NUMERIC = ("number", "vector", "date")
ENCODED = ("text", "photo")  # only encoders read these
FEATURES = (*NUMERIC, "category", *ENCODED)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: tuple[str, ...] = ()  # of a category, with "" if it has gaps
    width: int = 1  # of a vector
    day_first: bool | None = None  # of dates such as 3/4/2024; None if they were not written so
    unit: str = ""  # of numbers such as "12 kg" or "45%"
    share: bool = False  # of percentages that stay below 200, so that a later 45 is surely a slip for 45%
    wordy: bool = False  # a category whose values are phrases, and so are read as text too
    mail: bool = False  # a text that has quoted replies or signatures

    @property
    def parts(self) -> list[str]:
        """Its names among the features, where a vector has a column for each place."""
        return [f"{self.name}[{place}]" for place in range(self.width)] if self.kind == "vector" else [self.name]


@dataclass(frozen=True)
class Schema:
    """Each column's kind and values. A plain matrix or a stack of images has no `columns`."""

    n_features: int
    columns: tuple[Column, ...] = ()
    named: bool = False  # if not, the columns' names are our own, and only their places count
    images: bool = False
    colour: bool = False
    faces: bool = False  # each image is a face that was found in a photo
    cells: bool = False  # the columns are genes, and the values their counts
    label: str | None = None
    index_base: int | None = None  # of svmlight features
    transposed: bool = False

    @cached_property
    def features(self) -> list[Column]:
        return self.of_kind(*FEATURES)

    @cached_property
    def feature_names(self) -> list[str]:
        return [part for column in self.features for part in column.parts]

    @cached_property
    def feature_kinds(self) -> list[Kind]:
        return [column.kind for column in self.features for _ in range(column.width)]

    @cached_property
    def is_numeric(self) -> bool:
        return all(column.kind in NUMERIC for column in self.features)

    @cached_property
    def is_text(self) -> bool:
        """Whether every feature is free text."""
        return bool(self.features) and all(column.kind == "text" for column in self.features)

    @cached_property
    def is_photos(self) -> bool:
        """Whether a column of photos is the only feature. Such a table becomes a stack of images."""
        return self.feature_kinds == ["photo"]

    @cached_property
    def n_encoded(self) -> int:
        return len(self.of_kind(*ENCODED))

    @cached_property
    def date_places(self) -> dict[str, int]:
        """Where each date column stands among the numbers."""
        numeric = self.of_kind(*NUMERIC)
        starts = accumulate((column.width for column in numeric), initial=0)
        return {column.name: start for column, start in zip(numeric, starts, strict=False) if column.kind == "date"}

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]


def with_vectors_gathered(columns: Iterable[Column]) -> tuple[Column, ...]:
    """The number columns e[0], e[1], ... are the vector e, however they were stored."""

    def stem(column: Column) -> str | None:
        found = re.fullmatch(r"(.+)\[\d+\]", column.name) if column.kind == "number" else None
        return found[1] if found else None

    gathered: list[Column] = []
    for name, run in groupby(columns, stem):
        parts = list(run)
        vector = Column(name or "", "vector", width=len(parts))
        gathered += [vector] if name and vector.parts == [part.name for part in parts] else parts
    return tuple(gathered)
