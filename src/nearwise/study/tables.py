"""Tables for people: numbers rounded for reading, and users' text kept as text in Markdown and LaTeX."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd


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
    "precision": ("precision %", percent),
    "recall": ("recall %", percent),
    "tested": ("times tested", "{:,}".format),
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
        if name == "deviation" and column.isna().all():  # one test set has none
            continue
        usual = floats if column.dtype.kind == "f" else "{:,}".format if column.dtype.kind in "iu" else str
        heading, show = _COLUMNS.get(
            name, (str(name), str if name in ("class", "label", "suggested", "id", "row") else usual)
        )
        headings.append(heading)
        columns.append([show(cell) for cell in column])
    return pd.DataFrame(zip(*columns, strict=True), columns=headings, dtype=object)


def is_numeric(column: pd.Series) -> bool:
    return all(re.fullmatch(r"([-+]?[\d.,]+(e[-+]\d+)?( \w+)?)?", cell) for cell in column)


def markdown(table: pd.DataFrame) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(cell.split()))

    head, *body = ([*map(escaped, line)] for line in [table.columns, *table.to_numpy()])
    rule = ["---:" if is_numeric(column) else "---" for _, column in table.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, rule, *body])
