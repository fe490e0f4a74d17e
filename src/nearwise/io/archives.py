"""Unpack a compressed file or a zip archive, so that every format reads plain files."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from nearwise.limits import check_archive, check_unpacked

SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_COMPRESSIONS: dict[bytes, Callable[[Path], IO[bytes] | BufferedIOBase]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_ZIPPED_FORMATS = {r"xl/workbook\.\w+": ".xlsx", r"content\.xml": ".ods", r"[^/]+\.npy": ".npz"}


def plain_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in SUFFIXES else path


def zipped_format(path: Path) -> str | None:
    """The suffix of a format that is a zip archive itself, if the file is one."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    fitting = (suffix for part, suffix in _ZIPPED_FORMATS.items() if any(re.fullmatch(part, name) for name in names))
    return next(fitting, None)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The path itself; or a passing copy of what it holds, which for a zip archive is a folder."""
    start = b""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(10)
    opener = next((opener for magic, opener in _COMPRESSIONS.items() if re.match(magic, start)), None)
    is_zip = start.startswith(b"PK\3\4") and (path.suffix.lower() == ".zip" or zipped_format(path) is None)
    if opener is None and not is_zip:
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        target = Path(folder) / plain_name(path).name
        if opener is None:
            check_archive(path)
            with zipfile.ZipFile(path) as archive:
                archive.extractall(target)  # it keeps each name inside the target, and makes no links
        else:
            with opener(path) as source, target.open("wb") as copy:
                while block := source.read(2**22):
                    copy.write(block)
                    check_unpacked(copy.tell())
        yield target
