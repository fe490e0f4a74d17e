"""Features of a photo that keep its colour, and need no weights."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct

from nearwise.arrays import unit_rows
from nearwise.features.gradients import resample
from nearwise.types import Array

_SIDE, _PATCH, _WAVES, _CELLS, _LEVELS = 32, 5, 4, 3, 5
_OPPONENTS = np.array([[1, 1, 1], [2, -2, 0], [1, 1, -2]], np.float32) / 3  # brightness, red to green, yellow to blue
WIDTH = 2 * 3 * _WAVES**2 * _CELLS**2 + 3 * 4**2 + _LEVELS**3


def describe_colour(photos: Array) -> Array:
    """Textures in each part of the picture, its colours in a coarse grid, and a histogram of them all."""
    small = resample(np.moveaxis(photos, 3, 1) / np.float32(255), _SIDE, _SIDE, blur=0.4)
    channels = np.einsum("oc,nchw->nohw", _OPPONENTS, small)
    layout = resample(channels - np.array([0.5, 0, 0], np.float32)[:, None, None], 4, 4, blur=0.5).reshape(
        len(photos), -1
    )
    return np.hstack([unit_rows(_textures(channels)), 0.04 * layout, 0.15 * _histogram(small)], dtype=np.float32)


def _textures(channels: Array) -> Array:
    """How strongly each cosine wave, and its opposite, shows in each cell, for the contrast around it."""
    waves = dct(np.eye(_PATCH, dtype=np.float32), axis=0, norm="ortho")[:_WAVES]
    filters = np.einsum("ai,bj->ijab", waves, waves).reshape(_PATCH**2, -1)
    filters *= np.add.outer(np.arange(_WAVES), np.arange(_WAVES)).ravel() ** 0.7  # fine waves are faint in photos
    patches = sliding_window_view(channels, (_PATCH, _PATCH), axis=(2, 3))
    answers = np.moveaxis(patches.reshape(*patches.shape[:4], -1) @ filters, 4, 2)
    answers /= np.sqrt(np.square(answers).sum(axis=(1, 2), keepdims=True)) + 0.15
    sides = np.maximum(np.stack([answers, -answers], axis=1) - 0.05, 0)
    return np.sqrt(resample(sides, _CELLS, _CELLS, blur=0.4)).reshape(len(channels), -1)


def _histogram(small: Array) -> Array:
    levels = np.minimum(small * _LEVELS, _LEVELS - 1).astype(int).reshape(len(small), 3, -1)
    bins = np.tensordot(_LEVELS ** np.arange(3), levels, (0, 1))
    return np.sqrt([np.bincount(each, minlength=_LEVELS**3) / len(each) for each in bins])
