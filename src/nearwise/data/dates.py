"""Dates and times, in the usual spellings. A time of day stands on 1 January 1970, and a time zone becomes UTC."""

import re
import warnings

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.types import Array

_TIME = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DATES = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"(?:19|20)\d\d-[01]\d",
    r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d\d[-.]\d\d[-.]\d\d",
    rf"(?:[a-z]+,? )?(?:{_DAY}[- ]?{_MONTH}[-, ]*|{_MONTH} {_DAY},? )(?:\d\d)?\d\d",
)
_DATE = re.compile(rf"(?:(?:{'|'.join(_DATES)})(?:(?:t|,? +){_TIME} ?(?:z|utc|gmt|[+-]\d\d:?\d*)?)?|{_TIME})", re.I)
_SHORT = r"^(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4}|\d\d)\b"  # day and month in either order, and then the year
_DURATION = r"^-?\d+ days?\b"


def mostly_dates(texts: list[str]) -> bool:
    found = pd.Series([text for text in texts if _DATE.fullmatch(text) or _is_duration(text)][:50], dtype=object)
    if 2 * len(found) <= min(len(texts), 50):
        return False
    return bool((_parse(found, True).notna() | _parse(found, False).notna()).mean() > 0.5)


def to_dates(column: pd.Series, name: str, place: str, usual: bool | None = None) -> tuple[Array, bool | None]:
    """A column as datetime64, and whether its days stand first. Where it does not show that, `usual` decides."""
    if column.dtype.kind in "mM":
        stamps = column + pd.Timestamp(0) if column.dtype.kind == "m" else column
        return _naive(pd.to_datetime(stamps, utc=True)), usual
    codes, distinct = pd.factorize(column)
    texts = pd.Series([cells.text(cell) for cell in distinct.tolist()], dtype=object)
    day_first = _day_first(texts, name, usual)
    readable = np.array([bool(_DATE.fullmatch(text)) or _is_duration(text) for text in texts], bool)
    dates = _naive(_parse(texts.where(readable, ""), bool(day_first)))
    for wrong in np.flatnonzero(np.isnat(dates)):
        if not cells.is_gap(texts[wrong]):
            row = column.index[np.argmax(codes == wrong)]
            raise InputError(f"{place} {row}, column {name!r}: {texts[wrong][:60]!r} is not a date such as 2024-12-31.")
    return np.append(dates, np.datetime64("NaT", "us"))[codes], day_first


def to_seconds(column: pd.Series) -> Array:
    dates = to_dates(column, "", "")[0]
    return np.where(np.isnat(dates), np.nan, dates.astype(np.int64) / 1e6)


def _is_duration(text: str) -> bool:
    return bool(re.match(_DURATION, text)) and ":" in text


def _day_first(texts: pd.Series, name: str, usual: bool | None) -> bool | None:
    parts = texts.str.extract(_SHORT).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    days_first, months_first = (first > 12).any(), (second > 12).any()
    if days_first and months_first:
        one, other = texts[first.idxmax()], texts[second.idxmax()]
        raise InputError(f"column {name!r} has the day first in {one!r}, but not in {other!r}. Write one way.")
    if days_first or months_first:
        return bool(days_first)
    if len(parts) and (parts[1] == ".").all():  # nobody writes the month first with stops
        return True
    if usual is None and (first != second).any():
        raise InputError(
            f"in column {name!r}, day and month cannot be told apart, as in {texts[(first != second).idxmax()]!r}. "
            "Write the dates as 2024-12-31."
        )
    return usual


def _parse(texts: pd.Series, day_first: bool) -> pd.Series:
    """Most spellings are rewritten as ISO 8601, which parses fifty times as fast as the others."""

    def year_first(found: re.Match[str]) -> str:
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        century = "" if len(found[4]) == 4 else "20" if found[4] < "69" else "19"
        return f"{century}{found[4]}-{month:0>2}-{day:0>2}"

    texts = texts.str.replace(_SHORT, year_first, regex=True).str.replace(r"^(?=\d+:)", "1970-01-01 ", regex=True)
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us").copy()
    durations = texts.str.contains(_DURATION)
    # The general parser would swap an impossible month with the day.
    others = dates.isna() & ~durations & texts.str.contains("[a-zA-Z,]")
    if others.any():
        with warnings.catch_warnings(action="ignore"):
            dates[others] = pd.to_datetime(texts[others], format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    if durations.any():
        lengths = pd.to_timedelta(texts[durations].str.replace(",", ""), errors="coerce")
        dates[durations] = (pd.Timestamp(0, tz="UTC") + lengths).dt.as_unit("us")
    return dates


def _naive(dates: pd.Series) -> Array:
    return dates.dt.tz_localize(None).dt.as_unit("us").to_numpy()
