"""Real rows that are typical of their class, and so make a small training set for any other tool."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from nearwise.arrays import cells_of, generator, rows_by_class
from nearwise.kernel.centres import k_means, shares_of
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.prototypes.base import budget_count
from nearwise.prototypes.baselines import Selection
from nearwise.prototypes.placement import coordinates
from nearwise.types import Array

_CELL, _ROWS_EACH = 1500, 200  # rows that are clustered together, and the most that are read for one medoid


class Medoids(Selection):
    """The rows nearest to each class's k-means centres. A large class is cut into cells, so the cost is linear."""

    def __init__(self, budget: float = 0.1, *, n_neighbors: int = 1) -> None:
        self.budget, self.n_neighbors = budget, n_neighbors

    def _select(self, space: Space, labels: Array, n_classes: int) -> Array:
        counts, rng = shares_of(budget_count(self.budget, len(labels), n_classes), np.bincount(labels)), generator(None)
        tasks: list[tuple[Array, int, np.random.Generator]] = []
        for rows, count in zip(rows_by_class(labels), counts, strict=True):
            cells = cells_of(space.X, _CELL, np.sort(rng.permutation(rows)[: _ROWS_EACH * count]))
            tasks += zip(cells, shares_of(count, np.array(list(map(len, cells)))), rng.spawn(len(cells)), strict=True)
        return np.concatenate(run(lambda task: _medoids(space, *task), tasks))


def _medoids(space: Space, rows: Array, count: int, rng: np.random.Generator) -> Array:
    points = coordinates(space.X[rows])[0]
    nearness = 2 * k_means(points, count, rng) @ points.T - np.einsum("ij,ij->i", points, points)
    return rows[linear_sum_assignment(nearness, maximize=True)[1]]  # no row is taken twice
