"""A column of photos: paths of image files, or Pillow's images."""

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.data.dataset import Dataset, summarise
from nearwise.data.schema import Schema
from nearwise.data.table import is_picture
from nearwise.errors import InputError
from nearwise.types import Array

_PATH = re.compile(r"(?!\w+://).+\.(jpe?g|png|gif|bmp|tiff?|webp|hei[cf]|avif|p[bgp]m)", re.IGNORECASE)


def are_photos(sample: list[object]) -> bool:
    """Whether most of some cells, none of them a gap, are photos or are named like image files."""
    return 2 * sum(is_picture(cell) or _names_a_photo(cell) for cell in sample) > len(sample)


def _names_a_photo(cell: object) -> bool:
    return isinstance(cell, str | PurePath) and _PATH.fullmatch(str(cell).strip()) is not None


class Album:
    """Finds the files that a sheet names: from the sheet's folder, from the current one, or from a folder beside it."""

    def __init__(self, folder: Path | None) -> None:
        folder = folder or Path()
        self.folders = [folder, Path()]
        self._beside = cache(lambda: sorted(each for each in folder.iterdir() if os.path.isdir(each)))  # noqa: PTH112

    def find(self, cell: object) -> object:
        """The photo, or None if there is no such file."""
        if is_picture(cell):
            return cell
        name = cells.text(cell).replace("\\", "/")
        # The os.path functions take a name that is too long, or holds a null, for one that does not exist.
        found = next((each / name for each in self.folders if os.path.isfile(each / name)), None)  # noqa: PTH113
        if found is None:
            matches = [each / name for each in self._beside() if os.path.isfile(each / name)]  # noqa: PTH113
            if len(matches) > 1:
                raise InputError(f"{name!r} may be {matches[0]} or {matches[1]}. Put the folder before each name.")
            found = next(iter(matches), None)
        return found and found.absolute()


def to_photos(column: pd.Series, name: str, place: str, album: Album) -> Array:
    """A path or an image for each row, and None for a gap."""
    photos = np.full(len(column), None, object)
    for row, (cell, absent) in enumerate(zip(column.tolist(), column.isna().tolist(), strict=True)):
        if absent or (isinstance(cell, str) and cells.is_gap(cell)):
            continue
        photos[row] = album.find(cell)
        if photos[row] is None:
            raise InputError(f"{place} {column.index[row]}, column {name!r}: there is no file {cells.text(cell)!r}.")
    return photos


def photos_in(dataset: Dataset) -> list:
    """Those of a table whose only feature is a column of photos."""
    photos = pd.DataFrame(dataset.X).iloc[:, 0]
    if photos.isna().any():
        raise InputError(f"row {photos.isna().argmax() + 1} has no photo in {photos.name!r}.")
    return photos.tolist()


def as_images(dataset: Dataset, images: Array, faces: bool = False) -> Dataset:
    """A table whose only feature is a column of photos is the same as a folder of those `images`."""
    schema = Schema(
        images[0].shape[0] * images[0].shape[1],
        images=True,
        colour=images.ndim == 4,
        faces=faces,
        label=dataset.schema.label,
    )
    n_classes = 0 if dataset.y is None else pd.Series(dataset.y).nunique()
    summary = "; ".join([summarise(dataset.name, schema, len(images), n_classes, []), *dataset.summary.split("; ")[1:]])
    return replace(dataset, X=images, schema=schema, summary=summary)
