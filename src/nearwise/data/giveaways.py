"""Columns that give the label away. A model that reads one looks perfect, and fails where it is not yet known."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nearwise.data.origins import as_words
from nearwise.data.rows import Rows
from nearwise.data.schema import NUMERIC
from nearwise.types import Array, is_sparse
from nearwise.words import listing

_SAMPLE, _MOST_COLUMNS = 2000, 1000  # among more columns, one that parts the classes is a finding and no slip
_LEAST_OTHERS = 15  # rows outside the largest class; fewer may be told apart by chance
_MOST_ERRORS = 0.02  # as a share of those rows


def giveaway_notes(rows: Rows, classes: Array, codes: Array) -> list[str]:
    schema = rows.schema
    if not schema.named or not 1 < len(schema.features) <= _MOST_COLUMNS or is_sparse(rows.numbers):
        return []
    step = slice(None, None, len(rows) // _SAMPLE + 1)
    rows, codes = rows.take(step), codes[step]
    others = len(codes) - np.bincount(codes).max()
    if others < _LEAST_OTHERS:
        return []
    found = [name for name, errors in _errors_alone(rows, classes, codes) if errors <= _MOST_ERRORS * others]
    if not found:
        return []
    return [
        f"The label can be read from {listing(found, 3)} alone. "
        "If that is not known yet when predicting, leave it out with --ignore."
    ]


def _errors_alone(rows: Rows, classes: Array, codes: Array) -> Iterator[tuple[str, float]]:
    """For each column, about how many rows a rule on it alone would get wrong."""
    start = 0
    for column in rows.schema.of_kind(*NUMERIC):
        if column.width == 1:
            yield column.name, _changes_in_order(rows.numbers[:, start], codes)
        start += column.width
    for column, values in zip(rows.schema.of_kind("category"), rows.categories.T, strict=True):
        yield column.name, _errors_by_value(values, codes)
    names = [as_words(name).lower() for name in classes]
    for column, texts in zip(rows.schema.of_kind("text"), rows.texts.T, strict=True):
        words = [as_words(text).lower() for text in texts]
        lacking = sum(names[code] not in text for code, text in zip(codes, words, strict=True))
        misleading = sum(names[code - 1] in text for code, text in zip(codes, words, strict=True))
        yield column.name, lacking + misleading


def _errors_by_value(values: Array, codes: Array) -> float:
    """Those outside each value's commonest class. A value that comes once shows nothing, and counts as an error."""
    counts = pd.Series(codes).groupby([values, codes]).size().groupby(level=0).max()
    return len(codes) - counts[counts > 1].sum()


def _changes_in_order(numbers: Array, codes: Array) -> float:
    """How often the class changes along the sorted values, beyond once for each class. Gaps sort last."""
    ties = np.random.default_rng(0).random(len(codes))  # so that a file that is sorted by class shows no order
    changes = np.count_nonzero(np.diff(codes[np.lexsort((ties, numbers))]))
    return (changes + 1 - len(np.unique(codes))) / 2
