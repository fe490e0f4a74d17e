"""CSV and its relatives. The head of the file settles the dialect; pandas then parses it in one pass."""

import csv
import mmap
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

import pandas as pd

from nearwise.data import cells
from nearwise.data.table import Table
from nearwise.errors import NoRowsError
from nearwise.io.formats.grid import Grid, commonest, find_grid
from nearwise.io.formats.lines import LineCheck, stray_quote, wrong_length
from nearwise.io.formats.orange import orange_roles
from nearwise.io.source import Request

# Commas come last and so lose a tie: they may be decimal marks.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
HEAD_CHARACTERS = 2**16
MIN_HEAD_LINES = 12
_OPEN_QUOTE = re.compile(r'(?:^|\t)"(?!(?:[^"\t]|"")*+"(?:\t|$))')
WORDS_FOR_GAPS = set(cells.NUMBER_GAPS) - set(cells.TEXT_GAPS)


def read_delimited(request: Request) -> Table:
    with request.open_text() as file:
        lines = file.readlines(HEAD_CHARACTERS)
        lines += islice(file, max(0, MIN_HEAD_LINES - len(lines)))
        whole = not file.read(1)
    if not lines:
        raise NoRowsError("it is empty.")
    one_text = request.schema is not None and [column.kind for column in request.schema.features] == ["text"]
    quoting: Literal[0, 3] = csv.QUOTE_NONE if _has_bare_quotes(request, lines) else csv.QUOTE_MINIMAL
    one_column = request.schema is not None and lines[0].strip().strip('"') in request.schema.feature_names
    separator = "\t" if quoting == csv.QUOTE_NONE else _separator(lines, one_text or one_column)
    lines = _with_header_uncommented(lines, separator)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting)
    records = [(row, reader.line_num) for row in reader]
    if not whole and len(records) > 2:
        records.pop()  # the head may end inside a quoted cell
    rows = [row for row, _ in records]
    declared = orange_roles(rows) if separator == "\t" or request.path.suffix == ".csv" else None
    grid = (
        find_grid(rows, request.schema) if declared is None else find_grid([rows[0], *rows[3:]], request.schema, True)
    )
    if declared is not None:
        grid = replace(grid, start=3, notes=[*grid.notes, "Orange's header"])
    _check_lengths(records, grid)
    # Gaps by column are slow to set up in a wide file. Without them, a late "NA" is found in `cells`.
    words_for_gaps = request.schema is None and any(not WORDS_FOR_GAPS.isdisjoint(row) for row in rows)
    with request.path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as content:
        quoted, open_end = content.find(b'"') >= 0, content[-1] not in b'\r\n\0"'
    skipped_lines = records[grid.start - 1][1] if grid.start else 0
    parser = _Parser(request, grid, separator, skipped_lines, whole, words_for_gaps, quoted, quoting)
    table = Table(
        grid.names, parser.frames, grid.header, grid.blank, decimal=grid.decimal, place="line", open_end=open_end,
        notes=[f"{SEPARATORS.get(separator, 'line')}-separated {request.codec_note}", *grid.notes],
    )  # fmt: skip
    return table if declared is None else replace(table, **declared._asdict())


