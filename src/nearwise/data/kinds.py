"""What kind of values a column holds, judged from its cells alone."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.data.dates import mostly_dates
from nearwise.data.numbers import are_measurements
from nearwise.data.photos import are_photos
from nearwise.data.roles import FEW_ROWS
from nearwise.data.schema import Kind
from nearwise.data.vectors import holds_vectors

_SAMPLE = 500
_FEW_VALUES = 20
_SENTENCE, _PHRASE = 4, 1.5  # words, in the mean
_SHARED = 1 / 3  # of the words of phrases, which must come in several of them; names of people share fewer
# A word, or one letter of a script that puts no spaces between words
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_LETTER = re.compile(r"[^\W\d_]")


def kind_of(column: pd.Series) -> Kind:
    """One of number, date, vector, photo, text and category."""
    if column.dtype.kind in "biuf":
        return "number"
    if column.dtype.kind in "mM":
        return "date"
    sample = sample_of(column)
    if not sample:
        return "number"
    if are_photos(sample):
        return "photo"
    if holds_vectors(sample):
        return "vector"
    texts = [cells.text(cell) for cell in sample]
    if mostly_dates(texts):
        return "date"
    if (cells.mostly_numbers(texts) and not _are_codes(texts)) or are_measurements(texts):
        return "number"
    return "text" if _is_free_text(texts) else "category"


def sample_of(column: pd.Series) -> list[object]:
    """Some cells that are no gaps, from all over the column."""
    present = column.dropna()
    return _filled(present.iloc[:: max(1, len(present) // _SAMPLE)]) or _filled(present)[:_SAMPLE]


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
    """Sentences, unless they are a few fixed answers. How often each repeats says nothing: a log repeats them all."""
    distinct = set(texts)
    varied = len(distinct) > _FEW_VALUES or 2 * len(distinct) > len(texts)
    return varied and _mean_length(_words(distinct)) >= _SENTENCE


def are_phrases(values: Collection[str]) -> bool:
    return _mean_length(_words(values)) >= _PHRASE


def share_words(values: Collection[str]) -> bool:
    """Whether many short values have words in common, as titles do, or a shop's name before a reference number."""
    words = _words(values)
    counts = Counter(word for each in words for word in set(each))
    shared = [count for count in counts.values() if count > 1]
    spaced = np.mean([len(_WORD.findall(value)) for value in islice(values, _SAMPLE)]) >= _PHRASE
    return bool(spaced and len(values) > _FEW_VALUES and len(shared) > 1 and sum(shared) > _SHARED * counts.total())


def _words(values: Collection[str]) -> list[list[str]]:
    some = islice(sorted(values), 0, None, len(values) // (2 * _SAMPLE) + 1)
    return [[word for word in _WORD.findall(value[:400].lower()) if _LETTER.search(word)] for value in some]


def _mean_length(words: list[list[str]]) -> float:
    return sum(map(len, words)) / max(len(words), 1)
