"""Rank the methods in a file of scores."""

import os
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from nearwise.errors import InputError
from nearwise.io.read import read_cells
from nearwise.study.ranking import Ranking, rank, rank_folds
from nearwise.words import listing

_NAMES_OF_ROWS = ("dataset", "data", "id", "name", "column 1", "fold", "run", "seed", "year")
_METHOD_WORDS, _DATASET_WORDS = "method|algo|model|classifier|clf|learner|estimator|system", "data|task|problem|bench"
_NOT_SCORES = ("dataset", "method", "fold")


def rank_file(
    path: str | os.PathLike[str],
    *,
    score: str | None = None,
    lower_is_better: bool = False,
    encoding: str | None = None,
    **options: Any,
) -> Ranking:
    """`rank` for a table of data sets x methods, or for one with a line for each data set and method.

    Folds are averaged within each data set. The folds of a single data set get the corrected t-test instead.
    """
    table = read_cells(path, encoding=encoding)
    sign = -1 if lower_is_better else 1
    roles = _roles(table)
    lines = table.rename(columns=roles or str.lower)
    score = "score" if roles else score
    if {"fold", "method"} <= set(lines.columns) and "dataset" not in lines:
        lines["dataset"] = "data"
    if {"dataset", "method"} <= set(lines.columns):
        table = _from_lines(lines, score.lower() if score else _score_column(lines, lower_is_better))
        options["sizes"] = lines.groupby("method")["model_bytes"].mean() if "model_bytes" in lines else None
    elif _names_rows(table):
        table = table.set_index(table.columns[0])
    if text := [name for name, dtype in table.dtypes.items() if dtype.kind != "f"]:
        raise InputError(f"Cannot read {path}: the column {text[0]!r} should hold scores, but holds text.")
    if str(table.index.name).lower() != "fold":
        ranking = rank(sign * table, **options)
        return replace(ranking, mean_scores=sign * ranking.mean_scores)
    if options.pop("control", None) or options.pop("test", "holm") != "holm":
        raise InputError("The folds of one data set take only the corrected t-test, over all pairs.")
    known = {"test_rows", "training_rows"} <= set(lines.columns)
    share = lines["test_rows"].sum() / lines["training_rows"].sum() if known else 1 / max(min(len(table), 10) - 1, 1)
    ranking = rank_folds(sign * table, share, **options)
    return replace(
        ranking, mean_scores=ranking.mean_scores.rename("mean score, negated" if lower_is_better else "mean score")
    )


def _roles(table: pd.DataFrame) -> dict[str, str] | None:
    """Which is which, if the table has three columns and a line for each pair of a data set and a method.

    Names decide where they can. Otherwise the methods are the column of text with fewer values.
    """
    numeric = [name for name, dtype in table.dtypes.items() if dtype.kind == "f"]
    if table.shape[1] != 3 or not 0 < len(numeric) < 3:
        return None
    score = max(reversed(numeric), key=lambda name: table[name].nunique())
    keys = [name for name in table.columns if name != score]
    if any(table[name].is_unique for name in keys if name not in numeric) and len(numeric) == 2:
        return None  # two methods, side by side

    def evidence_of_methods(name: str) -> tuple[bool, int, int, float]:
        hint = bool(re.search(_METHOD_WORDS, name.lower())) - bool(re.search(_DATASET_WORDS, name.lower()))
        return name not in numeric, hint, -table[name].nunique(), -table.groupby(name)[score].mean().var()

    dataset, method = sorted(keys, key=evidence_of_methods)
    return {dataset: "fold" if dataset.lower() == "fold" else "dataset", method: "method", score: "score"}


def _names_rows(table: pd.DataFrame) -> bool:
    """Whether the first column is no method: it is text, is named so, or counts where the others measure."""
    first = table.iloc[:, 0]
    rest = table.iloc[:, 1:].select_dtypes("number")
    if first.dtype.kind != "f" or table.columns[0].lower() in _NAMES_OF_ROWS:
        return True
    counts = (first.diff()[1:] == 1).all() or ((rest % 1 > 0).any().all() and first.max() > 2 * rest.max(axis=None))
    return bool((first % 1 == 0).all() and first.is_unique and counts)


def _score_column(lines: pd.DataFrame, lower_is_better: bool) -> str:
    found = [name for name in lines.select_dtypes("number").columns if name not in _NOT_SCORES]
    if "accuracy" in found and not lower_is_better:
        return "accuracy"
    if len(found) != 1:
        raise InputError(f"Choose the column to rank by with --score. Those with numbers: {listing(found) or 'none'}.")
    return found[0]


def _from_lines(lines: pd.DataFrame, column: str) -> pd.DataFrame:
    if column not in lines.select_dtypes("number"):
        raise InputError(f"There is no column of numbers named {column!r}.")
    if len(empty := lines[lines[column].isna()]):
        raise InputError(f"The score of {empty['method'].iloc[0]!r} on {empty['dataset'].iloc[0]!r} is empty.")
    by_fold = lines["dataset"].nunique() == 1 and "fold" in lines
    return lines.pivot_table(column, "fold" if by_fold else "dataset", "method", sort=False)
