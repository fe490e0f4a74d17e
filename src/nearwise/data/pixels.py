"""Decode image files into small upright arrays, with Pillow."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image

from nearwise.errors import InputError
from nearwise.types import Array

Photo: TypeAlias = Path | Image.Image

MAX_PIXELS = 80_000_000  # larger images are refused before they are decoded
MAX_SIDE, MAX_COLOUR_SIDE = 128, 192  # larger images are shrunk: the encoders read no more detail than this

# Pillow recognises these, but decodes them only through another program, if at all.
_FOREIGN_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# These starts mark a file as an image even when the rest of its header is lost.
_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|P[2356]\r?\n", re.DOTALL)
_FAINT = 8  # a grey picture that was saved in colour has no more difference between its channels
_LIGHT = 200  # of 255; ink that is all lighter would hardly show on white
_TURN = Image.Transpose
_UPRIGHT = {  # by the EXIF orientation
    2: _TURN.FLIP_LEFT_RIGHT, 3: _TURN.ROTATE_180, 4: _TURN.FLIP_TOP_BOTTOM, 5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_270, 7: _TURN.TRANSVERSE, 8: _TURN.ROTATE_90,
}  # fmt: skip


def stack_of(photos: Sequence[Photo], colour: bool) -> Array:
    """Floats from 0 to 1; or, with `colour` and if any photo has some, bytes of red, green and blue."""
    if colour:
        small = [read_small(photo, MAX_COLOUR_SIDE, colour=True)[0] for photo in photos]
        if any(np.ptp(np.asarray(photo), axis=2).max() > _FAINT for photo in small if photo.mode == "RGB"):
            return _stack([photo.convert("RGB") for photo in small])
    return _stack([read_small(photo, MAX_SIDE)[0] for photo in photos]).clip(0, 1)


def squares_of(photos: Sequence[Photo]) -> Array:
    """Colour bytes of one size, so that a photo's pixels do not depend on which others are read with it."""
    small = (read_small(photo, MAX_COLOUR_SIDE, colour=True)[0].convert("RGB") for photo in photos)
    return np.array([photo.resize((MAX_COLOUR_SIDE, MAX_COLOUR_SIDE)) for photo in small])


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


@cache
def _formats() -> list[str]:
    import pi_heif

    pi_heif.register_heif_opener()  # for a phone's HEIC photos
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
    formats = _formats()
    return Image.registered_extensions().get(path.suffix.lower()) in formats


def read_small(photo: Photo, side: int, colour: bool = False) -> tuple[Image.Image, float]:
    """The image, upright and shrunk, and its width before."""
    try:
        with _open(photo) if isinstance(photo, Path) else nullcontext(photo.copy()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            longest = max(image.size)
            image.draft("RGB" if colour else "L", (2 * side, 2 * side))  # JPEG can decode straight to a smaller size
            upright = _upright(image)
            width = upright.width * longest / max(upright.size)
            small = _to_colour(upright) if colour else _to_grey(upright)
    except Image.DecompressionBombError as error:
        raise InputError(f"{photo} has more than {MAX_PIXELS:,} pixels. Crop it or shrink it.") from error
    except Exception as error:  # decoders raise many types on bad bytes
        reason = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(
            f"{photo} is damaged or is not a readable image ({reason}). Replace it or remove it."
        ) from error
    small.thumbnail((side, side))
    return small, width


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the other tags out again, and fails where one of those is odd."""
    image.load()  # a TIFF turns itself as it loads
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _to_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F", "LAB")):
        return Image.fromarray(np.rint(255 * np.asarray(_to_grey(image))).astype(np.uint8))
    return _on_paper(image).convert("RGB")


def _on_paper(image: Image.Image) -> Image.Image:
    """A transparent ground becomes white, or black behind a light drawing."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    ink = np.asarray(image.convert("L"))[np.asarray(image.getchannel("A")) > 127]
    paper = "black" if ink.size and np.percentile(ink, 2) > _LIGHT else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, paper), image)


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
    image = _on_paper(image)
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
