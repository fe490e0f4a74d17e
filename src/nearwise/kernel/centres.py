"""A few vectors for each class, which stand in for its rows as a kernel's centres."""

import numpy as np

from nearwise.arrays import class_means, rows_by_class
from nearwise.pairwise.tasks import run
from nearwise.types import Array


def shares_of(budget: int, class_sizes: Array) -> Array:
    """Prototypes for each class: one, and the rest in proportion to its other rows."""
    spare, total = budget - len(class_sizes), np.cumsum(class_sizes - 1)
    return 1 + np.diff(total * spare // max(total[-1], 1), prepend=0)


def class_centres(points: Array, labels: Array, budget: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """k-means in each class, and the centres' labels."""
    counts = shares_of(budget, np.bincount(labels))
    tasks = zip(rows_by_class(labels), counts, rng.spawn(len(counts)), strict=True)
    centres = run(lambda task: k_means(points[task[0]], *task[1:]), tasks)
    return np.vstack(centres), np.arange(len(counts)).repeat(counts)


def k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Two rounds, from k-means++ seeds."""
    mean = points.mean(axis=0)
    if count == 1:
        return mean[None]
    points = points - mean
    norms = np.einsum("ij,ij->i", points, points)
    least, chosen = np.full(len(points), 4 * norms.max() + 1e-300), []
    for _ in range(count):  # of a few rows drawn by their distance from the seeds so far, the most useful
        odds = np.cumsum(least)
        drawn = np.minimum(np.searchsorted(odds, rng.random(4) * odds[-1]), len(points) - 1)
        reach = np.clip(norms[drawn, None] + norms - 2 * points[drawn] @ points.T, 0, least)
        chosen.append(drawn[best := reach.sum(axis=1).argmin()])
        least = reach[best]
    centres = points[chosen]
    for _ in range(2):
        nearest = (points @ centres.T - np.einsum("ij,ij->i", centres, centres) / 2).argmax(axis=1)
        filled, nearest = np.unique(nearest, return_inverse=True)
        centres[filled] = class_means(points, nearest, len(filled))
    return centres + mean
