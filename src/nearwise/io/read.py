"""Read rows from a file, a folder of images or a built-in data set.

Each format is one function in `FORMATS`. It only finds the cells; `data` settles what they mean, for all formats alike.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from nearwise.data import cells
from nearwise.data.converter import Converter
from nearwise.data.corrections import Corrections, corrections_in
from nearwise.data.dataset import Choices, Dataset
from nearwise.data.frames import id_series
from nearwise.data.kinds import kind_of
from nearwise.data.learning import learn
from nearwise.data.matrices import arrays_dataset, later_arrays
from nearwise.data.schema import Schema
from nearwise.data.table import Arrays, Table, whole
from nearwise.errors import InputError, MissingExtraError
from nearwise.io import source
from nearwise.io.archives import plain_name, unpacked, zipped_format
from nearwise.io.formats.arff import read_arff
from nearwise.io.formats.arrays import read_mat, read_npy, read_npz
from nearwise.io.formats.delimited import read_delimited
from nearwise.io.formats.excel import read_excel
from nearwise.io.formats.h5ad import read_h5ad
from nearwise.io.formats.images import has_image_suffix, is_image, read_folder, visible_files
from nearwise.io.formats.parquet import read_parquet
from nearwise.io.formats.svmlight import read_svmlight
from nearwise.io.layouts import filled, transposed, with_labels, without_padding
from nearwise.io.source import Request
from nearwise.words import listing

BUILT_IN = ("digits", "wine", "iris", "breast-cancer")
Reader: TypeAlias = Callable[[Request], Table | Arrays]
Columns: TypeAlias = Iterable[str | int] | str | None


def read_dataset(
    path: str | os.PathLike[str],
    *,
    label: str | int | os.PathLike[str] | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    ignore: Columns = None,
    nominal: Columns = None,
    groups: str | int | None = None,
    transpose: bool = False,
    faces: bool = False,
) -> Dataset:
    """Read a data file, a folder of images, or a built-in data set.

    The formats are delimited text, workbooks, Parquet, ARFF, KEEL, svmlight, `.npz`, `.npy`, `.mat` and `.h5ad`.
    Any may be packed as `.gz`, `.bz2`, `.xz` or `.zip`. Each column is judged to be numbers, dates, vectors, nominal
    values, free text or ids, and the result's `summary` says what was assumed. Options take a column by its name,
    or by its number from 1.

    Parameters
    ----------
    path : str or path-like
        The file, the folder, or "digits", "wine", "iris" or "breast-cancer". A file of such a name wins.
    label : str, int or path-like, optional
        The label's column; its array in a `.npz` or `.mat` file; or a file of labels, as "FILE" or "FILE:COLUMN".
        In a table it is by default the column called `class`, `label` or `target`, or else the last.
    encoding : str, optional
        The text's encoding, if it is misjudged.
    labelled : bool, default=True
        False says that there is no label.
    ignore : list of str or int, optional
        Columns to leave out.
    nominal : list of str or int, optional
        Columns that are categories, although they look like numbers or ids.
    groups : str or int, optional
        A column whose groups stay on one side of each split.
    transpose : bool, default=False
        Whether the file has a row for each feature, and a column for each sample.
    faces : bool, default=False
        Whether to take the largest face of each photo. It needs the `faces` extra.

    Returns
    -------
    Dataset
        The features `X`, the labels `y`, any `ids`, the `schema` of the columns, and the `summary`.

    Raises
    ------
    InputError
        If the data is missing, damaged or ambiguous. The message names the cause.

    Examples
    --------
    >>> print(read_dataset("iris").summary)
    iris: 150 rows, 4 features, 3 classes in 'class'; built in
    """
    choices = Choices(_name(label), labelled, _names(ignore), _names(nominal), _name(groups))
    with _opened(Request(Path(path), choices, encoding, transpose=transpose, faces=faces)) as (found, choices):
        if isinstance(found, Table):
            return learn(found, choices, _stem(Path(path)))
        return arrays_dataset(found, choices, _stem(Path(path)))


def read_queries(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    label: str | int | None = None,
    groups: str | None = None,
    encoding: str | None = None,
    ignore: Columns = None,
    transpose: bool = False,
    chunked: bool = True,
) -> Iterator[Dataset]:
    """Yield later rows, chunk by chunk, with the columns and kinds of the training rows."""
    choices, name = Choices(_name(label), ignore=_names(ignore), groups=groups), _stem(Path(path))
    with _opened(Request(Path(path), choices, encoding, schema, transpose)) as (found, choices):
        if isinstance(found, Arrays):
            yield from later_arrays(found, schema, name, source.CHUNK_CELLS if chunked else 2**62)
            return
        n_rows = max(1, source.CHUNK_CELLS // max(len(found.names), schema.n_features)) if chunked else None
        converter = Converter(found, schema, choices)
        # Where real rows have a label or an id, blank rows at the end are a spreadsheet's padding.
        if converter.match.label is not None or converter.match.ids:
            converter.table = without_padding(found, bool(converter.match.ids))
        count = 0
        for count, chunk in enumerate(converter.datasets(name, n_rows), 1):  # noqa: B007
            yield chunk
        if not count:
            raise InputError("it has no rows of data.")


def read_test_set(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    label: str | None = None,
    groups: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """A whole file of later rows, each of which has a label."""
    (data,) = read_queries(path, schema, label=label, groups=groups, encoding=encoding, chunked=False)
    if data.y is None or pd.isna(data.y).any():
        raise InputError(f"Every row of {path} needs a label.")
    return data


def read_news(
    path: str | os.PathLike[str],
    schema: Schema,
    id_columns: Mapping[str, Collection[str]],
    *,
    label: str | None = None,
    groups: str | None = None,
    encoding: str | None = None,
) -> Dataset | Corrections:
    """What an update brings: new labels for known rows, or more rows. Images are read as in training, one row each."""
    if _BY_SUFFIX.get(plain_name(Path(path)).suffix.lower()) in (read_delimited, read_excel, read_parquet, _read_text):
        with _errors_of(Path(path)), unpacked(Path(path)) as plain:
            found = _read(Request(plain, encoding=encoding))
            if isinstance(found, Table) and (corrections := corrections_in(found, schema, id_columns, label)):
                return corrections
    if schema.images:
        return read_dataset(path, faces=schema.faces)
    return read_test_set(path, schema, label=label, groups=groups, encoding=encoding)


def read_unlabelled(path: str | os.PathLike[str], schema: Schema, *, encoding: str | None = None) -> Dataset:
    (data,) = read_queries(path, schema, encoding=encoding, chunked=False)
    return data


def read_cells(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """A table in which no column has a role: each is floats, or else text."""
    with _opened(Request(Path(path), encoding=encoding)) as (table, _):
        if not isinstance(table, Table) or not table.header:
            raise InputError("it must be a table with a header.")
        (frame,) = table.frames((), None)
        columns = {
            name: cells.to_numbers(frame[j], name, table.decimal, table.place).astype(float)
            if kind_of(frame[j]) == "number"
            else id_series(frame, table, j).to_numpy()
            for j, name in enumerate(table.names)
            if j not in table.blank
        }
        return pd.DataFrame(columns)


def label_file(label: str | None, folder: Path) -> tuple[Path, str | None] | None:
    """The file, and any column of it, if `label` names a file here or in the data's folder."""
    for name, column in [(label, None), label.rpartition(":")[::2]] if label else []:
        if found := next((path for path in (Path(name), folder / name) if os.path.isfile(path)), None):  # noqa: PTH113
            return found, column
    return None


