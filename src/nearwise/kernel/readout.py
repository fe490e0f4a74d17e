"""Kernel ridge regression on one-per-class targets: with every row as a centre, or with only a few.

Kernel values may lie on a device, and stay there: the arithmetic uses only what NumPy and PyTorch share.
"""

from typing import NamedTuple

import numpy as np

from nearwise.pairwise.device import beside, namespace, to_host
from nearwise.pairwise.linalg import add_to_diagonal, gram, multiply, solve_positive
from nearwise.types import Array

JITTER = 1e-4  # on the centres' own kernel, so that two may coincide


class Readout(NamedTuple):
    weights: Array  # classes x centres
    intercepts: Array

    def scores(self, similarities: Array) -> Array:
        """Classes x queries, from centres x queries."""
        return to_host(multiply(self.weights, similarities)) + self.intercepts[:, None]


def targets_for(labels: Array, n_classes: int, scores: Array | None = None) -> Array:
    """Classes x rows: 1 for a row's class, else 0. A score that is already beyond its target is no error."""
    own = labels, np.arange(len(labels))
    targets = np.zeros((n_classes, len(labels))) if scores is None else np.minimum(scores, 0)
    targets[own] = 1 if scores is None else np.maximum(scores[own], 1)
    return targets


def signs_for(labels: Array, n_classes: int) -> Array:
    """Classes x rows: 1 for a row's class, else −1. With these targets, a ridge's scores are on an SVM's scale."""
    return 2 * targets_for(labels, n_classes) - 1


def fit_ridge(kernel: Array, targets: Array, ridge: float, weights: Array) -> Readout:
    """A = (K + ridge / weight)⁻¹ Y, for centred targets Y. Every row is a centre."""
    means = targets @ weights / weights.sum()
    lifted = add_to_diagonal(kernel + 0, beside(ridge / weights, kernel))
    return Readout(to_host(solve_positive(lifted, beside(targets.T - means, kernel))).T, means)


def gradient_products(distances: Array, targets: Array, weights: Array, probes: int) -> Array:
    """The rows x rows matrix M for which XᵀMX is the summed outer product of a fitted function's gradients.

    The function is the read-out of exp(−distance / h), and its gradients are taken at the first `probes` rows, as in
    recursive feature machines (Radhakrishnan, Beaglehole, Pandit and Belkin 2024). The cost is the same for any count
    of classes.
    """
    xp = namespace(distances)
    width = 2 * float((distances**2).mean()) ** 0.5 + 1e-30
    kernel = xp.exp(distances / -width)
    coefficients = beside(fit_ridge(kernel, targets, 1e-3, weights).weights.T, kernel)
    near = distances[:probes]
    slopes = kernel[:probes] / (near + 1e-30) * (near > 1e-3 * width) * beside(weights[:probes, None] ** 0.5, kernel)
    sums = slopes @ coefficients
    cross = slopes * (sums @ coefficients.T)
    products = (slopes.T @ slopes) * (coefficients @ coefficients.T)
    products[:probes] -= cross
    products[:, :probes] -= cross.T
    add_to_diagonal(products[:probes, :probes], (sums**2).sum(1))
    return products


class Moments:
    """The sums that a read-out with few centres needs, gathered over batches of rows."""

    def __init__(self) -> None:
        self.count = 0.0

    def add(self, similarities: Array, targets: Array, weights: Array | None = None) -> "Moments":
        """`similarities` are centres x rows."""
        targets = beside(targets, similarities)
        ones = beside(np.ones(targets.shape[1]) if weights is None else weights**0.5, similarities)
        if weights is not None:
            similarities, targets = similarities * ones, targets * ones
        sums = gram(similarities), multiply(similarities, targets.T), similarities @ ones, targets @ ones
        self.sums: list[Array] = [a + b for a, b in zip(self.sums, sums, strict=True)] if self.count else list(sums)
        self.count += float(ones @ ones)
        return self

    def centred(self, among: Array, ridge: float) -> tuple[Array, Array]:
        """The normal equations. `among` is the centres' own kernel, which measures a function's roughness."""
        squares, cross, similarity, target = self.sums
        matrix = squares - similarity[:, None] * (similarity / self.count) + ridge * among
        add_to_diagonal(matrix, ridge * JITTER + 1e-13 * self.count)
        return matrix, cross - similarity[:, None] * (target / self.count)

    def solve(self, among: Array, ridge: float) -> Readout:
        weights = solve_positive(*self.centred(among, ridge)).T
        return Readout(to_host(weights), to_host(self.sums[3] - weights @ self.sums[2]) / self.count)
