"""A vector in one cell: an array, a list, or text such as "[0.1, 0.2]"."""

import re

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.types import Array

_WRAPPING = re.compile(r"dtype=[\w.]+|np\.\w+|array|tensor")
_BRACKETS = str.maketrans("[](){},;", " " * 8)
_LEAST_BARE = 4  # without brackets, fewer numbers may be one number or a list of answers


def holds_vectors(sample: list[object]) -> bool:
    """Whether most of some cells, none of them a gap, are vectors."""
    first = sample[:9]
    vectors = [vector for vector in map(_vector, first) if vector is not None]
    if 2 * len(vectors) <= len(first):
        return any(isinstance(cell, str) and _is_abridged(cell) for cell in first)
    if not isinstance(first[0], str) or _is_bracketed(first[0]):
        return True
    lengths = {len(vector) for vector in vectors}
    one_number = cells.number(first[0], cells.decimal_mark(first)) is not None
    return len(lengths) == 1 and min(lengths) >= _LEAST_BARE and not one_number


def to_vectors(column: pd.Series, name: str, place: str, width: int | None = None) -> Array:
    """Rows x places. A gap is a row of NaN."""
    found: dict[int, Array] = {}
    for row, (cell, absent) in enumerate(zip(column.tolist(), column.isna().tolist(), strict=True)):
        if absent or (isinstance(cell, str) and len(cell) < 8 and cells.is_gap(cell)):
            continue
        vector = _vector(cell)
        if vector is not None and width is None:
            width = len(vector)
        if vector is None or len(vector) != width:
            raise InputError(f"{place} {column.index[row]}, column {name!r}: {_why_not(cell, vector, width)}")
        found[row] = vector
    dtype = np.result_type(np.float32, *{vector.dtype for vector in found.values()})
    vectors = np.full((len(column), width or 1), np.nan, dtype)
    if found:
        vectors[list(found)] = list(found.values())
    return vectors


def _vector(cell: object) -> Array | None:
    if isinstance(cell, str):
        plain = _WRAPPING.sub("", cell) if "(" in cell else cell
        cell = plain.translate(_BRACKETS).replace("null", "nan").replace("None", "nan").split()
    elif not isinstance(cell, list | tuple | np.ndarray):
        return None
    try:
        vector = cell if isinstance(cell, np.ndarray) and cell.dtype.kind in "fiub" else np.array(cell, np.float64)
    except (TypeError, ValueError):
        return None
    return vector.ravel() if vector.size else None


def _is_bracketed(text: str) -> bool:
    """Not "(10, 20]", which is a range, nor "(3)", which is an accountant's negative number."""
    text = _WRAPPING.sub("", text).strip()
    return text[:1] + text[-1:] in ("[]", "{}") or (text[:1] + text[-1:] == "()" and ", " in text)


def _is_abridged(text: str) -> bool:
    return "..." in text and _is_bracketed(text) and _vector(text.replace("...", "")) is not None


def _why_not(cell: object, vector: Array | None, width: int | None) -> str:
    if vector is not None:
        return f"the vector has {len(vector):,} values where {width:,} are needed. Make all equally long."
    if isinstance(cell, str) and _is_abridged(cell):
        return 'the vector was saved with "..." for most of its values. Save it again with .tolist(), or as Parquet.'
    return f"{str(cell)[:60]!r} is not a vector of numbers."
