"""Turn cropped grey images of faces into feature vectors."""

from numbers import Integral
from typing import Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from nearwise.arrays import spans, unit_rows
from nearwise.errors import InputError
from nearwise.features.gradients import BATCH, CELLS, ORIENTATIONS, SIDE, gradient_histograms, resample
from nearwise.types import Array, Data

_EXACT_PCA_ROWS = 2000  # beyond this, the cubic cost of an exact solution shows


class _ImageTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Takes a stack of images of any size, or flat rows of the size that `fit` saw."""

    image_shape: tuple[int, int] | None

    def _fit_images(self, X: Data) -> Array:
        pixels = _check_pixels(X)
        if pixels.ndim == 3:
            X, shape = pixels.reshape(len(pixels), -1), pixels.shape[1:]
        else:
            shape = (1, pixels.shape[1]) if self.image_shape is None else self.image_shape
            if np.shape(shape) != (2,) or min(shape) < 1 or np.prod(shape) != pixels.shape[1]:
                raise InputError(f"image_shape={shape} is not the (height, width) of rows of {pixels.shape[1]} pixels.")
        validate_data(self, X, skip_check_array=True)
        self.image_shape_ = np.array(shape)
        return pixels.reshape(-1, *shape)

    def _images(self, X: Data) -> Array:
        check_is_fitted(self)
        pixels = _check_pixels(X)
        if pixels.ndim == 3:
            return pixels
        validate_data(self, X, skip_check_array=True, reset=False)
        return pixels.reshape(-1, *self.image_shape_)


class Eigenfaces(_ImageTransformer):
    """Principal components of the pixels, with each output vector scaled to unit length.

    These are the features of Ko (2005), "Solving Multi-class Problem using Support Vector Machines".
    Only excerpts of that paper were available, so the normalisation is our reading: subtract the mean
    face, project without whitening, and divide by the length. It does nothing about lighting; for
    that, use `GradientHistograms`. The images must be grey, and cropped alike.

    Fitting n images of p pixels costs O(n²p + n³). Above 2,000 images a randomised solver with a
    fixed seed takes over, at O(np) for each component.

    Parameters
    ----------
    n_components : int, default=48
        The length of the output, which is shorter if the training images span fewer dimensions.
    image_shape : tuple of (height, width), optional
        How to fold flat rows; without it, a row is an image one pixel high. An array of shape
        (n, height, width) needs none, and is resampled if its size is not that of the training images.

    Attributes
    ----------
    mean_ : ndarray of shape (n_pixels,)
        The mean face.
    components_ : ndarray of shape (n_components, n_pixels)
        The eigenfaces, the direction of most variance first.
    image_shape_ : ndarray of shape (2,)
        The height and width of the training images.
    n_features_in_ : int
        The count of pixels in a training image.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((10, 28, 23))
    >>> features = Eigenfaces(4).fit_transform(images)
    >>> features.shape, np.allclose(np.linalg.norm(features, axis=1), 1)
    ((10, 4), True)
    """

    def __init__(self, n_components: int = 48, *, image_shape: tuple[int, int] | None = None) -> None:
        self.n_components = n_components
        self.image_shape = image_shape

    def fit(self, X: Data, y: Data | None = None) -> Self:
        """Find the mean face, `mean_`, and the eigenfaces, `components_`."""
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        images = self._fit_images(X)
        rows = images.reshape(len(images), -1)
        self.mean_ = rows.mean(axis=0, dtype=np.float64)
        centred = np.empty(rows.shape, np.float64 if len(rows) <= _EXACT_PCA_ROWS else np.float32)
        np.subtract(rows, self.mean_, out=centred)
        self.components_ = _principal_axes(centred, min(self.n_components, *rows.shape)).astype(np.float64)
        return self

    def transform(self, X: Data) -> Array:
        """Return a unit vector for each image."""
        images = self._images(X)
        if images.shape[1:] != tuple(self.image_shape_):
            images = resample(images, *self.image_shape_, blur=0.4)
        rows = images.reshape(len(images), -1)
        return unit_rows(np.vstack([(rows[cut] - self.mean_) @ self.components_.T for cut in spans(len(rows), BATCH)]))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


class GradientHistograms(_ImageTransformer):
    """Histograms of gradient direction on a grid: a face descriptor that stands up to lighting.

    After Dalal and Triggs (2005), "Histograms of Oriented Gradients for Human Detection", with changes
    that suit faces. The image is smoothed, directions cover the full circle, and cells have soft,
    overlapping edges. Each cell is normalised once, by the contrast around it, instead of once for each
    block. The output is the square root of the histograms, at unit length.

    Nothing is learnt, so an image's features depend on no other image, nor on its own brightness,
    contrast or range of values. The images must be grey, and cropped alike. The cost is linear in the
    number of pixels.

    Parameters
    ----------
    cells : int, default=8
        The grid has this many cells a side, from 1 to 48, whatever the size and shape of the image. More cells
        keep finer detail, and fewer forgive looser cropping.
    orientations : int, default=12
        The number of directions in each cell, at least 2. The output has cells² x orientations columns.
    image_shape : tuple of (height, width), optional
        How to fold flat rows; without it, a row is an image one pixel high. An array of shape
        (n, height, width) needs none.

    Attributes
    ----------
    image_shape_ : ndarray of shape (2,)
        The height and width of the training images.
    n_features_in_ : int
        The count of pixels in a training image.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((112, 92))
    >>> bright, dim = GradientHistograms().fit_transform([image, 0.2 * image])
    >>> bright.shape, np.allclose(bright, dim, atol=1e-4)
    ((768,), True)
    """

    def __init__(
        self, *, cells: int = CELLS, orientations: int = ORIENTATIONS, image_shape: tuple[int, int] | None = None
    ) -> None:
        self.cells = cells
        self.orientations = orientations
        self.image_shape = image_shape

    def fit(self, X: Data, y: Data | None = None) -> Self:
        """Check the parameters and note the size of the images."""
        check_scalar(self.cells, "cells", Integral, min_val=1, max_val=SIDE)
        check_scalar(self.orientations, "orientations", Integral, min_val=2)
        self._fit_images(X)
        return self

    def transform(self, X: Data) -> Array:
        """Return a float32 unit vector for each image, or zeros for a blank one."""
        return gradient_histograms(self._images(X), self.cells, self.orientations)

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        return self.cells**2 * self.orientations

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _check_pixels(X: Data) -> Array:
    pixels = check_array(X, allow_nd=True, input_name="X")
    if pixels.ndim > 3 or pixels.size == 0:
        raise InputError(f"Expected grey images of shape (n, height, width), not {pixels.shape}.")
    return pixels


def _principal_axes(centred: Array, count: int) -> Array:
    """Return up to `count` orthonormal rows, the direction of most variance first."""
    n = len(centred)
    if n <= _EXACT_PCA_ROWS:
        # Images are far fewer than pixels, so their Gram matrix is the smaller eigenproblem.
        variances, mixtures = eigh(centred @ centred.T, subset_by_index=(n - count, n - 1))
        variances = variances[::-1]
        axes = unit_rows(mixtures.T[::-1] @ centred)
    else:
        _, singular_values, axes = randomized_svd(centred, count, random_state=0)
        variances = singular_values**2
    axes = axes[: max(1, np.count_nonzero(variances > 1e-12 * variances[0]))]  # the rest is rounding noise
    # Solvers differ in the sign that they give an axis.
    return axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1))
