"""Rank the methods in a file of scores."""

import os
from typing import Any

from nearwise.errors import InputError
from nearwise.io.read import read_cells
from nearwise.study.ranking import Ranking, rank, rank_folds


def rank_file(
    path: str | os.PathLike[str],
    *,
    lower_is_better: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> Ranking:
    """`rank` for a table of data sets x methods, or one with the columns dataset, method and accuracy (or score).

    Folds are averaged within each data set. The folds of a single data set get the corrected t-test instead.
    """
    table, sign = read_cells(path, encoding=encoding), -1 if lower_is_better else 1
    named = table.rename(columns=str.lower)
    if not {"dataset", "method"} <= set(named.columns):
        if table.dtypes.iloc[0].kind != "f" or named.columns[0] in (
            "dataset",
            "data",
            "id",
            "name",
            "column 1",
        ):
            table = table.set_index(table.columns[0])
        return rank(sign * _numbers(table, path), **options)
    column = next((name for name in ("accuracy", "score") if name in named.columns), named.columns[-1])
    named[column] = sign * _numbers(named[[column]], path)[column]
    if len(empty := named[named[column].isna()]):
        raise InputError(f"The score of {empty['method'].iloc[0]!r} on {empty['dataset'].iloc[0]!r} is empty.")
    sizes = named.groupby("method")["model_bytes"].mean() if "model_bytes" in named else None
    if named["dataset"].nunique() > 1 or "fold" not in named:
        return rank(named.pivot_table(column, "dataset", "method", sort=False), sizes=sizes, **options)
    if options.get("control") or options.get("test", "holm") != "holm":
        raise InputError("The folds of one data set take only the corrected t-test, over all pairs.")
    folds = named.pivot_table(column, "fold", "method", sort=False)
    known = {"test_rows", "training_rows"} <= set(named.columns)
    share = named["test_rows"].sum() / named["training_rows"].sum() if known else 1 / max(min(len(folds), 10) - 1, 1)
    return rank_folds(folds, share, alpha=options.get("alpha", 0.05), sizes=sizes)


def _numbers(table: Any, path: Any) -> Any:
    if text := [name for name, dtype in table.dtypes.items() if dtype.kind != "f"]:
        raise InputError(f"Cannot read {path}: the column {text[0]!r} should hold scores, but holds text.")
    return table
