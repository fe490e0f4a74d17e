"""Cells as they were typed, in a file or in memory. Nothing here says what they mean."""

import datetime
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath
from typing import TypeAlias

import numpy as np
import pandas as pd

from nearwise.arrays import checked_array
from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix, is_sparse

Frames: TypeAlias = Callable[[Collection[int], int | None], Iterator[pd.DataFrame]]


@dataclass
class Table:
    """Columns of raw cells.

    `frames(verbatim, n_rows)` yields them `n_rows` at a time, or all at once for None; a source that must
    be loaded whole may always yield one frame. Columns are numbered from 0, the index holds each row's place
    in the source, and the `verbatim` columns are not parsed as numbers.
    """

    names: list[str]
    frames: Frames
    header: bool = True
    blank: Collection[int] = ()  # columns with neither a name nor, at the top of the file, a value
    nominal: Collection[int] = ()  # this and the next four: as the source itself declares
    index: Collection[int] = ()
    unused: Collection[int] = ()
    label: int | None = None
    exact: bool = False  # the values of nominal columns are declared too, so no two are the same
    decimal: str | None = None  # the mark, if the top of the file shows it
    place: str = "row"  # what the index counts
    open_end: bool = False  # the last line has no line end, as when a file is cut off
    transposed: bool = False
    notes: list[str] = field(default_factory=list)
    text: Collection[int] = ()  # columns that the format declares to be free text
    folder: Path | None = None  # where its paths of photos start from


@dataclass
class Arrays:
    """Features that are numbers already, or images, with what else the source holds for each row."""

    X: Matrix
    y: Array | None = None
    label: str | None = None
    ids: list[pd.Series] = field(default_factory=list)
    groups: Array | None = None
    images: bool = False
    faces: bool = False
    genes: tuple[str, ...] = ()
    index_base: int | None = None
    transposed: bool = False
    test: "Arrays | None" = None
    notes: list[str] = field(default_factory=list)


def whole(frame: pd.DataFrame) -> Frames:
    return lambda *_: iter([frame])


def column_names(header: Iterable[str]) -> list[str]:
    """A distinct name for each column: "column 3" if it has none, and "x (2)" for a second "x"."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, cell in enumerate(header, start=1):
        name = given = cell or f"column {position}"
        while name in names:
            copies[given] += 1
            name = f"{given} ({copies[given] + 1})"
        names[name] = None
    return list(names)


def is_picture(cell: object) -> bool:
    """Pillow is slow to import, and none of its images can exist before that."""
    return "PIL.Image" in sys.modules and isinstance(cell, sys.modules["PIL.Image"].Image)


def has_no_rows(X: Data) -> bool:
    shape = getattr(X, "shape", None)
    return shape[:1] == (0,) if isinstance(shape, tuple) else isinstance(X, list | tuple) and not X


def in_memory(X: Data) -> Table | Matrix:
    """A data frame, an array or a list as a table; or, if it holds only numbers, as a matrix or a stack of images."""
    if is_sparse(X):
        return checked_array(X)
    if hasattr(X, "obs_names"):
        raise InputError("Save the cells with write_h5ad, and pass what read_dataset makes of that file.")
    if isinstance(X, Mapping) and all(map(np.ndim, X.values())):  # a list for each column
        X = pd.DataFrame(X)
    elif isinstance(X, str | PurePath | Mapping) or is_picture(X):
        X = [X]
    if isinstance(X, list | tuple) and X and is_picture(X[0]):  # NumPy would take them for arrays
        return frame_table(pd.DataFrame({0: pd.Series(X, dtype=object)}))
    if not isinstance(X, np.ndarray) and (frame := _as_pandas(X)) is not None:
        return frame_table(frame)
    values = X if isinstance(X, np.memmap) else _as_array(X)
    if values.dtype.kind in "OUSMm" and values.ndim in (1, 2) and any(map(_is_no_number, values.flat)):
        return frame_table(pd.DataFrame(values[:, None] if values.ndim == 1 else values).infer_objects())
    return _matrix(values.astype(np.float64) if values.dtype == object else values)


def _is_no_number(cell: object) -> bool:
    dates = datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64
    return isinstance(cell, str | bytes | PurePath | list | tuple | np.ndarray | dates) or cell is pd.NA


def _as_array(X: Data) -> Array:
    try:
        values = np.asarray(X)
    except ValueError:
        if len({len(row) for row in X}) > 1:
            raise InputError("The rows of X differ in length.") from None
        return pd.DataFrame([list(row) for row in X]).to_numpy(object)  # some cells are vectors
    return np.asarray(X, object) if values.dtype.kind in "US" else values


def _matrix(X: Array) -> Array:
    if X.ndim > 2 and X.size:  # an axis of length one makes no image
        X = X.reshape(len(X), *([side for side in X.shape[1:] if side > 1] or [1]))
    if X.ndim > 4 or (X.ndim == 4 and X.shape[3] not in (3, 4)):
        raise InputError(f"X must be rows x features, or images x height x width (x 3), not shape {X.shape}.")
    if X.ndim > 1 and X.size and X.dtype.kind in "fiub":
        return X
    return checked_array(X)


def _as_pandas(X: Data) -> pd.DataFrame | None:
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, pd.Series):
        return X.to_frame() if X.dtype.kind == "O" else None
    if isinstance(X, list | tuple):
        return pd.DataFrame(X) if X and isinstance(X[0], Mapping) else None
    if not {"polars", "pyarrow"} & sys.modules.keys():
        return None
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    if not isinstance(frame, narwhals.DataFrame):
        return None

    def converted(column: narwhals.Series) -> Data:  # `to_pandas` would need pyarrow
        if column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count()):
            return column.to_numpy()
        declared = column.dtype in (narwhals.Categorical, narwhals.Enum)
        return pd.Series(column.to_list(), dtype="category" if declared else object)

    return pd.DataFrame({column.name: converted(column) for column in frame.iter_columns()})


def frame_table(frame: pd.DataFrame) -> Table:
    if not frame.size:
        raise InputError(f"The table is empty: its shape is {frame.shape}.")
    places = pd.RangeIndex(frame.shape[1])
    header = not frame.columns.equals(places)
    names = _names(tuple(frame.columns.tolist()) if header else ("",) * len(places))
    nominal = [j for j, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    numbered = frame.copy(deep=False)
    numbered.index, numbered.columns = pd.RangeIndex(len(frame)), places
    return Table(list(names), whole(numbered), header, nominal=nominal)


@lru_cache(maxsize=4)  # a service asks about one row at a time, always under the same names
def _names(header: tuple[object, ...]) -> list[str]:
    return column_names(map(cells.text, header))
