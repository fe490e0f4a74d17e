"""Workbooks, read with calamine."""

import zipfile

import pandas as pd
from python_calamine import SheetVisibleEnum

from nearwise.data.table import Table, whole
from nearwise.io.formats.grid import find_grid
from nearwise.io.source import Request
from nearwise.limits import check_archive

HEAD_ROWS = 200


def read_excel(request: Request) -> Table:
    if zipfile.is_zipfile(request.path):
        check_archive(request.path)
    # Given a path, calamine would go by its suffix.
    with request.path.open("rb") as file, pd.ExcelFile(file, engine="calamine") as book:
        hidden = {each.name for each in book.book.sheets_metadata if each.visible != SheetVisibleEnum.Visible}
        shown = [name for name in book.sheet_names if name not in hidden] or book.sheet_names
        sheets = pd.read_excel(book, shown, header=None, dtype=object, na_filter=False)
    name = max(sheets, key=lambda name: (sheets[name].to_numpy() != "").sum())  # notes are smaller than their data
    sheet = sheets[name].loc[:, sheets[name].head(HEAD_ROWS).ne("").any().cummax()]  # from the first in use
    grid = find_grid(sheet.head(HEAD_ROWS).to_numpy().tolist(), request.schema)
    frame = sheet.iloc[grid.start :].set_axis(range(sheet.shape[1]), axis=1)
    frame.index += 1
    others = f" (the fullest of {len(sheets)})" if len(sheets) > 1 else ""
    notes = [f"sheet {name!r}{others}", *grid.notes]
    return Table(grid.names, whole(frame), grid.header, grid.blank, decimal=grid.decimal, notes=notes)
