"""The files under a folder, and the parts of one that is split into train/ and test/."""

import re
from collections.abc import Callable, Iterator
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from nearwise.errors import InputError

_SYSTEM_PREFIXES = (".", "__MACOSX", "@eaDir")
# Such as "train", "Training Data", "seg_test" and "val2017". The first kind of test part that is there is taken.
_PART = r"(?i)(.+[ _-])?({})([ _-]?(set|data|dataset|images|imgs|split|\d+))?"
_TRAIN, _TESTS, _UNLABELLED = (
    "train|training",
    ("test|testing", "val|valid|validation|dev|eval"),
    "pred|predict|prediction",
)


class Split(NamedTuple):
    train: Path
    test: Path


def split_of(folder: Path, holds_data: Callable[[Path], bool]) -> Split | None:
    """None unless every subfolder that has any file of data is named as a part."""
    while folder.is_dir() and len(inside := entries(folder)) == 1 and inside[0].is_dir():  # an archive's top folder
        folder = inside[0]
    subfolders = [entry for entry in entries(folder) if entry.is_dir()] if folder.is_dir() else []
    kinds = {
        kind: [each for each in subfolders if re.fullmatch(_PART.format(kind), each.name)]
        for kind in (_TRAIN, *_TESTS, _UNLABELLED)
    }
    tests = [each for kind in _TESTS for each in kinds[kind]]
    others = set(subfolders).difference(*kinds.values())
    if len(kinds[_TRAIN]) != 1 or not tests or any(any(map(holds_data, visible_files(each))) for each in others):
        return None
    return Split(kinds[_TRAIN][0], tests[0])


def subfolders_of(names: list[str]) -> list[str]:
    """For relative paths: the first folder in which they differ, or "" for a file that lies beside those folders."""
    paths = [Path(name) for name in names]
    depth = len(Path(commonpath([path.parent for path in paths])).parts)  # often an archive's top folder
    return [path.parts[depth] if len(path.parts) > depth + 1 else "" for path in paths]


def visible_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files under a folder, following links but not their loops."""
    if folder.resolve() in ancestors:
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from visible_files(entry, (*ancestors, folder.resolve()))
        elif entry.is_file():
            yield entry


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(
            (entry for entry in folder.iterdir() if not entry.name.startswith(_SYSTEM_PREFIXES)), key=_natural_order
        )
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", path.name.casefold())
    return [int(piece) if piece.isdecimal() else piece for piece in pieces], path.name
