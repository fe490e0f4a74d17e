"""The width and the ridge of the prototypes' read-out."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import first_places
from nearwise.data.training import TrainingData
from nearwise.pairwise.kernels import Kernel
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.softmax import fit_inverse_temperature

_WIDTHS = (1 / 8, 1 / 2, 2, 8)  # gammas, over the mean squared distance from the centre
_RIDGES = 10.0 ** np.arange(-4, 1.1, 0.5)
_TUNING_ROWS, _TUNING_CLASSES = (700, 1200), 35


class Tuning(NamedTuple):
    log_loss: float
    gamma: float
    ridge: float
    inverse_temperature: float

    @property
    def kernel(self) -> Kernel:
        return Kernel("rbf", self.gamma)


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