@contextmanager
def _opened(request: Request) -> Iterator[tuple[Table | Arrays, Choices]]:
    """The cells, laid out with a row for each sample, and what is left of the user's choices to apply."""
    with _errors_of(request.path), unpacked(request.path) as path:
        request = replace(request, path=path, folder=request.path.parent)
        found, choices = _read(request), request.choices
        if isinstance(found, Arrays):
            yield found, choices
            return
        if request.transpose or (request.schema and _is_transposed(found, request.schema)):
            found = transposed(found)
        if request.schema is None:
            found = filled(found)
        if choices.label not in found.names and (beside := label_file(choices.label, request.folder)):
            with _opened(Request(beside[0], encoding=request.encoding)) as (sheet, _):
                if not isinstance(sheet, Table):
                    raise InputError("labels for a table must be a table too.")
                found = with_labels(found, sheet, replace(choices, label=beside[1]), beside[0].name)
            choices = replace(choices, label=found.names[-1])
        yield found, choices


def _is_transposed(table: Table, schema: Schema) -> bool:
    """Later rows for a model of a transposed file may come either way round."""
    if not schema.named or not table.header:
        return schema.transposed
    return schema.transposed and 2 * len(set(schema.feature_names) & set(table.names)) < schema.n_features


def _read_text(request: Request) -> Table | Arrays:
    with request.open_text() as file:
        first = next((line for line in file if line.strip() and line.lstrip()[0] not in "%#"), "")
    if re.match(r"(?i)\s*@(relation|attribute)\s", first):
        return read_arff(request)
    if re.fullmatch(r"\s*[^\s,;]+(\s+(\d+|qid):[^\s:,;]+)+\s*", first.partition("#")[0]):
        return read_svmlight(request)
    if re.match(r'\s*(\[\s*$|\[?\s*\{\s*("|$)|<[?!a-z])', first):
        raise InputError("it is JSON, XML or HTML, and not a table. Save it as CSV or Parquet.")
    return read_delimited(request)


