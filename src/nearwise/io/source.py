"""What passes between a format and the rest of the reader.

A format takes a `Request` and returns a `Table`, whose columns still need roles and types, or `Arrays`,
which are features and labels already.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from nearwise.io.dataset import Layout
from nearwise.types import Array, Data

CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Request:
    """A file and the caller's options. `layout` is given when the rows are queries for a model."""

    path: Path
    label: str | None = None
    encoding: str | None = None
    labelled: bool = True
    ignore: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    groups: str | None = None
    layout: Layout | None = None

    @property
    def suffix(self) -> str:
        return self._unzipped.suffix.lower()

    @property
    def name(self) -> str:
        return self.path.resolve().name if self.path.is_dir() else self._unzipped.stem

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def _unzipped(self) -> Path:
        return self.path.with_suffix("") if self.gzipped else self.path


@dataclass
class Table:
    """Columns of raw cells.

    `frames(verbatim, n_rows)` yields them `n_rows` at a time, or all at once for None; a format that must
    be loaded whole may always yield one frame. Columns are numbered from 0, the index holds each row's place
    in the file, and the `verbatim` columns are not parsed as numbers.
    """

    names: list[str]
    frames: Callable[[Collection[int], int | None], Iterator[pd.DataFrame]]
    header: bool = True
    blank: Collection[int] = ()  # columns with neither a name nor, at the top of the file, a value
    nominal: Collection[int] = ()  # this and the next two: as the file itself declares
    index: Collection[int] = ()
    label: int | None = None
    decimal: str | None = "."  # None if the file does not show which mark it uses
    place: str = "row"  # what the index counts
    notes: list[str] = field(default_factory=list)


@dataclass
class Arrays:
    X: Data
    y: Array | None = None
    label: str | None = None
    ids: pd.Series | None = None
    groups: Array | None = None
    images: bool = False
    index_base: int | None = None
    notes: list[str] = field(default_factory=list)


def chunk_rows(width: int) -> int:
    return max(1, CHUNK_CELLS // max(1, width))
