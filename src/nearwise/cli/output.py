"""Results on standard output, notes on standard error. Users' text is never read as markup or control codes."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, TextIO

from nearwise.progress import listening

if TYPE_CHECKING:
    import pandas as pd

invocation: list[str] = []  # the words of the running command, for reports
_RULE_UNDER_HEADINGS = "    \n    \n -- \n    \n    \n    \n    \n    \n"
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def _write(text: str, stream: TextIO, end: str = "\n") -> None:
    encoding = stream.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, end=end)


def note(text: str) -> None:
    _write(text, sys.stderr)


def further_notes(notes: Iterable[str], *summaries: str) -> None:
    """Those that the summaries of the reading have not given already."""
    told = " ".join(summaries).casefold()
    for each in notes:
        if each.removesuffix(".").casefold() not in told:
            note(each)


def _wrapped(text: str, indent: str = "") -> str:
    """Only a terminal needs that."""
    width = min(shutil.get_terminal_size().columns, 110)
    return textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False) if sys.stdout.isatty() else text


def say(text: str) -> None:
    _write(_wrapped(text) + "\n", sys.stdout)


def say_list(title: str, items: list[str]) -> None:
    _write("\n".join([title, *(_wrapped(f"- {item}", "  ") for item in items), ""]), sys.stdout)


def show(table: "pd.DataFrame", title: str | None = None) -> None:
    """A table of text cells. Nothing is cut, however narrow the terminal."""
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from nearwise.study.tables import is_numeric

    def plain(cell: str) -> Text:
        return Text(harmless(cell).replace("\n", "\\n"))

    grid = Table(box=Box(_RULE_UNDER_HEADINGS, ascii=True), show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading, column in table.items():
        grid.add_column(plain(heading), justify="right" if is_numeric(column) else "left", no_wrap=True)
    for line in table.to_numpy():
        grid.add_row(*map(plain, line))
    drawn = Console(width=10**6).render_lines(grid, pad=False)
    lines = ["".join(piece.text for piece in line).rstrip() for line in drawn]
    _write("\n".join([*filter(None, [title]), *lines, ""]), sys.stdout)


def show_csv(file: IO[str]) -> None:
    """In UTF-8, whatever the locale says, unless it goes to a terminal."""
    sys.stdout.flush()
    while text := file.read(2**20):
        if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
            _write(text, sys.stdout, end="")
        else:
            sys.stdout.buffer.write(text.encode(errors="replace"))


def show_json(content: Mapping[str, object]) -> None:
    def strict(value: object) -> object:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(strict(content), default=str))


@contextmanager
def progress() -> Iterator[None]:
    """A bar on a terminal; elsewhere a line for each step and each tenth of it."""
    if not sys.stderr.isatty():
        with listening(partial(_note_step, set())):
            yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Preparing", total=None)
        with listening(
            lambda step, done, total: bar.update(task, description=harmless(step), completed=done, total=total)
        ):
            yield


def _note_step(told: set[tuple[str, int]], step: str, done: int, total: int) -> None:
    tenth = step, 10 * done // total
    if tenth not in told:
        told.add(tenth)
        note(f"{step}: {done:,} of {total:,} done" if total > 1 else step)