FORMATS: dict[tuple[str, ...], Reader] = {
    (".csv", ".tsv", ".tab"): read_delimited,
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"): read_excel,
    (".parquet", ".pq"): read_parquet,
    (".arff",): read_arff,
    (".svm", ".svmlight", ".libsvm"): read_svmlight,
    (".npz",): read_npz,
    (".npy",): read_npy,
    (".mat",): read_mat,
    (".h5ad",): read_h5ad,
    (".txt", ".dat", ".data"): _read_text,
}
_BY_SUFFIX = {suffix: read for suffixes, read in FORMATS.items() for suffix in suffixes}
_BY_START = {b"PAR1": ".parquet", b"\x93NUMPY": ".npy", b"MATLAB ": ".mat", b"\xd0\xcf\x11\xe0": ".xls"}


def _read(request: Request) -> Table | Arrays:
    path = request.path
    if path.is_dir():
        return _read_folder(request)
    if not path.exists():
        if str(path) in BUILT_IN:
            return _read_built_in(str(path))
        raise InputError(f"there is no such file or folder. The built-in names are {', '.join(BUILT_IN)}.")
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("it is empty.")
    suffix = next((suffix for magic, suffix in _BY_START.items() if start.startswith(magic)), path.suffix.lower())
    if start.startswith(b"PK\3\4"):
        suffix = zipped_format(path) or suffix
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](request)
    return read_folder(request) if is_image(path) else _read_text(request)


def _read_folder(request: Request) -> Table | Arrays:
    """Images, the parts of a Parquet table, or an archive's one data file."""
    files = list(visible_files(request.path))
    if any(has_image_suffix(path) or is_image(path) for path in files) or not files:
        return read_folder(request)
    data = [path for path in files if path.suffix.lower() in _BY_SUFFIX and "readme" not in path.name.lower()] or files
    if all(_BY_SUFFIX.get(path.suffix.lower()) is read_parquet for path in data):
        return read_parquet(request, data)
    if len(data) > 1:
        names = listing(path.relative_to(request.path) for path in data)
        raise InputError(f"it holds no images, and several other files: {names}. Name one of those.")
    return _read(replace(request, path=data[0]))


def _read_built_in(name: str) -> Table:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name.replace('-', '_')}")()
    frame = pd.DataFrame(data.data)
    frame[frame.shape[1]] = data.target_names[data.target]
    return Table([*map(str, data.feature_names), "class"], whole(frame), notes=["built in"])


@contextmanager
def _errors_of(path: Path) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    except EOFError as error:
        raise InputError(f"Cannot read {path}: it is cut off. Copy or download it again.") from error
    except Exception as error:  # on damaged bytes, the libraries raise errors of nearly every type
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {path}: {cause}. Is it whole, and of the format it is named for?") from error


def _stem(path: Path) -> str:
    return path.resolve().name if path.is_dir() else plain_name(path).stem


def _name(column: object) -> str | None:
    return None if column is None else str(column)


def _names(columns: Columns) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(map(str, columns or ()))
