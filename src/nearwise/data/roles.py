"""Which column is the label, and which only name the rows."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import listing

LABEL_NAMES = ("class", "label", "target", "@@class@@")
# "id", "patient_id", "SampleID", and what pandas calls a saved index
_ID = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]")
# These may name a measurement too, so their values must all differ as well.
_MAYBE_ID = re.compile(r"(?i)#|index|idx|key|no\.?|nr\.?|(row|sample|file)?[ _.]?(names?|number)?")
# These name whom a row is of, if their values have digits. Otherwise "subject" may well be a topic.
_PERSON = re.compile(r"(?i)(patient|participant|donor|subject)([ _.]?(no\.?|nr\.?|number|code))?")
# Such an id names a thing that later rows share too, so it is a code to learn from, and no group to hold out.
_CODE = re.compile(
    r"(?i)(.*[ _.-])?(agent|branch|brand|campaign|carrier|category|channel|city|country|dep(artmen)?t|district"
    r"|manager|merchant|mgr|plan|region|role|segment|shop|state|status|store|supplier|team|type|vendor|zone)[ _.-]?id"
)
_COUNTED = re.compile(r"(?i)(.*[ _.-])?(age|day|month|week|year)s?")  # these may count up as a row number does
FEW_ROWS = 10  # in so few, values may all differ by chance


def find_column(names: Sequence[str], wanted: str) -> int | None:
    """The column of this name, or else of this name in another letter case."""
    if wanted in names:
        return names.index(wanted)
    return next((j for j, name in enumerate(names) if name.casefold() == wanted.casefold()), None)


def chosen_column(names: Sequence[str], wanted: str) -> int:
    """The column that an option gives by its name or by its number, counted from 1."""
    if (found := find_column(names, cells.text(wanted))) is not None:
        return found
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    raise InputError(f"it has no column {wanted!r}. Its columns are {listing(names)}.")


def named_label(names: Sequence[str], among: Sequence[int]) -> int | None:
    found = [j for j in among if names[j].lower() in LABEL_NAMES]
    if len(found) > 1 and found[-1] != among[-1]:
        raise InputError(f"the label may be {listing(names[j] for j in found)}. Choose one with --label.")
    return found[-1] if found else None


def why_not_label(values: pd.Categorical) -> str | None:
    n_classes = len(values.categories)
    if n_classes < 2:
        return "has fewer than two values"
    if cells.has_fractions(values.categories):
        return "holds fractions"
    if len(values) > FEW_ROWS and 2 * n_classes > len(values):
        return f"has {n_classes:,} values in {len(values):,} rows"
    return None


def named_like_ids(names: Sequence[str], header: bool, among: Iterable[int]) -> list[int]:
    return [
        j for j in among if surely_id(names[j], header) or _MAYBE_ID.fullmatch(names[j]) or _PERSON.fullmatch(names[j])
    ]


def is_named_id(name: str, header: bool, column: pd.Series) -> bool:
    sample = [value for cell in column.head(100).dropna() if (value := cells.text(cell))]
    if not sample or cells.has_fractions(sample):
        return False
    if _CODE.fullmatch(name) and 2 * column.nunique() <= len(column):
        return False
    if _PERSON.fullmatch(name) and all(re.search(r"\d", value) for value in sample) and column.nunique() > 2:
        return True
    return surely_id(name, header) or column.is_unique


def is_code(name: str) -> bool:
    return _CODE.fullmatch(name) is not None


def names_people(name: str) -> bool:
    """Whether an id of this name says whom a row is of. One person may well have several rows."""
    return _PERSON.fullmatch(re.sub(r"(?i)[ _.-]?id$", "", name)) is not None


def is_row_names(values: pd.Categorical) -> bool:
    """Text that hardly ever repeats can tell a model nothing about another row."""
    return len(values) >= FEW_ROWS and len(values.categories) > 0.9 * len(values)


def is_counter(name: str, values: Array) -> bool:
    """Whole numbers that count the rows, wherever they start: in order with a few jumps, or shuffled."""
    head = values[: 2 * FEW_ROWS].astype(np.float64)
    if len(values) < FEW_ROWS or _COUNTED.fullmatch(name) or (head % 1).any() or len(np.unique(head)) < 0.8 * len(head):
        return False
    values = values.astype(np.float64)
    distinct = np.unique(values)
    if (distinct % 1).any() or len(distinct) < 0.9 * len(values):
        return False
    steps = np.diff(values)
    if max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.8:
        return True
    # Measurements that lie this close together would repeat some twenty times or more.
    places = np.ptp(distinct) / np.gcd.reduce(np.diff(distinct).astype(np.int64))
    return bool(len(distinct) == len(values) and len(values) ** 2 > 40 * places)


def surely_id(name: str, header: bool) -> bool:
    return _ID.fullmatch(name) is not None or (header and name == "column 1")
