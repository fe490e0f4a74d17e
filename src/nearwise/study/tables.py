"""Tables for people: numbers rounded for reading, and users' text kept as text in Markdown and LaTeX."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


def percent(share: float) -> str:
    return "" if pd.isna(share) else f"{100 * share:.1f}"


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"


def file_size(count: float) -> str:
    if pd.isna(count):
        return ""
    return f"{count / 1e6:.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "accuracy": ("accuracy %", percent),
    "deviation": ("±", percent),
    "balanced_accuracy": ("balanced %", percent),
    "macro_f1": ("macro F1 %", percent),
    "fit_seconds": ("fit", _seconds),
    "predict_seconds": ("predict", _seconds),
    "model_bytes": ("size", file_size),
    "share": ("% of the class", percent),
    "bad_share": ("bad neighbours %", percent),
    "its_share": ("its part %", percent),
    "taken_for": ("taken for", str),
    "mostly_from": ("mostly from", str),
    "pvalue": ("p", "{:.3g}".format),
    "adjusted": ("adjusted p", "{:.3g}".format),
}


def readable(table: pd.DataFrame, floats: Callable[[Any], str] = percent) -> pd.DataFrame:
    """Every cell as text, with a named index as the first column. Other columns of floats go through `floats`."""
    table = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
    headings, columns = [], []
    for name, column in table.items():
        usual = floats if column.dtype.kind == "f" else "{:,}".format if column.dtype.kind in "iu" else str
        heading, show = _COLUMNS.get(name, (str(name), str if name == "class" else usual))
        headings.append(heading)
        columns.append([show(cell) for cell in column])
    return pd.DataFrame(zip(*columns, strict=True), columns=headings, dtype=object)


def is_numeric(column: pd.Series) -> bool:
    return all(re.fullmatch(r"([-+]?[\d.,]+(e[-+]\d+)?( \w+)?)?", cell) for cell in column)


def _lines(table: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(" ".join(cell.split())) for cell in line] for line in [table.columns, *table.to_numpy()]]


def markdown(table: pd.DataFrame) -> str:
    head, *body = _lines(table, lambda text: re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text))
    rule = ["---:" if is_numeric(column) else "---" for _, column in table.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, rule, *body])


def latex(table: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\~^<>|\[*&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), text)

    head, *body = (" & ".join(line) + r" \\" for line in _lines(table, escape))
    sides = "".join("r" if is_numeric(column) else "l" for _, column in table.items())
    return "\n".join([rf"\begin{{tabular}}{{{sides}}}", head, r"\hline", *body, r"\end{tabular}", ""])
