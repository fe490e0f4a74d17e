"""Score tables for a paper: booktabs, ±, the winner in bold, and mean ranks."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from nearwise.study.ranking import Ranking
from nearwise.study.tables import percent, readable
from nearwise.study.trial import Trial

_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


def methods_table(trial: Trial, table: pd.DataFrame) -> str:
    """A line for each method on one data set."""
    cells = readable(table.drop(columns="deviation")).map(_escaped)
    scores = (_score(trial, method, method == trial.choice) for method in table.index)
    cells.isetitem(1 + table.columns.get_loc(trial.measure), list(scores))
    cells["method"] = [
        _bold(name, method == trial.choice) for name, method in zip(cells["method"], table.index, strict=True)
    ]
    if trial.ranking and len(trial.folds) > 1:
        cells["mean rank"] = [f"{trial.ranking.mean_ranks[method]:.2f}" for method in table.index]
    return _tabular(list(cells.columns), cells.to_numpy().tolist())


def datasets_table(trials: Iterable[Trial], methods: Sequence[str], ranking: Ranking | None) -> str:
    """A line for each data set, with its best score in bold."""
    lines = []
    for trial in trials:
        scores = trial.summary[trial.measure].reindex(methods)
        best = np.isclose(scores, scores.max())
        lines.append([_escaped(trial.name), *(_score(trial, *each) for each in zip(methods, best, strict=True))])
    if ranking is None:
        return _tabular(["dataset", *methods], lines)
    ranks = ranking.mean_ranks.reindex(methods)
    last = ["--" if pd.isna(rank) else _bold(f"{rank:.2f}", name == ranking.winner) for name, rank in ranks.items()]
    return _tabular(["dataset", *methods], lines, [["mean rank", *last]])


def _score(trial: Trial, method: str, bold: bool) -> str:
    if method not in trial.methods:
        return "--"
    mean, deviation = trial.summary.loc[method, [trial.measure, "deviation"]]
    return _bold(percent(mean), bold) + ("" if pd.isna(deviation) else rf" $\pm$ {percent(deviation)}")


def _bold(text: str, bold: bool) -> str:
    return rf"\textbf{{{text}}}" if bold else text


def _escaped(text: str) -> str:
    return re.sub(r"[\\~^<>|\[*&%$#_{}]", lambda found: _ESCAPES.get(found[0], "\\" + found[0]), " ".join(text.split()))


def _tabular(headings: Sequence[str], *parts: Sequence[Sequence[str]]) -> str:
    blocks = ("".join(" & ".join(line) + " \\\\\n" for line in part) for part in ([[*map(_escaped, headings)]], *parts))
    start = rf"\begin{{tabular}}{{l{'r' * (len(headings) - 1)}}} % needs \usepackage{{booktabs}}"
    return f"{start}\n\\toprule\n" + "\\midrule\n".join(blocks) + "\\bottomrule\n\\end{tabular}\n"
