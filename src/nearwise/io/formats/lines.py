"""Check the lines of a delimited file where pandas' reading of it may hide damage.

pandas pads a short row with gaps, and lets a stray quote swallow every line up to the next. Only rows that end in a
gap, and cells that span lines, can have come about so. A file with neither is not read twice.
"""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.io.formats.grid import Grid
from nearwise.types import Array
from nearwise.words import counted

csv.field_size_limit(2**27)  # a text or a vector may be longer than the module's 128 kB


class LineCheck:
    """Walks the lines of the data, as far as needed, beside the frames that pandas made of them."""

    def __init__(
        self, lines: Iterator[str], first_line: int, grid: Grid, separator: str, quoted: bool, quoting: Literal[0, 3]
    ) -> None:
        self.lines, self.grid, self.quoted = lines, grid, quoted
        self._split = partial(csv.reader, delimiter=separator, skipinitialspace=True, quoting=quoting)
        self.line = first_line  # the number of the first line of the next frame
        self.unread = first_line
        self.needed = max(set(range(len(grid.names))) - set(grid.blank), default=0) + 1

    def checked(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame without its empty lines, and with line numbers as its index."""
        tall = self._extra_lines(frame) if self.quoted else np.zeros(len(frame), bool)
        frame.index = pd.RangeIndex(self.line, self.line + len(frame))
        if tall.any():
            frame.index += np.cumsum(tall) - tall
        self.line += len(frame) + int(tall.sum())
        last = frame[self.needed - 1]
        ends_in_gap = last.isna() | (last == "") if last.dtype.kind == "O" else last.isna()
        empty = []
        for place in np.flatnonzero(ends_in_gap.to_numpy(bool) | (tall > 0)):
            line, height = frame.index[place], 1 + int(tall[place])
            text = list(islice(self.lines, line - self.unread, line - self.unread + height))
            self.unread = line + height
            if len(text) > 1 and self._are_rows(text, frame):
                raise stray_quote(line)
            row: list[str] = next(self._split(text), [])
            if not "".join(row).strip():
                empty += [line] if len(row) < self.needed else []
            elif len(row) < self.needed:
                raise wrong_length(line, len(row), self.needed)
        return frame.drop(index=empty) if empty else frame

    @staticmethod
    def _extra_lines(frame: pd.DataFrame) -> Array:
        extra = np.zeros(len(frame), int)
        for j in (j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"):
            column = frame[j].astype(str) if frame[j].dtype == object else frame[j]
            if any(column.str.contains(end, regex=False).any() for end in "\n\r"):
                extra += column.str.count(r"\r\n|\r|\n").fillna(0).to_numpy(int)
        return extra

    def find_damage(self) -> None:
        """Raise the error that names the line, in a file that pandas refused."""
        reader, line = self._split(islice(self.lines, self.line - self.unread, None)), self.line
        for row in reader:
            if len(row) > len(self.grid.names):
                spans_lines = self.line + reader.line_num - line > 1
                raise stray_quote(line) if spans_lines else wrong_length(line, len(row), self.needed)
            last, line = line, self.line + reader.line_num
        if reader.line_num:
            raise stray_quote(last)

    def _are_rows(self, lines: list[str], frame: pd.DataFrame) -> bool:
        """Whether the lines of one record would be ordinary rows if its quotes were mere letters."""
        rows = list(self._split([*lines[:5], lines[-1]], quoting=csv.QUOTE_NONE))
        if self.needed < 2 or any(not self.needed <= len(row) <= len(self.grid.names) for row in rows):
            return False
        quoted = next((j for j, cell in enumerate(rows[0]) if cell.startswith('"')), None)
        return all(self._fit([row[j] for row in rows], frame[j]) for j in range(self.needed) if j != quoted)

    @staticmethod
    def _fit(values: list[str], column: pd.Series) -> bool:
        if column.dtype.kind != "O":
            return all(cells.is_number_like(value) or cells.is_gap(value) for value in values)
        usual = column.head(2000).astype(str).str.strip()
        return usual.nunique() > len(usual) / 2 > 5 or {value.strip() for value in values} <= set(usual)


def wrong_length(line: int, found: int, expected: int) -> InputError:
    return InputError(
        f"line {line} has {counted(found, 'cell')} where the others have {expected}. If the file is not cut off, "
        "complete or remove the line, and put quotes around text that holds the separator."
    )


def stray_quote(line: int) -> InputError:
    return InputError(
        f"line {line} opens a quote that it does not close. If the file is not cut off, remove that quote, "
        'or write the cell as "5"" pipe".'
    )
