"""A column of numbers as people type them: plain, or with one unit throughout."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import listing

# Such as "12 kg", "3.5mg/dL", "21 °C" and "80 m2"
_WITH_UNIT = re.compile(r"([^a-zA-Z]*?\d)\s*((?:°|[^\W\d_])(?:[^\W\d_]|[/°·.]){0,11}[23]?)")
MOST_SHARE = 2  # a larger bare number among percentages is more likely one that lacks its sign
_MOST_MIXED = 3  # units that a column of measurements may mix by mistake; with more, the letters are part of codes


def split_unit(cell: object) -> tuple[object, str]:
    """The cell without a unit that is a word, and its unit or sign, in lower case. That is "" if it has none."""
    if not isinstance(cell, str):
        return cell, ""
    if parts := cells.parts_of(cell):
        return cell, parts.symbol
    found = _WITH_UNIT.fullmatch(cell.strip())
    return (found[1], found[2].lower().rstrip(".")) if found and cells.parts_of(found[1]) else (cell, "")


def unit_of(texts: Iterable[object]) -> str:
    """The commonest unit of some cells, or "" if most have none."""
    units = Counter(split_unit(cell)[1] for cell in texts if not cells.is_gap(cell))
    return units.most_common(1)[0][0] if units else ""


def are_measurements(texts: list[str]) -> bool:
    """Whether most cells are numbers with a unit. Codes such as "12A" and "14C" have other letters by design."""
    split = [(text, *split_unit(text)) for text in set(texts)]
    measured = [(text, str(number), unit) for text, number, unit in split if unit]
    if 2 * len(measured) <= len(split) or len({number for _, number, _ in measured}) < 3:
        return False
    if len(units := {unit for _, _, unit in measured}) == 1:
        return True
    spaced_or_fractions = all(" " in text or "." in text for text, _, _ in measured)
    return len(units) <= _MOST_MIXED and len(split) > len(texts) / 4 > _MOST_MIXED and spaced_or_fractions


def to_numbers(column: pd.Series, name: str, decimal: str | None, place: str, unit: str = "") -> Array:
    """A column as finite numbers and NaN. The error names the first cell that is neither, or has another `unit`."""
    nullable = column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype)
    numbers = column.to_numpy(np.float64, na_value=np.nan) if nullable else column.to_numpy()
    if numbers.dtype == bool:
        return numbers.view(np.uint8)
    if numbers.dtype.kind not in "iuf":
        codes, distinct = pd.factorize(column)
        split = [split_unit(cell) for cell in distinct.tolist()]
        decimal = decimal or cells.decimal_mark(bare for bare, _ in split)
        parsed = (cells.number(bare, decimal) if _agrees(own, unit) else None for bare, own in split)
        numbers = np.array([*(math.inf if value is None else value for value in parsed), math.nan])[codes]
    if (bad := np.isinf(numbers)).any():
        row = int(bad.argmax())
        cell = cells.text(column.iloc[row])
        raise InputError(f"{place} {column.index[row]}, column {name!r}: {_why_not_number(cell, decimal, unit)}")
    return numbers


def _agrees(own: str, unit: str) -> bool:
    """A workbook stores an amount without its currency sign, and the same sheet as CSV has it."""
    return own in ("", unit) or (not unit and own in "$€£¥₹")


def check_percentages(column: pd.Series, numbers: Array, name: str) -> None:
    """In a column of percentages, a bare 0.45 is 45%, as a spreadsheet stores it. A bare 45 is a slip."""
    large = column[np.abs(numbers) > MOST_SHARE]
    if len(bare := [cell for cell in large.head(100) if not split_unit(cell)[1]]) > len(large.head(100)) / 2:
        raise InputError(f"column {name!r} holds percentages, but {listing(bare[:1])} has no %. Write 45% or 0.45.")


def _why_not_number(cell: str, decimal: str | None, unit: str) -> str:
    bare, own = split_unit(cell)
    if own and not _agrees(own, unit):
        usual = f"is in {unit!r}" if unit else "has no unit"
        return f"{cell[:60]!r} is in {own!r}, but the column {usual}. Use one unit throughout."
    if decimal is None and "," in cell and cells.number(bare, ",") is not None:
        return f"the comma in {cell!r} may mark decimals or thousands. Save it as 1.234 or 1234."
    mark = " with a decimal comma, as the others have" if decimal == "," else ""
    return (
        f"{cell[:60]!r} is not a finite number{mark}. Correct or empty the cell, "
        "or when fitting give the column to --nominal or --ignore."
    )