@dataclass
class _Parser:
    request: Request
    grid: Grid
    separator: str
    skipped_lines: int
    small: bool
    words_for_gaps: bool
    quoted: bool
    quoting: Literal[0, 3]

    def frames(self, verbatim: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        # Asking pandas for text is much slower than letting it find text. What it finds is checked.
        wordy = set(range(len(self.grid.names))) - self.grid.numeric - set(self.grid.blank)
        if n_rows is None and not self.small:
            frames = list(self._parsed(verbatim, wordy, None))
            if all(pd.api.types.infer_dtype(frame[j]) == "string" for frame in frames for j in wordy):
                return iter(frames)
        return self._parsed(verbatim, set(), n_rows)

    def _parsed(self, verbatim: Collection[int], found: set[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        grid, request = self.grid, self.request
        columns = range(len(grid.names))
        numeric = grid.numeric.difference(verbatim)
        with request.open_text() as file, request.open_text() as lines:
            # pandas parses a path on several threads, but miscounts title lines that end in a bare CR.
            plain = self.skipped_lines == grid.header
            if not plain:
                for _ in range(self.skipped_lines):
                    file.readline()
            parse = partial(
                pd.read_csv,
                request.path if plain else file,
                encoding=request.codec,
                compression=None,
                sep=self.separator,
                skiprows=self.skipped_lines if plain else 0,
                header=None,
                names=columns,
                index_col=False,
                dtype={j: str for j in columns if j not in numeric and j not in found},
                na_values=dict.fromkeys(numeric, cells.NUMBER_GAPS) if self.words_for_gaps else [""],
                keep_default_na=False,
                decimal=grid.decimal or ".",
                skipinitialspace=True,
                quoting=self.quoting,
                skip_blank_lines=False,  # so that rows can be counted as lines
            )
            body = islice(lines, self.skipped_lines, None)
            check = LineCheck(body, self.skipped_lines + 1, grid, self.separator, self.quoted, self.quoting)
            try:
                for frame in map(check.checked, _chunks(parse, n_rows)):
                    if len(frame) or n_rows is None:
                        yield frame
            except (pd.errors.ParserError, pd.errors.ParserWarning):
                check.find_damage()
                raise


def _chunks(parse: Callable[..., pd.DataFrame], n_rows: int | None) -> Iterator[pd.DataFrame]:
    if n_rows is None:
        yield _strictly(parse)
        return
    with parse(chunksize=n_rows) as chunks:
        while (frame := _strictly(partial(next, chunks, None))) is not None:
            yield frame


def _strictly(read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # text among numbers gets a message of our own
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it dropped the end of a long row
        return read()


def _has_bare_quotes(request: Request, head: list[str]) -> bool:
    """Tab-separated text is often written with no quoting, so a cell may open a quote and never close it.

    If every line has as many tabs, no quoted cell can hold a tab or a line end, and quotes are mere letters.
    """
    tabs = head[0].count("\t")
    if not tabs:
        return False
    with request.open_text() as file:
        if not any(_OPEN_QUOTE.search(line) for line in file if '"' in line):
            return False
    with request.open_text() as file:
        return all(line.count("\t") == tabs for line in file if line.strip())


def _separator(lines: list[str], one_text: bool) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        lengths = [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if row]
        usual = commonest(lengths)
        every_line = lengths.count(usual) == len(lengths) > 1 or (
            lengths[:1] == [usual] and 2 * lengths.count(usual) > len(lengths) > 1
        )
        return lengths.count(usual) if usual > 1 and (every_line or not one_text) else 0

    best = max((separator for separator in SEPARATORS if separator != " "), key=agreement)
    if agreement(best):
        return best
    if one_text:
        return "\x1f"  # each line is one text, whatever marks it holds
    return " " if agreement(" ") else ","


def _with_header_uncommented(lines: list[str], separator: str) -> list[str]:
    """NumPy writes its header as the last comment above the data."""
    comments = next((number for number, line in enumerate(lines) if not line.startswith("#")), 0)
    if not comments:
        return lines
    header = lines[comments - 1].lstrip("# ")
    names, first = csv.reader([header, lines[comments].rstrip()], delimiter=separator, skipinitialspace=True)
    fits = len(names) == len(first) and all(names) and cells.mostly_numbers(first)
    return [*["\n"] * (comments - 1), header, *lines[comments:]] if fits else lines


def _check_lengths(records: list[tuple[list[str], int]], grid: Grid) -> None:
    """Refuse a row with a cell too few or too many: its values may be under the wrong names."""
    starts = [1, *(end + 1 for _, end in records)]
    rows = [(*record, start) for record, start in zip(records, starts, strict=False)][grid.start :]
    rows = [row for row in rows if "".join(row[0]).strip()]
    header = [records[grid.start - 1][0]] if grid.header else []
    usual = commonest(len(row) for row in [*header, *(row for row, _, _ in rows)])
    needed = max((j + 1 for j in range(usual) if j not in grid.blank), default=0)
    for row, end, start in rows:
        if len(row) < needed or "".join(row[usual:]).strip():
            raise stray_quote(start) if end > start else wrong_length(start, len(row), usual)
