"""Stacks of images: grey ones as numbers on any scale, and colour ones as bytes of red, green and blue."""

import numpy as np

from nearwise.types import Array

SHRUNK_SIDE = 64  # pixels of the grey copy that a model keeps
_LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255


def as_colour(images: Array) -> Array:
    """Images x height x width x 3 bytes. An image of floats that stays within 1 is taken to run from 0 to 1."""
    if images.dtype != np.uint8:
        peaks = images.max(axis=tuple(range(1, images.ndim)), keepdims=True).astype(np.float32)
        images = np.rint(np.clip(images * np.where(peaks <= 1, 255, 255 / np.maximum(peaks, 255)), 0, 255)).astype(
            np.uint8
        )
    return images[..., :3] if images.ndim == 4 else np.repeat(images[..., None], 3, axis=3)


def as_grey(images: Array) -> Array:
    return images if images.ndim == 3 else np.array([image @ _LUMA for image in images])


def shrunk(images: Array, side: int = SHRUNK_SIDE) -> Array:
    """Small grey bytes, which are all that the gradient histograms need."""
    from PIL import Image

    def small(image: Array) -> Array:
        pixels = np.asarray(Image.fromarray(image.astype(np.float32)).resize((side, side), Image.Resampling.BILINEAR))
        return np.rint(255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1))

    if images.shape[1:] == (side, side) and images.dtype == np.uint8:
        return images
    return np.array([small(image) for image in as_grey(images)], np.uint8)
