"""Workbooks, read with calamine."""

import zipfile

import pandas as pd

from nearwise.io.grid import find_grid
from nearwise.io.limits import check_archive
from nearwise.io.source import Request, Table

HEAD_ROWS = 200


def read_excel(request: Request) -> Table:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(request.path):
        check_archive(request.path)
    with request.path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    # Notes and legends are smaller than the data that they describe.
    sheet = max(map(book.get_sheet_by_name, book.sheet_names), key=lambda sheet: sheet.height * sheet.width)
    rows = sheet.to_python()
    grid = find_grid(rows[:HEAD_ROWS], request.layout)
    frame = pd.DataFrame(rows[grid.start :], columns=range(len(grid.names)), dtype=object)
    frame.index += (sheet.start or (0, 0))[0] + grid.start + 1
    others = f" (the largest of {len(book.sheet_names)})" if len(book.sheet_names) > 1 else ""
    notes = [f"sheet {sheet.name!r}{others}", *grid.notes]
    return Table(
        grid.names, lambda *_: iter([frame]), grid.header, grid.blank, decimal=grid.decimal, notes=notes
    )
