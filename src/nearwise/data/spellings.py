"""A column that only spells the label another way, such as `label_text` beside `label`."""

import re

import numpy as np
import pandas as pd

from nearwise.data.label_column import HINT
from nearwise.data.roles import FEW_ROWS
from nearwise.types import Array

_FORM = re.compile(r"(?i).*[ _.-](code|desc(ription)?|encoded|id|index|name|no|num(ber)?|str|text)")
_HEAD = 200  # rows that rule most columns out


def is_one_to_one(column: pd.Series, labels: Array) -> bool:
    """Whether each class has one value of its own, on enough rows to rule out chance. `labels` are codes."""
    if len(labels) < max(FEW_ROWS, 2 * (labels.max() + 1)):
        return False
    for rows in (slice(None, None, len(labels) // _HEAD + 1), slice(None)):
        values, own = pd.factorize(column.iloc[rows])[0], labels[rows]
        n_pairs = len(np.unique(values.astype(np.int64) * (labels.max() + 1) + own))
        if values.min() < 0 or not n_pairs == values.max() + 1 == len(np.unique(own)):
            return False
    return True


def is_named_like(name: str, label: str | None) -> bool:
    """A real feature may be one to one with the classes too, so the names must show that both mean the same."""
    shared = set(re.findall(r"[^\W_]+", name.lower())) & set(re.findall(r"[^\W_]+", (label or "").lower()))
    return bool(shared - {"column"} or HINT.fullmatch(name) or _FORM.fullmatch(name) or _FORM.fullmatch(label or ""))
