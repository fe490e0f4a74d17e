"""What a cell means: a number, a gap or text. Columns are converted one distinct value at a time."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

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
# A number may come with a limit such as "<" or "+", a currency or percent sign, and an accountant's brackets.
_DRESSED = re.compile(
    r"(?P<limit>[<>]=?|[≤≥])? ?(?P<open>\()?(?P<sign>[-+])?(?P<before>[$€£¥₹])? ?"
    r"(?P<digits>[-+]?[.,]?\d(?:[\d.,'’ ]*[\d.,])?(?:e[+-]?\d+)?) ?(?P<after>[%$€£¥₹])?(?(open)\))(?P<plus>\+)?"
)
_INFINITY = re.compile(r"[+-]?inf(?:inity)?")
_BEYOND = 1e-5  # "<3" is this share less than 3, so that the two keep their order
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


class Parts(NamedTuple):
    """A number as it was typed."""

    digits: str
    symbol: str = ""  # a currency sign, or "%"
    negative: bool = False
    beyond: int = 0  # −1 for "less than", and 1 for "more than"


def parts_of(cell: object) -> Parts | None:
    """None if it is no number."""
    if not (found := _DRESSED.fullmatch(_plain(cell))):
        return None
    negative = bool(found["open"]) or found["sign"] == "-"
    beyond = {"<": -1, ">": 1}.get(found["limit"], int(bool(found["plus"])))
    return Parts(found["digits"], found["before"] or found["after"] or "", negative, beyond)


def number(cell: object, decimal: str | None) -> float | None:
    """A cell's value, NaN for a gap, or None if it is text or its value depends on an unknown mark.

    >>> number("45%", "."), number("($1,200.50)", "."), number("<3", ".") < 3 < number("3+", ".")
    (0.45, -1200.5, True)
    """
    if isinstance(cell, int | float | Decimal | np.number):
        return float(cell)
    plain = _plain(cell)
    if plain in _GAPS:
        return math.nan
    if (value := _value(plain, decimal)) is not None:
        return value
    if (parts := parts_of(plain)) is None:
        return _TRUTH.get(plain)
    if (value := _value(parts.digits, decimal or _mark_of_amount(parts))) is None:
        return None
    value = (-value if parts.negative else value) / (100 if parts.symbol == "%" else 1)
    return value + parts.beyond * _BEYOND * (abs(value) or 1)


def _mark_of_amount(parts: Parts) -> str | None:
    """Money has no three decimals, so in "$1,200" and in "1.200 €" the mark is that of thousands."""
    if parts.symbol in ("", "%"):
        return None
    return "," if parts.symbol == "€" and re.search(r"\.\d{3}$", parts.digits) else "."


def _value(digits: str, decimal: str | None) -> float | None:
    mark = decimal or "."
    if not _NUMBER[mark].fullmatch(digits) or (decimal is None and "," in digits and _NUMBER[","].fullmatch(digits)):
        return None
    return float(re.sub(f"[{_THOUSANDS[mark]}]", "", digits).replace(",", "."))


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark under which more of the cells are numbers; "1,234" counts for both."""
    with_mark = (cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    marked = [parts.digits for parts in map(parts_of, islice(with_mark, 2000)) if parts]
    points, commas = (sum(1 for cell in marked if _NUMBER[mark].fullmatch(cell)) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def to_categories(column: pd.Series) -> pd.Categorical:
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # lists and dicts cannot be hashed
        codes, cells = pd.factorize(column.map(text, na_action="ignore"))
    values = [None if (value := text(cell)) in TEXT_GAPS else value for cell in cells.tolist()]
    return pd.Categorical(np.array([*values, None], dtype=object))[codes]


def _plain(cell: object) -> str:
    return unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-")


def _looks_numeric(plain: str) -> bool:
    return plain in _TRUTH or bool(_DRESSED.fullmatch(plain) or _INFINITY.fullmatch(plain))
