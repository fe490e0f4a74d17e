"""Sizes that a small file can claim, refused before any memory is spent on them."""

import zipfile
from pathlib import Path

from nearwise.errors import InputError

MAX_SPARSE_WIDTH = 2**24
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_FILLED_CELLS = 200_000_000


def check_width(width: float) -> None:
    if width > MAX_SPARSE_WIDTH:
        raise InputError(
            f"it claims {width:,.0f} features, and the limit is {MAX_SPARSE_WIDTH:,}. "
            "Number the features that occur from 1."
        )


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))


def check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"it would unpack to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. "
            "Unpack it yourself, or save data of this size as .npy or Parquet."
        )


def check_filled(n_rows: int, width: int) -> None:
    if n_rows * width > MAX_FILLED_CELLS:
        raise InputError(
            f"{n_rows:,} sparse rows of {width:,} features would fill more than {MAX_FILLED_CELLS:,} "
            "cells of a table. Use svmlight or .npz."
        )
