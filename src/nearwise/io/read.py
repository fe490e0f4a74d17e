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

import numpy as np
import pandas as pd

from nearwise.data.converter import Converter
from nearwise.data.corrections import Corrections, corrections_in
from nearwise.data.dataset import Choices, Dataset
from nearwise.data.frames import id_series
from nearwise.data.kinds import kind_of, sample_of
from nearwise.data.label_column import only_labelled
from nearwise.data.learning import learn
from nearwise.data.matrices import arrays_dataset, later_arrays
from nearwise.data.numbers import to_numbers, unit_of
from nearwise.data.schema import Schema
from nearwise.data.table import Arrays, Table, whole
from nearwise.errors import InputError, MissingExtraError, NoRowsError
from nearwise.io import source
from nearwise.io.archives import plain_name, unpacked, zipped_format
from nearwise.io.folders import visible_files
from nearwise.io.formats import images
from nearwise.io.formats.arff import read_arff
from nearwise.io.formats.arrays import read_mat, read_npy, read_npz
from nearwise.io.formats.delimited import read_delimited
from nearwise.io.formats.excel import read_excel
from nearwise.io.formats.h5ad import read_h5ad
from nearwise.io.formats.parquet import read_parquet
from nearwise.io.formats.records import read_json
from nearwise.io.formats.svmlight import read_svmlight
from nearwise.io.formats.texts import (
    FASTTEXT_LABEL,
    has_labelled_lines,
    is_text_file,
    read_fasttext,
    read_lines,
    read_rasa,
    read_text_files,
)
from nearwise.io.layouts import as_cells, filled, photos_with_labels, transposed, with_labels, without_padding
from nearwise.io.source import Request
from nearwise.types import Array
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
    text: Columns = None,
    groups: str | int | None = None,
    transpose: bool = False,
    faces: bool = False,
) -> Dataset:
    """Read a data file, a folder of images or texts, or a built-in data set.

    The formats are delimited text, workbooks, Parquet, JSON, JSON Lines, fastText's lines, Rasa's YAML, ARFF, KEEL,
    svmlight, `.npz`, `.npy`, `.mat` and `.h5ad`. Any may be packed as `.gz`, `.bz2`, `.xz` or `.zip`. Each column is
    judged to be numbers, dates, vectors, nominal values, free text, photos or ids, and the result's `summary` says
    what was assumed. Options take a column by its name, or by its number from 1.

    Parameters
    ----------
    path : str or path-like
        The file, the folder, or "digits", "wine", "iris" or "breast-cancer". A file of such a name wins.
    label : str, int or path-like, optional
        The label's column; its array in a `.npz` or `.mat` file; or a file of labels, as "FILE" or "FILE:COLUMN".
        In a table it is by default the column called `class`, `label` or `target`, or else the last that can be one.
    encoding : str, optional
        The text's encoding, if it is misjudged.
    labelled : bool, default=True
        False says that there is no label.
    ignore : list of str or int, optional
        Columns to leave out.
    nominal : list of str or int, optional
        Columns that are categories, although they look like numbers or ids.
    text : list of str or int, optional
        Columns that are free text, although they look like categories or ids.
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
    choices = Choices(_name(label), labelled, _names(ignore), _names(nominal), _name(groups), _names(text))
    with _opened(Request(Path(path), choices, encoding, transpose=transpose, faces=faces)) as (found, choices):
        if isinstance(found, Table):
            dataset = learn(found, choices, _stem(Path(path)))
            return images.sheet_as_images(dataset, True, faces) if dataset.schema.is_photos else dataset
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
    classes: Array | None = None,
) -> Iterator[Dataset]:
    """Yield later rows, chunk by chunk, with the columns and kinds of the training rows.

    The model's `classes` tell a plain text file that has labels from one that has none. Without them it needs labels.
    """
    choices, name = Choices(_name(label), ignore=_names(ignore), groups=groups), _stem(Path(path))
    with _opened(Request(Path(path), choices, encoding, schema, transpose, classes=classes)) as (found, choices):
        if isinstance(found, Table) and schema.cells and found.header and _lacks_some_genes(found, schema):
            found = as_cells(found, schema)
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
            if not len(chunk.X):
                raise NoRowsError("it has no rows of data.")
            if schema.images:
                yield replace(images.sheet_as_images(chunk, schema.colour, schema.faces), schema=schema)
            else:
                yield chunk
        if not count:
            raise NoRowsError("it has no rows of data.")


def _lacks_some_genes(table: Table, schema: Schema) -> bool:
    return 0 < len(set(schema.feature_names) & set(table.names)) < schema.n_features


def read_test_set(
    path: str | os.PathLike[str],
    schema: Schema,
    *,
    label: str | None = None,
    groups: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """A whole file of later rows, without any that have no label."""
    (data,) = read_queries(path, schema, label=label, groups=groups, encoding=encoding, chunked=False)
    if data.y is None or pd.isna(data.y).all():
        raise InputError(f"The rows of {path} need labels.")
    return only_labelled(data)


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
    if _BY_SUFFIX.get(plain_name(Path(path)).suffix.lower()) in (
        read_delimited,
        read_excel,
        read_parquet,
        read_json,
        _read_text,
    ):
        with _errors_of(Path(path)), unpacked(Path(path)) as plain:
            found = _read(Request(plain, encoding=encoding))
            if isinstance(found, Table) and (corrections := corrections_in(found, schema, id_columns, label)):
                return corrections
    if schema.images:
        return read_dataset(path, faces=schema.faces, label=label, groups=groups, encoding=encoding)
    return read_test_set(path, schema, label=label, groups=groups, encoding=encoding)


def read_unlabelled(path: str | os.PathLike[str], schema: Schema, *, encoding: str | None = None) -> Dataset:
    (data,) = read_queries(path, schema, encoding=encoding, chunked=False, classes=np.zeros(0))
    return data


def read_cells(path: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """A table in which no column has a role: each is floats, or else text."""
    with _opened(Request(Path(path), encoding=encoding)) as (table, _):
        if not isinstance(table, Table) or not table.header:
            raise InputError("it must be a table with a header.")
        (frame,) = table.frames((), None)
        columns = {
            name: to_numbers(frame[j], name, table.decimal, table.place, unit_of(sample_of(frame[j]))).astype(float)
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
        choices, beside = request.choices, label_file(request.choices.label, request.folder)
        if beside and path.is_dir() and any(map(images.holds_image, visible_files(path))):
            yield _with_sheet(photos_with_labels, images.list_folder(path), beside, request)
            return
        if isinstance(found := _read(request), Arrays):
            yield found, choices
            return
        found.folder = found.folder or request.folder
        if request.transpose or (request.schema and _is_transposed(found, request.schema)):
            found = transposed(found)
        if request.schema is None:
            found = filled(found)
        yield (
            _with_sheet(with_labels, found, beside, request)
            if beside and choices.label not in found.names
            else (found, choices)
        )


def _with_sheet(
    join: Callable[..., Table], table: Table, file: tuple[Path, str | None], request: Request
) -> tuple[Table, Choices]:
    path, column = file
    with _opened(Request(path, encoding=request.encoding)) as (sheet, _):
        if not isinstance(sheet, Table):
            raise InputError("labels for a table must be a table too.")
        joined = join(table, sheet, replace(request.choices, label=column), path.name)
    return joined, replace(request.choices, label=joined.names[-1])


def _is_transposed(table: Table, schema: Schema) -> bool:
    """Later rows for a model of a transposed file may come either way round."""
    if not schema.named or not table.header:
        return schema.transposed
    return schema.transposed and 2 * len(set(schema.feature_names) & set(table.names)) < schema.n_features


def _read_text(request: Request) -> Table | Arrays:
    with request.open_text() as file:
        first = next((line for line in file if line.strip() and line.lstrip()[0] not in "%#"), "")
    if FASTTEXT_LABEL.search(first):
        return read_fasttext(request)
    schema, classes = request.schema, request.classes
    for_one_text = schema is not None and schema.feature_kinds == ["text"] and classes is not None
    if schema and for_one_text and request.path.suffix.lower() == ".txt":
        labelled = has_labelled_lines(request, schema, classes)
        return read_delimited(request) if labelled else read_lines(request, schema.features[0].name)
    if re.match(r"(?i)\s*@(relation|attribute)\s", first):
        return read_arff(request)
    if re.fullmatch(r"\s*[^\s,;]+(\s+(\d+|qid):[^\s:,;]+)+\s*", first.partition("#")[0]):
        return read_svmlight(request)
    if re.match(r'\s*(\[\s*$|\[?\s*\{\s*("|$))', first):
        return read_json(request)
    if re.match(r"\s*<[?!a-z]", first):
        raise InputError("it is XML or HTML, and not a table. Save it as CSV or Parquet.")
    return read_delimited(request)


FORMATS: dict[tuple[str, ...], Reader] = {
    (".csv", ".tsv", ".tab"): read_delimited,
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"): read_excel,
    (".parquet", ".pq"): read_parquet,
    (".json", ".jsonl", ".ndjson"): read_json,
    (".yml", ".yaml"): read_rasa,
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
        raise NoRowsError("it is empty.")
    suffix = next((suffix for magic, suffix in _BY_START.items() if start.startswith(magic)), path.suffix.lower())
    if start.startswith(b"PK\3\4"):
        suffix = zipped_format(path) or suffix
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](request)
    return images.read_folder(request) if images.holds_image(path) else _read_text(request)


def _read_folder(request: Request) -> Table | Arrays:
    """Images, text files, the parts of a Parquet table, or an archive's one data file."""
    files = list(visible_files(request.path))
    if any(map(images.holds_image, files)) or not files:
        return images.read_folder(request)
    if _are_texts([path for path in files if is_text_file(path)], files, request):
        return read_text_files(request)
    data = [path for path in files if path.suffix.lower() in _BY_SUFFIX and "readme" not in path.name.lower()] or files
    if all(_BY_SUFFIX.get(path.suffix.lower()) is read_parquet for path in data):
        return read_parquet(request, data)
    if len(data) > 1:
        names = listing(path.relative_to(request.path) for path in data)
        raise InputError(f"it holds no images, and several other files: {names}. Name one of those.")
    return _read(replace(request, path=data[0]))


def _are_texts(texts: list[Path], files: list[Path], request: Request) -> bool:
    """Later texts may lie side by side. Those to learn from lie in a subfolder for each class."""
    if 2 * len(texts) <= len(files):
        return False
    if request.schema is not None:
        return request.schema.feature_kinds == ["text"] and (
            len(texts) > 1 or request.path.is_relative_to(request.folder)
        )
    return len({path.parent for path in texts}) > 1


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
        raise (NoRowsError if isinstance(error, NoRowsError) else InputError)(f"Cannot read {path}: {error}") from error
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
