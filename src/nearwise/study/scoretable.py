"""A table of scores with a column for each method: its checks, its ranks, and a test of each pair of columns."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd

from nearwise.errors import InputError
from nearwise.study import significance
from nearwise.study.significance import Significance
from nearwise.types import Array, Data


def checked_scores(table: Data, unit: str) -> pd.DataFrame:
    """The table as finite floats, with text for method names and `unit` as the name of its index."""
    table = pd.DataFrame(table)
    methods = pd.Index([str(name) for name in table.columns])
    if methods.empty:
        raise InputError("The table has no methods. Give one column of scores for each method.")
    if methods.has_duplicates:
        raise InputError(f"Two methods are named {methods[methods.duplicated()][0]!r}. Rename one of them.")
    if len(table) < 2:
        raise InputError(
            f"A test needs at least 2 {unit}s, to see how much the differences between methods vary; "
            f"the table has {len(table)}."
        )
    values = table.astype(object).apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    unusable = np.argwhere(~np.isfinite(values))
    if len(unusable):
        row, column = unusable[0]
        cell = table.iat[row, column]
        fault = "is empty" if pd.isna(cell) is True or cell == "" else f"is '{cell}', not a finite number"
        count = f" ({len(unusable)} cells are unusable)" if len(unusable) > 1 else ""
        raise InputError(
            f"The score of {methods[column]!r} on {unit} '{table.index[row]}' {fault}{count}. "
            f"Give a number, or leave out that method or {unit}."
        )
    return pd.DataFrame(values, table.index.to_flat_index().rename(unit), methods)


def ranks_of(scores: pd.DataFrame) -> pd.DataFrame:
    """Each method's rank within each row. 1 is best, and equal scores share their ranks."""
    return pd.DataFrame(significance.shared_ranks(scores.to_numpy()), scores.index, scores.columns)


def compare_pairs(
    values: pd.DataFrame, test: Callable[[Array, Array], Significance], control: str | None = None
) -> pd.DataFrame:
    """The table `Ranking.holm`: every pair of methods, or only those with the `control`, clearest first."""
    rows = []
    for a, b in combinations(values.columns, 2):
        if control in (None, a, b):
            statistic, pvalue = test(values[a].to_numpy(), values[b].to_numpy())
            rows.append((a, b, pvalue) if statistic >= 0 else (b, a, pvalue))
    pairs = pd.DataFrame(rows, columns=["a", "b", "pvalue"]).astype({"pvalue": float})
    pairs["adjusted"] = significance.holm(pairs.pvalue.to_numpy())
    return pairs.sort_values("pvalue", kind="stable", ignore_index=True)
