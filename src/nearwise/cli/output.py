"""Results on standard output, notes on standard error. Users' text is never read as markup or control codes."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

invocation: list[str] = []  # the words of the running command, for reports
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def _write(text: str, stream: Any) -> None:
    encoding = stream.encoding or "utf-8"
    print(harmless(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def note(text: str) -> None:
    _write(text, sys.stderr)


def say(text: str) -> None:
    """A paragraph, wrapped only for a terminal."""
    width = min(shutil.get_terminal_size().columns, 110)
    _write(
        (textwrap.fill(text, width, break_on_hyphens=False) if sys.stdout.isatty() else text) + "\n",
        sys.stdout,
    )


def show(table: Any, title: str | None = None) -> None:
    """A table of text cells. Nothing is cut, however narrow the terminal."""
    from rich.cells import cell_len

    from nearwise.study.tables import is_numeric

    columns = []
    for heading, column in table.items():
        cells = [harmless(cell).replace("\n", "\\n") for cell in (heading, *column)]
        width, right = max(map(cell_len, cells)), is_numeric(column)
        pads = [" " * (width - cell_len(cell)) for cell in cells]
        padded = [pad + cell if right else cell + pad for pad, cell in zip(pads, cells, strict=True)]
        columns.append([padded[0], "-" * width, *padded[1:]])
    lines = ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
    _write("\n".join([*filter(None, [title]), *lines, ""]), sys.stdout)


def show_json(content: dict[str, Any]) -> None:
    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(strict(content), default=str))


@contextmanager
def fold_progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; elsewhere a line for each tenth."""
    if not sys.stderr.isatty():
        yield (lambda done, total: note(f"Folds done: {done} of {total}") if done % -(-total // 10) == 0 else None)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), Progress.get_default_columns()[-1]
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Folds", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
