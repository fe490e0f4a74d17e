"""Read a folder of images, or one image, as a stack of small arrays."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from os.path import commonpath
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from nearwise.data.table import Arrays
from nearwise.errors import InputError
from nearwise.features.encoders.dlib import Box, cut_out_faces
from nearwise.io.source import Request
from nearwise.progress import announce
from nearwise.types import Array
from nearwise.words import listing

MAX_PIXELS = 80_000_000  # larger images are refused before they are decoded
MAX_SIDE, MAX_COLOUR_SIDE = 128, 192  # larger images are shrunk: the encoders read no more detail than this
_PHOTO_SIDE, _FACE_SIDE = 1400, 160

# Pillow recognises these, but decodes them only through another program, if at all.
_FOREIGN_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These starts mark a file as an image even when the rest of its header is lost.
_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|P[2356]\r?\n", re.DOTALL)
_FAINT = 8  # a grey picture that was saved in colour has no more difference between its channels
_TRAIN, _TEST = ("train", "training"), ("test", "testing", "val", "valid", "validation")
_SYSTEM_PREFIXES = (".", "__MACOSX", "@eaDir")
# The first of these to fit a file's name gives its label.
_LABEL_PATTERNS = (
    r"(.*?)[ ._-]+\(?\d+\)?",  # alice_01, Ann Lee 3, alice (2)
    r"(.+?)\.\S.*",  # subject01.happy
    r"(.*\d)[ _-]\D+",  # subject01_happy
    r"(.*?)\d*",  # alice1, alice
)


def read_folder(request: Request) -> Arrays:
    """In a folder that is split into train/ and test/, training reads both, and later rows are the latter."""
    folder = request.path
    while folder.is_dir() and len(inside := _entries(folder)) == 1 and inside[0].is_dir():  # an archive's top folder
        folder = inside[0]
    parts = {entry.name.lower(): entry for entry in (_entries(folder) if folder.is_dir() else []) if entry.is_dir()}
    train, test = (next((parts[name] for name in names if name in parts), None) for names in (_TRAIN, _TEST))
    if train is None or test is None or not parts.keys() <= {*_TRAIN, *_TEST}:
        return _arrays(request.path, request)
    tested = _arrays(test, request, f"the images in {test.name}/")
    if request.schema is not None:
        return tested
    trained = _arrays(train, request, f"the images in {train.name}/, with {len(tested.X):,} in {test.name}/ to test on")
    return replace(trained, test=None if tested.y is None else tested)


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
        photo, width = _read_small(file, _PHOTO_SIDE, colour=True)
        pixels = np.asarray(photo.convert("RGB"))
        found: Sequence[tuple[Array, Box | None]] = cut_out_faces(pixels)[: None if request.schema else 1]
        for crop, box in found or [(pixels, None)]:
            crops.append(Image.fromarray(crop).resize((_FACE_SIDE, _FACE_SIDE)))
            owners.append(number)
            boxes.append("" if box is None else " ".join(str(round(side * width / photo.width)) for side in box))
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

    Images are recognised by content, turned upright by their EXIF tag, laid on white where they are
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
    if colour:
        photos = [_read_small(file, MAX_COLOUR_SIDE, colour=True)[0] for file in files]
        if any(np.ptp(np.asarray(photo), axis=2).max() > _FAINT for photo in photos if photo.mode == "RGB"):
            return _stack([photo.convert("RGB") for photo in photos]), _labels(names), names
    return _stack([_read_small(file, MAX_SIDE)[0] for file in files]).clip(0, 1), _labels(names), names


def _listed(path: Path) -> tuple[list[Path], list[str]]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    folder, files = (
        (path, [file for file in visible_files(path) if has_image_suffix(file) or is_image(file)])
        if path.is_dir()
        else (path.parent, [path])
    )
    if not files:
        raise InputError(f"There are no images in {path}.")
    return files, [file.relative_to(folder).as_posix() for file in files]


def is_image(path: str | PathLike[str]) -> bool:
    """Tell from its first bytes whether a file is an image, sound or not, whatever its name."""
    path = Path(path)
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            if _SIGNATURE.match(file.read(12)):
                return True
        with _open(path):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:  # a table that starts with "BMI" or "P1" gets some way into a decoder
        return False


def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name not in _FOREIGN_FORMATS]


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    with (
        warnings.catch_warnings(action="ignore"),  # of sizes that we refuse, and of harmless metadata flaws
        path.open("rb") as file,  # given a name, Pillow maps the file and scrambles a rotated TIFF
        Image.open(file, formats=_formats()) as image,
    ):
        yield image


def has_image_suffix(path: Path) -> bool:
    suffix = path.suffix.lower()
    # Pillow cannot read a phone's HEIC photos, but they must not be passed over in silence.
    return suffix in (".heic", ".heif") or Image.registered_extensions().get(suffix) in _formats()


def visible_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files under a folder, following links but not their loops."""
    if folder.resolve() in ancestors:
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from visible_files(entry, (*ancestors, folder.resolve()))
        elif entry.is_file():
            yield entry


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(
            (entry for entry in folder.iterdir() if not entry.name.startswith(_SYSTEM_PREFIXES)), key=_natural_order
        )
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.") from error


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", path.name.casefold())
    return [int(piece) if piece.isdecimal() else piece for piece in pieces], path.name


