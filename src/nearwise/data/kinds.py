"""What kind of values a column holds, judged from its cells alone."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.data.dates import mostly_dates
from nearwise.data.roles import FEW_ROWS
from nearwise.data.schema import Kind
from nearwise.data.vectors import holds_vectors

_SAMPLE = 500
_FEW_VALUES = 20
# A word, or one letter of a script that puts no spaces between words
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def kind_of(column: pd.Series) -> Kind:
    """One of number, date, vector, text and category."""
    if column.dtype.kind in "biuf":
        return "number"
    if column.dtype.kind in "mM":
        return "date"
    present = column.dropna()
    sample = _filled(present.iloc[:: max(1, len(present) // _SAMPLE)]) or _filled(present)[:_SAMPLE]
    if not sample:
        return "number"
    if holds_vectors(sample):
        return "vector"
    texts = [cells.text(cell) for cell in sample]
    if mostly_dates(texts):
        return "date"
    if cells.mostly_numbers(texts) and not _are_codes(texts):
        return "number"
    return "text" if _is_free_text(texts) else "category"


def _filled(column: pd.Series) -> list[object]:
    return [cell for cell in column.tolist() if not (isinstance(cell, str) and cells.is_gap(cell))]


def _are_codes(texts: list[str]) -> bool:
    """Whole numbers among words, as in 2, 3, 4, "more" or in ticket numbers. A stray word is a slip instead."""
    if cells.has_fractions(texts):
        return False
    distinct = set(texts)
    if any(text[0] == "0" and text.isdecimal() and text.lstrip("0") in distinct for text in distinct):
        return True  # "01" beside "1"
    words = Counter(text for text in texts if not cells.is_number_like(text))
    if words.total() < max(2, len(texts) / 20):
        return False
    return len(distinct) <= _FEW_VALUES or len(words) >= FEW_ROWS


def _is_free_text(texts: list[str]) -> bool:
    """Cells that seldom repeat, and are sentences, or phrases whose words do repeat."""
    if 2 * len(set(texts)) <= len(texts):
        return False
    words = [[word for word in _WORD.findall(text[:400].lower()) if not word.isdecimal()] for text in set(texts)]
    length = np.mean([len(each) for each in words])
    counts = Counter(word for each in words for word in each)
    shared = sum(count for count in counts.values() if count > 1)
    return bool(length >= 4 or (length >= 1.5 and len(words) > _FEW_VALUES and 2 * shared > counts.total()))
