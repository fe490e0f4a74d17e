"""Class scores from similarities to prototypes: kernel ridge regression restricted to those prototypes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nearwise.arrays import first_places
from nearwise.data.training import TrainingData
from nearwise.pairwise.linalg import gram, multiply
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.softmax import fit_inverse_temperature
from nearwise.types import Array

JITTER = 1e-4  # on the prototypes' own kernel, so that two may coincide
_WIDTHS = (1 / 8, 1 / 2, 2, 8)  # gammas, over the mean squared distance from the centre
_RIDGES = 10.0 ** np.arange(-4, 1.1, 0.5)
_TUNING_ROWS, _TUNING_CLASSES = (700, 1200), 35


class Tuning(NamedTuple):
    log_loss: float
    gamma: float
    ridge: float
    inverse_temperature: float


class Readout(NamedTuple):
    weights: Array  # classes x prototypes
    intercepts: Array

    def scores(self, similarities: Array) -> Array:
        return multiply(self.weights, similarities) + self.intercepts[:, None]


def tune(space: Space, data: TrainingData, spread: float, rng: np.random.Generator) -> Tuning:
    """The kernel's width and the ridge, by exact leave-one-out with every row of a sample as a prototype.

    Prototypes are then placed to imitate that model. Tuning on the prototypes themselves would judge them on
    the rows that they were made from.
    """
    labels, order = data.codes, rng.permutation(len(data))
    count = int(np.clip(len(labels) // 2, *_TUNING_ROWS))
    met = labels[order][first_places(labels[order])]
    classes = max(_TUNING_CLASSES, count * len(met) // len(labels))  # each needs several rows in the sample
    sample = space.subset(rows := order[np.isin(labels[order], met[:classes])][:count])
    squares = sample.keys(sample.X)
    truth = np.unique(labels[rows], return_inverse=True)[1]
    part = data.subset(rows, features=False)
    folds = [] if part.groups is None else part.folds(10)  # a group is left out whole, as part of a fold
    targets = np.eye(max(truth.max() + 1, 2))[truth]

    def best_ridge(width: float) -> Tuning:
        kernel = np.exp(np.maximum(-width / spread * squares, -60))
        kernel -= kernel.mean(axis=0)
        values, vectors = np.linalg.eigh(kernel - kernel.mean(axis=1, keepdims=True))
        centred = targets - targets.mean(axis=0)
        shares = np.maximum(values, 0) / (np.maximum(values, 0) + _RIDGES[:, None])
        along = vectors.T @ centred
        leverages = shares @ (vectors**2).T + 1 / len(rows)
        found = []
        for ridge, share, leverage in zip(_RIDGES, shares, leverages, strict=True):
            residuals = centred - vectors @ (share[:, None] * along)
            misses = residuals / np.maximum(1 - leverage, 1e-9)[:, None]
            for _, test in folds:
                own = (vectors[test] * share) @ vectors[test].T + 1 / len(rows)
                misses[test] = np.linalg.solve((1 + 1e-9) * np.eye(len(test)) - own, residuals[test])
            inverse_temperature, loss = fit_inverse_temperature(targets - misses, truth)
            found.append(Tuning(round(loss, 9), width / spread, float(ridge), inverse_temperature))
        return min(found)

    return min(run(best_ridge, _WIDTHS))


def targets_for(labels: Array, n_classes: int, scores: Array | None = None) -> Array:
    """Classes x rows: 1 for a row's class, else 0. A score that is already beyond its target is no error."""
    own = labels, np.arange(len(labels))
    targets = np.zeros((n_classes, len(labels))) if scores is None else np.minimum(scores, 0)
    targets[own] = 1 if scores is None else np.maximum(scores[own], 1)
    return targets


class Moments:
    """The sums that a ridge regression needs, gathered over batches of rows."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, similarities: Array, targets: Array) -> "Moments":
        sums = (
            gram(similarities),
            multiply(similarities, targets.T),
            similarities.sum(axis=1),
            targets.sum(axis=1),
        )
        self.sums: list[Array] = [a + b for a, b in zip(self.sums, sums, strict=True)] if self.count else list(sums)
        self.count += targets.shape[1]
        return self

    def centred(self, among: Array, ridge: float) -> tuple[Array, Array]:
        """The normal equations. `among` is the prototypes' own kernel, which measures a function's roughness."""
        squares, cross, similarity, target = self.sums
        matrix = squares - np.outer(similarity, similarity / self.count) + ridge * among
        matrix[np.diag_indices_from(matrix)] += ridge * JITTER + 1e-13 * self.count
        return matrix, cross - np.outer(similarity, target / self.count)

    def solve(self, among: Array, ridge: float) -> Readout:
        matrix, cross = self.centred(among, ridge)
        factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        weights = np.ascontiguousarray(cho_solve(factor, cross, check_finite=False).T)
        return Readout(weights, (self.sums[3] - weights @ self.sums[2]) / self.count)