def _read_small(path: Path, side: int, colour: bool = False) -> tuple[Image.Image, float]:
    """The image, upright and shrunk, and its width before."""
    try:
        with _open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            longest = max(image.size)
            image.draft("RGB" if colour else "L", (2 * side, 2 * side))  # JPEG can decode straight to a smaller size
            ImageOps.exif_transpose(image, in_place=True)
            width = image.width * longest / max(image.size)
            small = _to_colour(image) if colour else _to_grey(image)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels. Crop it or shrink it.") from error
    except Exception as error:  # decoders raise many types on bad bytes
        reason = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(
            f"{path} is damaged or is not a readable image ({reason}). Replace it or remove it."
        ) from error
    small.thumbnail((side, side))
    return small, width


def _to_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F", "LAB")):
        return Image.fromarray(np.rint(255 * np.asarray(_to_grey(image))).astype(np.uint8))
    return _on_white(image).convert("RGB")


def _on_white(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _to_grey(image: Image.Image) -> Image.Image:
    """Convert to floating-point grey, with 1 for white."""
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        pixels = np.array(image, dtype=np.float32)
        if not np.isfinite(pixels).all():
            raise ValueError("some pixels are not numbers")
        # Floats and 32-bit integers have no fixed range, so they may raise the white point.
        pixels -= min(pixels.min(), 0)
        pixels /= max(pixels.max(), 1 if image.mode == "F" else 65535)
        return Image.fromarray(pixels)
    image = _on_white(image)
    grey = image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    grey = grey.reduce(max(1, min(grey.size) // (2 * MAX_SIDE)))  # before each pixel takes four bytes
    return Image.fromarray(np.asarray(grey) / np.float32(255))


def _stack(images: list[Image.Image]) -> Array:
    width = max(image.width for image in images)
    height = max(image.height for image in images)
    stack = np.empty((len(images), height, width, *np.asarray(images[0]).shape[2:]), np.asarray(images[0]).dtype)
    for pixels, image in zip(stack, images, strict=True):
        pixels[:] = np.asarray(image.resize((width, height)))
    return stack


def _labels(names: list[str]) -> Array | None:
    paths = [Path(name) for name in names]
    folders = [path.parts[:-1] for path in paths]
    shared = Path(commonpath([path.parent for path in paths])).parts  # often an archive's top folder
    if any(folder != shared for folder in folders):
        labels = [folder[len(shared)] if folder != shared else "" for folder in folders]
    else:
        labels = [_label_in_name(path) for path in paths]
        if len(set(labels)) == 1:
            labels = [shared[-1] if shared else ""] * len(paths)
    return np.array(labels) if all(labels) else None


def _label_in_name(path: Path) -> str:
    stem = path.stem if has_image_suffix(path) else path.name
    matches = (re.fullmatch(pattern, stem, re.DOTALL) for pattern in _LABEL_PATTERNS)
    return next(match[1] for match in matches if match)
