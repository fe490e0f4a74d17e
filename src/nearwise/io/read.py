"""Read rows from a file, a folder of images or a built-in data set.

Each format is one function in `FORMATS`. It only finds the cells; what they mean is settled for all formats
alike, in `tables` and `queries` for columns and in `matrices` for arrays.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.errors import InputError, MissingExtraError
from nearwise.io.arff import read_arff
from nearwise.io.arrays import read_mat, read_npy, read_npz
from nearwise.io.dataset import Dataset, Layout
from nearwise.io.delimited import read_delimited
from nearwise.io.excel import read_excel
from nearwise.io.matrices import arrays_dataset, arrays_queries
from nearwise.io.parquet import read_parquet
from nearwise.io.queries import table_queries
from nearwise.io.source import Arrays, Request, Table
from nearwise.io.svmlight import read_svmlight
from nearwise.io.tables import table_dataset, typed_columns
from nearwise.io.text import open_text

BUILT_IN = ("digits", "wine", "iris", "breast-cancer")


def read_dataset(
    path: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    ignore: Iterable[str | int] | str | None = None,
    nominal: Iterable[str | int] | str | None = None,
    groups: str | int | None = None,
) -> Dataset:
    """Read a data file, a folder of images, or one of the data sets in `BUILT_IN`.

    Columns are given by name, or by number from 1. `label` is the label's column, its array in a .npz or .mat
    file, or its file for a .npy file; `labelled=False` says that there is none. `ignore` leaves columns out,
    `nominal` makes them categories, and `groups` moves one to `Dataset.groups`.

    >>> print(read_dataset("iris").summary)
    iris: 150 rows, 4 features, 3 classes in 'class'; built in
    """
    request = Request(Path(path), _name(label), encoding, labelled, _names(ignore), _names(nominal), _name(groups))
    with _errors_of(request.path):
        source = _open(request)
        return table_dataset(source, request) if isinstance(source, Table) else arrays_dataset(source, request)


def read_queries(
    path: str | os.PathLike[str],
    layout: Layout,
    *,
    label: str | int | None = None,
    encoding: str | None = None,
    ignore: Iterable[str | int] | str | None = None,
) -> Iterator[Dataset]:
    """Yield the rows to predict, in chunks, with the columns and types of the training rows.

    A chunk's `y` is None unless each of its rows has a label.
    """
    request = Request(Path(path), _name(label), encoding, ignore=_names(ignore), layout=layout)
    with _errors_of(request.path):
        source = _open(request)
        if isinstance(source, Table):
            yield from table_queries(source, request, layout)
        else:
            yield from arrays_queries(source, request, layout)


def read_test_set(path: str | os.PathLike[str], layout: Layout, *, encoding: str | None = None) -> tuple:
    """The rows and labels of a whole file, with the columns and types of the training rows."""
    chunks = list(read_queries(path, layout, encoding=encoding))
    if any(chunk.y is None for chunk in chunks):
        raise InputError(f"Every row of the test set {path} needs a label.")
    parts = [chunk.X for chunk in chunks]
    y = np.concatenate([np.asarray(chunk.y) for chunk in chunks])
    if isinstance(parts[0], pd.DataFrame):
        return pd.concat(parts, ignore_index=True), y
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sparse.vstack(parts), y


def read_cells(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """A table in which no column has a role: each is floats, or else text."""
    request = Request(Path(path), None, encoding)
    with _errors_of(request.path):
        table = _open(request)
        if not isinstance(table, Table) or not table.header:
            raise InputError("it must be a table with a header.")
        return typed_columns(table)


def _read_by_content(request: Request) -> Table | Arrays:
    """For suffixes that several text formats share."""
    with open_text(request) as file:
        first = next((line for line in file if line.strip() and line.lstrip()[0] not in "%#"), "")
    if re.match(r"(?i)\s*@(relation|attribute)\s", first):
        return read_arff(request)
    if re.fullmatch(r"\s*[^\s,;]+(\s+(\d+|qid):[^\s:,;]+)+\s*", first.partition("#")[0]):
        return read_svmlight(request)
    return read_delimited(request)


FORMATS: dict[tuple[str, ...], Callable[[Request], Table | Arrays]] = {
    (".csv", ".tsv", ".tab"): read_delimited,
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"): read_excel,
    (".parquet", ".pq"): read_parquet,
    (".arff",): read_arff,
    (".svm", ".svmlight", ".libsvm"): read_svmlight,
    (".npz",): read_npz,
    (".npy",): read_npy,
    (".mat",): read_mat,
    (".txt", ".dat", ".data"): _read_by_content,
}


def _open(request: Request) -> Table | Arrays:
    path = request.path
    if not path.exists():
        if str(path) in BUILT_IN:
            return _read_built_in(request)
        raise InputError(f"there is no such file or folder. The built-in names are {', '.join(BUILT_IN)}.")
    for suffixes, read in FORMATS.items():
        if request.suffix in suffixes and not path.is_dir():
            if path.stat().st_size == 0:
                raise InputError("it is empty.")
            return read(request)

    from nearwise.io.images import is_image, read_images

    if path.is_dir() or is_image(path):
        images, labels, names = read_images(path)
        height, width = images.shape[1:]
        y = labels if request.labelled else None
        return Arrays(images, y, ids=pd.Series(names, name="file"), images=True, notes=[f"{width} x {height}"])
    if not request.suffix:
        return _read_by_content(request)
    known = ", ".join(suffix for suffixes in FORMATS for suffix in suffixes)
    raise InputError(f"{request.suffix} is not a known format. Use images or one of {known}.")


def _read_built_in(request: Request) -> Table:
    from sklearn import datasets

    data = getattr(datasets, f"load_{request.name.replace('-', '_')}")()
    frame = pd.DataFrame(data.data)
    frame[frame.shape[1]] = data.target_names[data.target]
    return Table([*map(str, data.feature_names), "class"], lambda *_: iter([frame]), notes=["built in"])


@contextmanager
def _errors_of(path: Path) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    except Exception as error:  # on damaged bytes, the libraries raise errors of nearly every type
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path}: {cause}. Is it whole, and of the format it is named for?") from error


def _name(column: str | int | None) -> str | None:
    return None if column is None else str(column)


def _names(columns: Iterable[str | int] | str | None) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(map(str, columns or ()))
