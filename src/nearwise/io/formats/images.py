"""Read a folder of images, or one image, as a stack of small arrays."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from nearwise.data.dataset import Dataset
from nearwise.data.photos import as_images, photos_in
from nearwise.data.pixels import has_image_suffix, is_image, read_small, stack_of
from nearwise.data.table import Arrays, Table, whole
from nearwise.errors import InputError
from nearwise.features.encoders.dlib import Box, cut_out_faces
from nearwise.io.folders import split_of, subfolders_of, visible_files
from nearwise.io.source import Request
from nearwise.progress import announce
from nearwise.types import Array
from nearwise.words import listing

_PHOTO_SIDE, _FACE_SIDE = 1400, 160
# The first of these to fit a file's name gives its label.
_LABEL_PATTERNS = (
    r"(.*?)[ ._-]+\(?\d+\)?",  # alice_01, Ann Lee 3, alice (2)
    r"(.+?)\.\S.*",  # subject01.happy
    r"(.*\d)[ _-]\D+",  # subject01_happy
    r"(.*?)\d*",  # alice1, alice
)


def read_folder(request: Request) -> Arrays:
    """In a folder that is split into train/ and test/, training reads both, and later rows are the latter."""
    if (split := split_of(request.path, holds_image)) is None:
        return _arrays(request.path, request)
    train, test = split
    tested = _arrays(test, request, f"the images in {test.name}/")
    if request.schema is not None:
        return tested
    trained = _arrays(train, request, f"the images in {train.name}/, with {len(tested.X):,} in {test.name}/ to test on")
    return replace(trained, test=None if tested.y is None else tested)


def list_folder(path: Path) -> Table:
    """The images as a table of their paths, to which a sheet can give labels."""
    files, _ = _listed(path)
    frame = pd.DataFrame({0: [file.relative_to(path.parent if path.is_file() else path).as_posix() for file in files]})
    return Table(["file"], whole(frame.set_axis(frame.index + 1)), place="image", folder=path)


def sheet_as_images(dataset: Dataset, colour: bool, faces: bool) -> Dataset:
    """A table whose only feature is a column of photos. With `faces`, each row gives its largest."""
    photos = photos_in(dataset)
    if not faces:
        return as_images(dataset, stack_of(photos, colour))
    return as_images(dataset, np.array([_faces_in(photo)[0][0] for photo in photos]), faces=True)


def _faces_in(file: Path) -> list[tuple[Image.Image, str]]:
    """Each face with its box, the largest first; or else the whole photo, with none."""
    photo, width = read_small(file, _PHOTO_SIDE, colour=True)
    pixels = np.asarray(photo.convert("RGB"))
    found: Sequence[tuple[Array, Box | None]] = cut_out_faces(pixels)
    return [
        (
            Image.fromarray(crop).resize((_FACE_SIDE, _FACE_SIDE)),
            "" if box is None else " ".join(str(round(side * width / photo.width)) for side in box),
        )
        for crop, box in found or [(pixels, None)]
    ]


def _arrays(path: Path, request: Request, *notes: str) -> Arrays:
    schema = request.schema
    if request.faces or (schema and schema.faces):
        return _faces(path, request, *notes)
    images, labels, names = read_images(path, colour=schema is None or schema.colour)
    height, width = images.shape[1:3]
    y = labels if request.choices.labelled else None
    return Arrays(images, y, ids=[pd.Series(names, name="file")], images=True, notes=[f"{width} x {height}", *notes])


def _faces(path: Path, request: Request, *notes: str) -> Arrays:
    """A training photo gives its largest face, or else all of itself. A later one gives each, or else a blank box."""
    files, names = _listed(path)
    crops, owners, boxes = [], [], []
    for number, file in enumerate(files):
        announce("Finding faces", number, len(files))
        for crop, box in _faces_in(file)[: None if request.schema else 1]:
            crops.append(crop)
            owners.append(number)
            boxes.append(box)
    labels = _labels(names) if request.choices.labelled else None
    if labels is not None and request.schema:  # a photo's label is that of its largest face
        labels = np.where(np.diff(owners, prepend=-1) > 0, labels[owners].astype(object), np.array(None))
    ids = [pd.Series(names, name="file")[owners].reset_index(drop=True), pd.Series(boxes, name="box")]
    faceless = [names[owner] for owner, box in zip(owners, boxes, strict=True) if not box]
    told = [f"no face found in {listing(faceless, 3)}"] if faceless else []
    return Arrays(
        np.array(crops), labels, ids=ids if request.schema else ids[:1], images=True, faces=True, notes=[*notes, *told]
    )


def read_images(path: str | PathLike[str], colour: bool = False) -> tuple[Array, Array | None, list[str]]:
    """Read every image under a folder, or a single image file.

    Images are recognised by content, turned upright by their EXIF tag, laid on paper where they are
    transparent, and shrunk to at most `MAX_SIDE` pixels a side. If sizes still differ, all are
    stretched to the largest height and width, so that a small image costs the others no detail.
    Hidden files and files of other kinds are passed over. An image that is damaged, or has more than
    `MAX_PIXELS` pixels, raises an `InputError` that names it.

    Returns
    -------
    images : float32 array of shape (n, height, width)
        From 0 (black) to 1 (white); at most 64 KiB each. With `colour`, and if any image has some, it is
        (n, height, width, 3) bytes instead, of at most `MAX_COLOUR_SIDE` pixels a side.
    labels : array of str, or None
        Each image's subfolder, or else the person in a name such as ``subject01.happy``,
        ``alice_01.jpg`` or ``Ann Lee 3.png``. None if some image has no label, as when it lies beside
        the subfolders, or if the names tell no two people apart (``1.png``, ``IMG_0042.jpg``).
    names : list of str
        Paths relative to the folder, in natural order: ``2.png`` comes before ``10.png``.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> for name in ["ann_10.png", "ann_2.png", "bob_1.jpg"]:
    ...     Image.new("RGB", (30, 40)).save(folder / name)
    >>> images, labels, names = read_images(folder)
    >>> images.shape, labels.tolist(), names
    ((3, 40, 30), ['ann', 'ann', 'bob'], ['ann_2.png', 'ann_10.png', 'bob_1.jpg'])
    """
    files, names = _listed(Path(path))
    return stack_of(files, colour), _labels(names), names


def holds_image(file: Path) -> bool:
    return has_image_suffix(file) or is_image(file)


def _listed(path: Path) -> tuple[list[Path], list[str]]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    folder, files = (
        (path, [file for file in visible_files(path) if holds_image(file)]) if path.is_dir() else (path.parent, [path])
    )
    if not files:
        raise InputError(f"There are no images in {path}.")
    return files, [file.relative_to(folder).as_posix() for file in files]


def _labels(names: list[str]) -> Array | None:
    if not any(labels := subfolders_of(names)):
        labels = [_label_in_name(Path(name)) for name in names]
        if len(set(labels)) == 1:
            labels = [Path(names[0]).parent.name] * len(names)
    return np.array(labels) if all(labels) else None


def _label_in_name(path: Path) -> str:
    stem = path.stem if has_image_suffix(path) else path.name
    matches = (re.fullmatch(pattern, stem, re.DOTALL) for pattern in _LABEL_PATTERNS)
    return next(match[1] for match in matches if match)
