"""Which column is the label, and which only name the rows."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from nearwise.errors import InputError
from nearwise.io import cells
from nearwise.io.dataset import listing

LABEL_NAMES = ("class", "label", "target")
# "id", "patient_id", "SampleID", and what pandas calls a saved index
_ID = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|unnamed: \d+|__index_level_\d+__)|.*[a-z]I[dD]")
# These may name a measurement too, so their values must all differ as well.
_MAYBE_ID = re.compile(r"(?i)#|index|idx|key|no\.?|nr\.?|(row|sample|file)?[ _.]?(names?|number)?")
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


def check_last_is_label(frame: pd.DataFrame, names: Sequence[str], label: int, values: pd.Categorical) -> None:
    if reason := why_not_label(values):
        sample = frame.iloc[:: max(1, len(frame) // 2000)]
        candidates = [names[j] for j in frame if j != label and _may_be_label(sample[j])]
        advice = f"; the candidates are {listing(candidates)}" if candidates else ""
        raise InputError(
            f"the last column, {names[label]!r}, does not look like a label: it {reason}. "
            f"Name the label column with --label{advice}."
        )


def named_like_ids(names: Sequence[str], header: bool, among: Iterable[int]) -> list[int]:
    return [j for j in among if _surely_id(names[j], header) or _MAYBE_ID.fullmatch(names[j])]


def is_named_id(name: str, header: bool, column: pd.Series) -> bool:
    sample = [value for cell in column.head(100).dropna() if (value := cells.text(cell))]
    return bool(sample) and not cells.has_fractions(sample) and (_surely_id(name, header) or column.is_unique)


def is_row_names(values: pd.Categorical) -> bool:
    """Text that hardly ever repeats can tell a model nothing about another row."""
    return len(values) >= FEW_ROWS and len(values.categories) > 0.9 * len(values)


def is_row_numbers(values: np.ndarray) -> bool:
    return len(values) >= FEW_ROWS and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _surely_id(name: str, header: bool) -> bool:
    return _ID.fullmatch(name) is not None or (header and name == "column 1")


def _may_be_label(column: pd.Series) -> bool:
    return 2 * column.nunique() <= max(len(column), 2 * FEW_ROWS) and not why_not_label(cells.to_categories(column))
