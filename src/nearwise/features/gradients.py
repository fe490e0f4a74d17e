"""Histograms of gradient direction, and the resampling and shifting of grey images."""

import numpy as np

from nearwise.arrays import spans, unit_rows
from nearwise.errors import InputError
from nearwise.types import Array, Data

CELLS, ORIENTATIONS = 8, 12  # the grid's side, and the directions in each cell, unless the user chooses others
SIDE = 48  # gradients are taken on a square of this many pixels
_SMOOTHING = 0.8  # in those pixels
_BLACK_LEVEL = 0.01  # keeps the square root from magnifying noise in the darkest parts
_NEIGHBOURHOOD = 2.0  # in cells: the reach of the contrast normalisation
_CONTRAST_FLOOR = 0.3  # of the image's mean contrast: keeps blank regions faint
BATCH = 16  # images whose orientation maps fit in cache together

_SHIFT = 0.05  # of the width


def gradient_histograms(images: Array, cells: int = CELLS, orientations: int = ORIENTATIONS) -> Array:
    """A float32 unit vector for each image, or zeros for a blank one. `GradientHistograms` describes the method."""
    return unit_rows(np.concatenate([_describe(images[cut], cells, orientations) for cut in spans(len(images), BATCH)]))


def _describe(images: Array, cells: int, orientations: int) -> Array:
    maps = _orientation_maps(_compress_brightness(images), orientations)
    histograms = resample(maps, cells, cells, blur=0.5)
    energy = np.square(histograms).sum(axis=1, keepdims=True)
    contrast = np.sqrt(resample(energy, cells, cells, blur=_NEIGHBOURHOOD))
    contrast += _CONTRAST_FLOOR * contrast.mean(axis=(2, 3), keepdims=True)
    return np.sqrt(_divide(histograms, contrast)).reshape(len(images), -1)


def shifted_copies(images: Data) -> tuple[Array, Array]:
    """Triple a training set: the images, then each moved right, then left, by 5% of the width.

    This teaches a classifier to forgive loose cropping and a turned head. The edge column fills the
    gap. Also returns the index of the image behind each copy: use it to look up labels, and to keep an
    image and its copies in one fold.

    Examples
    --------
    >>> copies, source = shifted_copies([[[1, 2, 3, 4]]])
    >>> copies[:, 0].tolist(), source.tolist()
    ([[1, 2, 3, 4], [1, 1, 2, 3], [2, 3, 4, 4]], [0, 0, 0])
    """
    images = np.asarray(images)
    if images.ndim != 3:
        raise InputError(f"Only images of shape (n, height, width) can be shifted, not {images.shape}.")
    n, _, width = images.shape
    step = max(1, round(_SHIFT * width))
    copies = [images.take(np.arange(width) - shift, axis=2, mode="clip") for shift in (0, step, -step)]
    return np.concatenate(copies), np.tile(np.arange(n), len(copies))


def _compress_brightness(images: Array) -> Array:
    """Smooth to the working size, stretch to the range 0 to 1, and lift the shadows."""
    # Measuring from one pixel makes a blank image exactly zero, so no rounding noise gets stretched.
    relative = np.subtract(images, images[:, :1, :1], dtype=np.float64)
    small = resample(relative, SIDE, SIDE, blur=_SMOOTHING)
    small -= small.min(axis=(1, 2), keepdims=True)
    return np.sqrt(_divide(small, small.max(axis=(1, 2), keepdims=True)) + _BLACK_LEVEL, dtype=np.float32)


def _orientation_maps(images: Array, orientations: int) -> Array:
    """Share each pixel's gradient between its two nearest directions: (n, orientations, height, width)."""
    down, right = np.gradient(images[:, None], axis=(2, 3))
    strength = np.hypot(down, right)
    position = np.arctan2(down, right) * (orientations / (2 * np.pi))
    below = np.floor(position)
    upper_share = strength * (position - below)
    maps = np.zeros((len(images), orientations, *images.shape[1:]), dtype=images.dtype)
    np.put_along_axis(maps, below.astype(int) % orientations, strength - upper_share, axis=1)
    np.put_along_axis(maps, (below.astype(int) + 1) % orientations, upper_share, axis=1)
    return maps


def resample(images: Array, height: int, width: int, *, blur: float) -> Array:
    """Resize the last two axes through a Gaussian whose deviation is `blur` output pixels."""
    dtype = np.result_type(images, np.float32)
    rows = _gaussian_weights(images.shape[-2], height, blur).astype(dtype)
    columns = _gaussian_weights(images.shape[-1], width, blur).astype(dtype)
    return rows @ images @ columns.T


def _gaussian_weights(n_in: int, n_out: int, blur: float) -> Array:
    centres = (np.arange(n_out) + 0.5) * n_in / n_out - 0.5
    deviation = max(blur * n_in / n_out, 0.5)  # any narrower, and an enlarged image would show steps
    offsets = (np.arange(n_in) - centres[:, None]) / deviation
    weights = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 5)  # subnormal tails would slow the products
    return weights / weights.sum(axis=1, keepdims=True)


def _divide(values: Array, scale: Array) -> Array:
    """Divide, leaving alone the values of a blank image, whose scale is zero."""
    return values / np.where(scale > 0, scale, 1)
