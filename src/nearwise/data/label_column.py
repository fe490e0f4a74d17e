"""Which column is the label, where neither the user nor a name such as "label" says so; and rows that have none."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.dataset import Dataset
from nearwise.data.kinds import kind_of
from nearwise.data.table import Table
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import counted, listing

# Such a name speaks for a column, but only where the last one cannot be the label: it may as well be a feature's.
HINT = re.compile(
    r"(?i)(.*[ _.-])?(category|class|diagnosis|intent|label|outcome|queue|sentiment|species|target|topic|y)s?"
    r"([ _.-]?(code|id|name|text))?"
)
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_SPLIT = re.compile(r"(?i)split|fold|partition|subset")
_SAMPLE = 2000  # rows that show whether a column could be the label
_MOST_RIVALS = 200  # columns that are looked through when the last one can be the label
_LEAST_FLAGS = 3  # with two, the first is more likely a feature than a tag
_TAG_SEPARATORS = re.compile(r"\s*[|;,]\s*")


def last_column(table: Table, among: Sequence[int]) -> int:
    """The last, but for any whose name says that it is an id or a split."""
    names = table.names
    fitting = [j for j in among if HINT.fullmatch(names[j]) or not _names_no_label(names[j], table.header)]
    return fitting[-1] if len(fitting) > 1 else among[-1]


def _names_no_label(name: str, header: bool) -> bool:
    return roles.surely_id(name, header) or _SPLIT.fullmatch(name) is not None


def settle_label(table: Table, frame: pd.DataFrame, last: int, among: Sequence[int]) -> tuple[int, list[str]]:
    """The `last` column if it can be the label, or else the one that can. The notes name any others that would do."""
    names, values = table.names, cells.to_categories(frame[last])
    sample = frame.iloc[:: max(1, len(frame) // _SAMPLE)]
    reason = roles.why_not_label(values.dropna())
    others = [j for j in among if j != last and not _names_no_label(names[j], table.header)]
    rivals = [j for j in others[0 if reason else -_MOST_RIVALS :] if _may_be_label(sample[j])]
    if reason is None and 2 * values.isna().sum() > len(values) and rivals:
        reason = "is empty in most rows"
        rivals += [last] * bool(values.notna().sum() > roles.FEW_ROWS)
    if reason is None and rivals and len(values.categories) == len(values) and kind_of(sample[last]) == "text":
        reason = "holds sentences"
    if reason is None:
        _refuse_flags_for_classes(table, sample, last, others)
        rivals = [j for j in rivals if HINT.fullmatch(names[j]) or _is_alike(sample[j], sample[last])]
        note = f"the last column is taken as the label, and {listing((names[j] for j in rivals), 3)} would do too"
        return last, [f"{note} (--label)"] if rivals else []
    hinted = [j for j in rivals if HINT.fullmatch(names[j])]
    # A last column of measurements may be what the user wants to predict, so there only a name can tell.
    sure = hinted or ([] if kind_of(sample[last]) == "number" and not _has_words(sample, rivals) else rivals)
    if len(sure) == 1:
        return sure[0], [f"{names[sure[0]]!r} is taken as the label, since {names[last]!r} {reason}"]
    advice = f"; the candidates are {listing(names[j] for j in rivals)}" if rivals else ""
    raise InputError(
        f"the last column, {names[last]!r}, does not look like a label: it {reason}. "
        f"Name the label column with --label{advice}."
    )


def _is_alike(column: pd.Series, label: pd.Series) -> bool:
    """Beside a label of words, numbers are no serious rival. Nor is a column with gaps, or with far more values."""
    if column.isna().any() or column.nunique() > max(roles.FEW_ROWS, 2 * label.nunique()):
        return False
    return kind_of(label) == "number" or kind_of(column) != "number"


def _has_words(sample: pd.DataFrame, columns: Sequence[int]) -> bool:
    return any(kind_of(sample[j]) != "number" for j in columns)


def _may_be_label(column: pd.Series) -> bool:
    if column.dtype.kind == "f" and (column.to_numpy(float, na_value=0) % 1 > 0).any():
        return False
    if 2 * column.isna().sum() > len(column) or kind_of(column) not in ("number", "category", "text"):
        return False
    values = cells.to_categories(column).dropna()
    return len(values.categories) < len(values) and not roles.why_not_label(values)


def _refuse_flags_for_classes(table: Table, sample: pd.DataFrame, last: int, others: Sequence[int]) -> None:
    """A flag column for each class or tag is no label beside features: the other flags would give it away."""

    def is_flag(j: int) -> bool:
        return sample[j].nunique() == 2 and {cells.number(cell, ".") for cell in sample[j].dropna().unique()} == {0, 1}

    flags = []
    for j in [last, *others[::-1]]:
        if not table.header or not is_flag(j):
            break
        flags.append(j)
    rest = [j for j in others if j not in flags]
    if len(flags) < _LEAST_FLAGS or not rest:
        return
    one_in_each_row = (sample[flags].map(lambda cell: cells.number(cell, ".")).sum(axis=1) == 1).all()
    if one_in_each_row or all(kind_of(sample[j]) in ("text", "photo") for j in rest):
        raise InputError(
            f"{listing(table.names[j] for j in flags[::-1])} look like a flag for each class or tag, and a row can "
            "have only one label. Put the labels in one column, or name one flag with --label and --ignore the others."
        )


def several_labels_note(classes: Sequence[object]) -> list[str]:
    """Labels such as "a|b" and "['a', 'b']" hold several tags if their parts occur in other labels too."""
    parts = [_TAG_SEPARATORS.split(re.sub(r"[\[\]'\"]", "", str(name))) for name in classes]
    alone = {own[0] for own in parts if len(own) == 1}
    joined = [name for name, own in zip(classes, parts, strict=True) if len(own) > 1 and alone.issuperset(own)]
    note = f"labels such as {listing(joined[:1])} seem to hold several tags, but each mix of them counts as one class"
    return [note] if joined else []


def unlabelled_note(places: Sequence[int], place: str = "row") -> str:
    return f"set aside as having no label: {counted(len(places), 'row')}, first {place} {places[0]}"


def only_labelled(dataset: Dataset) -> Dataset:
    """Later rows, without those that have no label."""
    if dataset.y is None or not (missing := pd.isna(dataset.y)).any():
        return dataset
    note = unlabelled_note((np.flatnonzero(missing) + 1).tolist())
    return replace(
        dataset,
        X=dataset.X[~missing],
        y=dataset.y[~missing],
        summary=f"{dataset.summary}; {note}",
        id_columns=[ids[~missing] for ids in dataset.id_columns],
        groups=None if dataset.groups is None else dataset.groups[~missing],
    )


def check_unlabelled_rows(table: Table, frame: pd.DataFrame, label: int, missing: Array) -> None:
    """A first row of units or a last row of totals has no label either, but is no row of data."""
    name = table.names[label]
    if missing.all():
        raise InputError(f"no row has a value in {name!r}. --label chooses another label column.")
    sample = frame[~missing].head(_SAMPLE)
    numeric = [j for j in frame.columns[:_MOST_RIVALS] if j != label and kind_of(sample[j]) == "number"]
    if missing[0] and any(cells.number(frame[j].iloc[0], table.decimal or ".") is None for j in numeric):
        raise InputError(f"{table.place} {frame.index[0]} has no value in {name!r}. Remove it if it holds units.")
    if missing[-1] and _are_totals(frame, numeric, table.decimal or "."):
        raise InputError(f"{table.place} {frame.index[-1]} has no value in {name!r}. Remove this row of totals.")


def _are_totals(frame: pd.DataFrame, numeric: Sequence[int], decimal: str) -> bool:
    if any(cells.text(cell).lower().rstrip(":") in TOTALS for cell in frame.iloc[-1]):
        return True
    columns = (frame[j].map(lambda cell: cells.number(cell, decimal)).astype(float) for j in numeric[:3])
    return any(each.iloc[-1] > each.iloc[:-1].max() and np.isclose(2 * each.iloc[-1], each.sum()) for each in columns)
