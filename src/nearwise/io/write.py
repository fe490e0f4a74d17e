"""Write rows in a form that `read_dataset` reads back."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.images import as_grey
from nearwise.data.schema import Schema
from nearwise.data.table import column_names
from nearwise.errors import InputError
from nearwise.io.atomic import atomic_write
from nearwise.limits import check_filled
from nearwise.types import Array, Data, Matrix, is_sparse
from nearwise.words import listing


def write_dataset(path: str | os.PathLike[str], X: Matrix | pd.DataFrame, y: Data, schema: Schema) -> None:
    """Write an array, a CSR matrix or a DataFrame with its labels, in the format that the suffix names."""
    write = WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise InputError(f"Cannot write {path}: end its name with one of {', '.join(WRITERS)}.")
    if isinstance(X, np.ndarray):
        X = (as_grey(X) if X.ndim == 4 else X).reshape(len(X), -1)
    labels = np.asarray(y)
    with atomic_write(path) as file:
        try:
            write(file, X, labels.astype(str) if labels.dtype == object else labels, schema)
        except InputError as error:
            raise InputError(f"Cannot write {path}: {error}") from error


def csv_text(frame: pd.DataFrame, header: bool = True, *, separator: str = ",") -> str:
    """A frame as CSV, in which text stays text when a spreadsheet opens it.

    >>> csv_text(pd.DataFrame({"label": ["=1+1", "-1"]}))
    "label\\n'=1+1\\n-1\\n"
    """
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe[j] = pd.Series([_as_text(cell) for cell in safe[j]], index=safe.index, dtype=object)
    names = [str(_as_text(name)) for name in frame.columns] if header else False
    return safe.to_csv(index=False, header=names, sep=separator, lineterminator="\n")


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    is_formula = cells.FORMULA.match(cell) and cells.number(cell, ".") is None
    # Some Python versions leave a carriage return unquoted, and it would start a new row.
    return ("'" if is_formula else "") + re.sub(r"\r\n?", "\n", cell)


def _write_delimited(file: BinaryIO, X: Matrix | pd.DataFrame, y: Array, schema: Schema, separator: str) -> None:
    if is_sparse(X):
        check_filled(*X.shape)
        X = X.toarray()
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(
            X, columns=list((schema.named and schema.feature_names) or (f"x{j + 1}" for j in range(X.shape[1])))
        )
    features = [str(name) for name in X.columns]
    if not schema.named:  # the reader would take our own "column 1" for a nameless index
        features = [f"x{j + 1}" for j in range(len(features))]
    frame = pd.concat([X.reset_index(drop=True), pd.Series(y)], axis=1)
    frame.columns = column_names([*features, _label_name(features, y, schema)])
    file.write(csv_text(frame, separator=separator).encode())


def _label_name(features: list[str], y: Array, schema: Schema) -> str:
    """The label's own name if the reader will find it so, which it cannot with one row for each class."""
    taken = {name.lower() for name in features}.intersection(roles.LABEL_NAMES)
    findable = not taken and not roles.why_not_label(cells.to_categories(pd.Series(y)))
    if schema.label and schema.named and findable:
        return schema.label
    free = [name for name in ("label", "class") if name not in taken]
    return schema.label if schema.label and schema.label.lower() in free else next(iter(free), "target")


def _write_npz(file: BinaryIO, X: Matrix | pd.DataFrame, y: Array, schema: Schema) -> None:
    X = _numbers(X)
    if isinstance(X, np.ndarray):
        np.savez_compressed(file, X=X, y=y)
    else:  # under the names that scipy.sparse.load_npz reads
        np.savez_compressed(file, data=X.data, indices=X.indices, indptr=X.indptr, shape=X.shape, format=b"csr", y=y)


def _write_svmlight(file: BinaryIO, X: Matrix | pd.DataFrame, y: Array, schema: Schema) -> None:
    from scipy.sparse import csr_matrix

    if unfit := [name for name in np.unique(y).astype(str).tolist() if re.search(r"[\s:#]", name)]:
        raise InputError(f"svmlight cannot hold the labels {listing(unfit)}. Use .npz or .csv.")
    X = csr_matrix(_numbers(X).astype(float))
    base = 1 if schema.index_base is None else schema.index_base
    for i, label in enumerate(y):
        row = slice(X.indptr[i], X.indptr[i + 1])
        # Zeros in the first row record the base and the width, which the format has no other place for.
        entries = dict.fromkeys((0, X.shape[1] - 1), 0.0) if i == 0 else {}
        entries.update(zip(X.indices[row].tolist(), X.data[row].tolist(), strict=True))
        pairs = (f"{j + base}:{value!r}".removesuffix(".0") for j, value in sorted(entries.items()))
        file.write(f"{label} {' '.join(pairs)}\n".encode())


def _numbers(X: Matrix | pd.DataFrame) -> Matrix:
    if not isinstance(X, pd.DataFrame):
        return X if isinstance(X, np.ndarray) else X.tocsr()
    if nominal := [str(name) for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(f"this format cannot hold the nominal columns {listing(nominal)}. Use .csv.")
    values = X.to_numpy()
    return X.to_numpy(float, na_value=np.nan) if values.dtype == object else values


WRITERS: dict[str, Callable[[BinaryIO, Matrix | pd.DataFrame, Array, Schema], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".npz": _write_npz,
    ".svm": _write_svmlight,
    ".svmlight": _write_svmlight,
    ".libsvm": _write_svmlight,
}
