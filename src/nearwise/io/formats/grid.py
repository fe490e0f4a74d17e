"""Find the table in the first rows of a text file or a sheet: where it starts, and what its header says."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from nearwise.data import cells
from nearwise.data.photos import are_photos
from nearwise.data.roles import LABEL_NAMES
from nearwise.data.schema import Schema
from nearwise.data.table import column_names
from nearwise.errors import NoRowsError
from nearwise.words import counted

Row: TypeAlias = Sequence[object]
ROWS_TO_TYPE = 25  # enough to tell numbers from text


@dataclass
class Grid:
    names: list[str]
    header: bool
    start: int  # of the data, among the rows given
    blank: list[int]
    numeric: set[int]
    decimal: str | None
    notes: list[str]


def find_grid(rows: Sequence[Row], schema: Schema | None, has_header: bool = False) -> Grid:
    filled = [[j for j, cell in enumerate(row) if str(cell).strip()] for row in rows]
    used = [i for i, columns in enumerate(filled) if columns]
    if not used:
        raise NoRowsError("it is empty.")
    usual = commonest(len(filled[i]) for i in used)
    top = next((i for i in used if not _is_title(rows[i], len(filled[i]), usual)), used[0])
    width = max(len(row) for row in rows[top:])
    body = [[*rows[i], *[""] * (width - len(rows[i]))] for i in used if i > top]
    columns = [[row[j] for row in body] for j in range(width)]
    numeric = {j for j, column in enumerate(columns) if cells.mostly_numbers(column[:ROWS_TO_TYPE])}

    first = [cells.text(cell) for cell in rows[top]]
    if _lacks_name_for_row_names(first, body):
        first.insert(0, "")
    first += [""] * (width - len(first))
    header = has_header or _is_header(first, columns, numeric, schema)
    if not header:  # with nothing to mark the start, a row of few values is data if one is a number
        top = next(i for i in used if i == top or any(map(cells.is_number_like, rows[i])))
    start = top + header

    in_use = set().union(*filled[start:], (j for j, name in enumerate(first) if name))
    names = column_names(first if header else [""] * width)
    decimal = cells.decimal_mark(row[j] for row in rows[start:] for j in numeric or range(width) if j < len(row))
    notes = [] if header else ["no header"]
    if header and cells.mostly_numbers(first):
        notes.append("the numbers in the first row are column names")
    if skipped := used.index(top):
        notes.append(f"skipped {counted(skipped, 'title line')}")
    if decimal == ",":
        notes.append("decimal commas")
    return Grid(names, header, start, sorted(set(range(width)) - in_use), numeric, decimal, notes)


def commonest(counts: Iterable[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count), default=0)


def _is_title(row: Row, n_filled: int, usual: int) -> bool:
    return 2 * n_filled <= usual or (n_filled < usual and str(row[0]).startswith("#"))


def _lacks_name_for_row_names(first: list[str], body: list[list[object]]) -> bool:
    """R writes a header that is one cell short."""
    one_short = all(len(row) == len(first) + 1 and str(row[-1]).strip() for row in body)
    return bool(body) and one_short and not any(map(cells.is_number_like, first))


def _is_header(first: list[str], columns: list[list[object]], numeric: set[int], schema: Schema | None) -> bool:
    if schema and schema.named and set(first) >= {column.name for column in schema.features}:
        return True
    if (
        schema
        and schema.named
        and set(first) <= set(schema.feature_names)
        and not any(map(cells.is_number_like, first))
    ):
        return True
    for j, name in enumerate(first):
        if j not in numeric and are_photos(columns[j][:ROWS_TO_TYPE]):
            return not are_photos([name])
    words = [j for j, name in enumerate(first) if not (cells.is_gap(name) or cells.is_number_like(name))]
    recurs = any(first[j] in map(cells.text, columns[j]) for j in words if j not in numeric)
    if not recurs and any(name.lower() in LABEL_NAMES for name in first):
        return True
    if not numeric:
        if schema and schema.of_kind("text") and any(len(name.split()) > 1 for name in first):
            return False
        all_words = len(words) == sum(map(bool, first)) == len({first[j] for j in words})
        return all_words and not recurs and (schema is None or schema.named)
    if 2 * len(numeric.intersection(words)) >= len(numeric):
        return True
    return not recurs and _numbers_name_columns(first, columns, sorted(numeric.difference(words)))


def _numbers_name_columns(first: list[str], columns: list[list[object]], numeric: list[int]) -> bool:
    """Names such as pandas' 0, 1, 2 or a spectrum's wavelengths. The label's, at the end, may be any."""
    named = [j for j in numeric if first[j]]
    if len(named) > 2 and re.fullmatch(r"0+", first[named[-1]]):
        named.pop()
    # 0, 1 alone may as well start a row of flags or counts.
    telling = len(named) > 2 or cells.has_fractions(cells.text(columns[j][0]) for j in named)
    if telling and len(named) > 1 and [first[j] for j in named] == [str(k) for k in range(len(named))]:
        return True
    names = [first[j] for j in named[:-1]]
    values = [columns[j][0] for j in named[:-1]]
    return len(names) >= 10 and _is_ordered(names) and not _is_ordered(values)


def _is_ordered(row: Row) -> bool:
    mark = cells.decimal_mark(row)
    steps = [b - a for a, b in pairwise(cells.number(cell, mark) or 0.0 for cell in row)]
    return all(step > 0 for step in steps) or all(step < 0 for step in steps)
