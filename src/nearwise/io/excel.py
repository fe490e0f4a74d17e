"""Workbooks, read with calamine."""

import zipfile

import pandas as pd

from nearwise.io.grid import find_grid
from nearwise.io.limits import check_archive
from nearwise.io.source import Request, Table

HEAD_ROWS = 200


def read_excel(request: Request) -> Table:
    if zipfile.is_zipfile(request.path):
        check_archive(request.path)
    sheets = pd.read_excel(request.path, None, engine="calamine", header=None, dtype=object, na_filter=False)
    name = max(sheets, key=lambda name: sheets[name].size)  # notes and legends are smaller than their data
    sheet = sheets[name].loc[:, sheets[name].head(HEAD_ROWS).ne("").any().cummax()]  # from the first in use
    grid = find_grid(sheet.head(HEAD_ROWS).to_numpy().tolist(), request.layout)
    frame = sheet.iloc[grid.start :].set_axis(range(sheet.shape[1]), axis=1)
    frame.index += 1
    others = f" (the largest of {len(sheets)})" if len(sheets) > 1 else ""
    notes = [f"sheet {name!r}{others}", *grid.notes]
    return Table(grid.names, lambda *_: iter([frame]), grid.header, grid.blank, decimal=grid.decimal, notes=notes)
