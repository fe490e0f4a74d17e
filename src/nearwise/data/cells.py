"""What a cell means: a number, a gap or text. Columns are converted one distinct value at a time."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

import numpy as np
import pandas as pd

from nearwise.errors import InputError
from nearwise.types import Array

# Among labels and categories "NA" and "None" are names like any other; among numbers they are gaps.
TEXT_GAPS = ("", "?")
_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")  # a spreadsheet's
NUMBER_GAPS = (*TEXT_GAPS, "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "NaT", *_ERRORS)
FORMULA = re.compile(r"'*[=+\-@\t\r]")  # text that a spreadsheet would run, or an escaped form of it

_GAPS = {gap.lower() for gap in NUMBER_GAPS}
_TRUTH = {"true": 1.0, "false": 0.0}
_THOUSANDS = {".": ", '’", ",": ". '’"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    )
    for mark, groups in _THOUSANDS.items()
}
# Wider than what is parsed, so that a column of "12%" or "(3)" is refused, and not taken for categories.
_NUMBER_LIKE = re.compile(r"[-+($€£ ]*[.,]?\d[\d.,'’ ]*(?:e[+-]?\d+)?[-)%$€£ ]*|[+-]?inf(?:inity)?")
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+(?:[eE][+-]\d+)?")


def text(cell: object) -> str:
    """A cell as text, the same whichever program and format stored it."""
    if isinstance(cell, bytes):
        cell = cell.decode()
    if isinstance(cell, list | np.ndarray):  # such as tags
        return " ".join(map(text, cell))
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    value = unicodedata.normalize("NFC", str(cell).strip("\0").strip())
    return value[1:] if value.startswith("'") and FORMULA.match(value) else value


def is_gap(cell: object) -> bool:
    return _plain(cell) in _GAPS


def is_number_like(cell: object) -> bool:
    return _looks_numeric(_plain(cell))


def mostly_numbers(cells: Iterable[object]) -> bool:
    votes = [_looks_numeric(plain) for plain in map(_plain, cells) if plain not in _GAPS]
    return 2 * sum(votes) > len(votes)


def has_fractions(values: Iterable[str]) -> bool:
    """Whether these are measurements, such as 5.1, which neither labels nor ids are."""
    return any(_FRACTION.fullmatch(value) and float(value.replace(",", ".")) % 1 for value in values)


def number(cell: object, decimal: str | None) -> float | None:
    """A cell's value, NaN for a gap, or None if it is text or its value depends on an unknown mark."""
    if isinstance(cell, int | float | Decimal | np.number):
        return float(cell)
    plain, mark = _plain(cell), decimal or "."
    if plain in _GAPS:
        return math.nan
    if not _NUMBER[mark].fullmatch(plain):
        return _TRUTH.get(plain)
    if decimal is None and "," in plain and _NUMBER[","].fullmatch(plain):
        return None
    return float(re.sub(f"[{_THOUSANDS[mark]}]", "", plain).replace(",", "."))


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark under which more of the cells are numbers; "1,234" counts for both."""
    with_mark = (cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    marked = [_plain(cell) for cell in islice(with_mark, 2000)]
    points, commas = (sum(1 for cell in marked if _NUMBER[mark].fullmatch(cell)) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def to_numbers(column: pd.Series, name: str, decimal: str | None, place: str) -> Array:
    """A column as finite numbers and NaN. The error names the first cell that is neither."""
    nullable = column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype)
    numbers = column.to_numpy(np.float64, na_value=np.nan) if nullable else column.to_numpy()
    if numbers.dtype == bool:
        return numbers.view(np.uint8)
    if numbers.dtype.kind not in "iuf":
        codes, cells = pd.factorize(column)
        decimal = decimal or decimal_mark(cells)
        parsed = (number(cell, decimal) for cell in cells.tolist())
        numbers = np.array([*(math.inf if value is None else value for value in parsed), math.nan])[codes]
    if (bad := np.isinf(numbers)).any():
        row = int(bad.argmax())
        cell = text(column.iloc[row])
        raise InputError(f"{place} {column.index[row]}, column {name!r}: {_why_not_number(cell, decimal)}")
    return numbers


def to_categories(column: pd.Series) -> pd.Categorical:
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # lists cannot be hashed
        codes, cells = pd.factorize(column.map(text, na_action="ignore"))
    values = [None if (value := text(cell)) in TEXT_GAPS else value for cell in cells.tolist()]
    return pd.Categorical(np.array([*values, None], dtype=object))[codes]


def _plain(cell: object) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-")


def _looks_numeric(plain: str) -> bool:
    return plain in _TRUTH or _NUMBER_LIKE.fullmatch(plain) is not None


def _why_not_number(cell: str, decimal: str | None) -> str:
    if decimal is None and "," in cell and number(cell, ",") is not None:
        return f"the comma in {cell!r} may mark decimals or thousands. Save it as 1.234 or 1234."
    mark = " with a decimal comma, as the others have" if decimal == "," else ""
    return (
        f"{cell[:60]!r} is not a finite number{mark}. Correct or empty the cell, "
        "or when fitting give the column to --nominal or --ignore."
    )
