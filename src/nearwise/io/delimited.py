"""CSV and its relatives. The head of the file settles the dialect; pandas then parses it in one pass."""

import csv
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd

from nearwise.errors import InputError
from nearwise.io import cells
from nearwise.io.grid import Grid, commonest, find_grid
from nearwise.io.source import Request, Table
from nearwise.io.text import open_text

# Commas come last and so lose a tie: they may be decimal marks.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
HEAD_CHARACTERS = 2**16
MIN_HEAD_LINES = 12
WORDS_FOR_GAPS = set(cells.NUMBER_GAPS) - set(cells.TEXT_GAPS)


def read_delimited(request: Request) -> Table:
    with open_text(request) as file:
        lines = file.readlines(HEAD_CHARACTERS)
        lines += islice(file, max(0, MIN_HEAD_LINES - len(lines)))
        whole, encoding = not file.read(1), file.encoding
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = [(row, reader.line_num) for row in reader]
    if not whole:
        records.pop()  # the head may end inside a quoted cell
    grid = find_grid([row for row, _ in records], request.layout)
    _check_lengths(records, grid)
    skipped_lines = records[grid.start - 1][1] if grid.start else 0
    words_for_gaps = any(not WORDS_FOR_GAPS.isdisjoint(row) for row, _ in records)

    def frames(verbatim: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        # Asking pandas for text is much slower than letting it find text. What it finds is checked.
        wordy = set(range(len(grid.names))) - grid.numeric - set(grid.blank)
        if n_rows is None and not whole:
            (frame,) = parsed(verbatim, wordy, None)
            if all(pd.api.types.infer_dtype(frame[j]) == "string" for j in wordy):
                return iter([frame])
        return parsed(verbatim, set(), n_rows)

    def parsed(verbatim: Collection[int], found: set[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        columns = range(len(grid.names))
        numeric = grid.numeric.difference(verbatim)
        # Gaps by column are slow to set up in a wide file. Without them, a late "NA" is found in `cells`.
        gaps = dict.fromkeys(numeric, cells.NUMBER_GAPS) if words_for_gaps else cells.TEXT_GAPS
        parse = partial(
            pd.read_csv,
            sep=separator,
            skiprows=grid.start,
            header=None,
            names=columns,
            index_col=False,
            dtype={j: str for j in columns if j not in numeric and j not in found},
            na_values=gaps,
            keep_default_na=False,
            decimal=grid.decimal or ".",
            skipinitialspace=True,
            skip_blank_lines=False,  # so that the index counts lines
        )
        with open_text(request) as file:
            # pandas parses a path on several threads, but miscounts title lines that end in a bare CR.
            plain = grid.start == grid.header and not request.gzipped
            source = partial(parse, request.path if plain else file, encoding=encoding, compression=None)
            for frame in _frames(source, n_rows):
                frame.index += skipped_lines + 1
                yield frame

    notes = [f"{SEPARATORS[separator]}-separated {encoding}", *grid.notes]
    return Table(grid.names, frames, grid.header, grid.blank, decimal=grid.decimal, place="line", notes=notes)


def _frames(parse: Callable[..., Any], n_rows: int | None) -> Iterator[pd.DataFrame]:
    try:
        if n_rows is None:
            yield _quietly(parse)
            return
        with parse(chunksize=n_rows) as chunks:
            while (frame := _quietly(partial(next, chunks, None))) is not None:
                yield frame
    except pd.errors.ParserError as error:
        if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise _wrong_length(int(found[2]), int(found[3]), int(found[1])) from error
        raise


def _quietly(read: Callable[[], Any]) -> Any:
    """Without pandas' warning of text among numbers, which gets a message of our own later."""
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return read()


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        try:
            lengths = [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        except csv.Error:  # a long line that this separator does not split
            return 0
        usual = commonest(lengths)
        return lengths.count(usual) if usual > 1 else 0

    best = max((separator for separator in SEPARATORS if separator != " "), key=agreement)
    return best if agreement(best) else " " if agreement(" ") else ","


def _check_lengths(records: list[tuple[list[str], int]], grid: Grid) -> None:
    """Refuse a row with a cell too few or too many: its values may be under the wrong names."""
    rows = [(row, line) for row, line in records[grid.start - grid.header :] if "".join(row).strip()]
    usual = commonest(len(row) for row, _ in rows)
    needed = max((j + 1 for j in range(usual) if j not in grid.blank), default=0)
    for row, line in rows[grid.header :]:
        if len(row) < needed or "".join(row[usual:]).strip():
            raise _wrong_length(line, len(row), usual)


def _wrong_length(line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"line {line} has {found} cell{'s' * (found != 1)} where the others have {expected}. "
        "Complete or remove the line, and put quotes around text that holds the separator."
    )
