"""Where our prototypes go: class-wise centres that are then moved, or rows chosen one by one."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from nearwise.arrays import class_means, first_of_each_class
from nearwise.kernel.readout import Moments, Readout, targets_for
from nearwise.pairwise.device import beside, to_host
from nearwise.pairwise.expansion import similarities
from nearwise.pairwise.linalg import gram, multiply
from nearwise.pairwise.tasks import run, strips
from nearwise.pairwise.tiles import shifted, sparse_origin
from nearwise.prototypes.tuning import Tuning
from nearwise.types import Array, Matrix, is_sparse

_PACE = 0.05  # the first step, as a share of the data's radius
_STRETCH = 0.12  # the most that a feature's scale changes in one step
_MOST_STEPS, _LEAST_STEPS, _WORK = 30, 3, 4e10  # large sets take fewer steps: they also gain less from them
_FILL = 10  # a sparse prototype may hold this many times the entries of a mean row


def coordinates(X: Matrix) -> tuple[Array, Callable[[Array], Matrix]]:
    """The rows as dense points with no more columns than rows, and the way back for points in their span."""
    origin: Array | None
    if is_sparse(X):
        used = np.union1d(X.indices, [0])
        origin = sparse_origin(X)
        size = _FILL * X.nnz // X.shape[0] + 1
        X, width = shifted(X, origin)[:, used], X.shape[1]
    else:
        X = X - (origin := X.mean(axis=0, dtype=np.float64))
    if X.shape[1] <= X.shape[0]:
        points, mix = X.toarray() if is_sparse(X) else X, None
    else:
        products = (X @ X.T).toarray() if is_sparse(X) else gram(X)
        products[np.diag_indices_from(products)] += 1e-9 * products.diagonal().max() + 1e-300
        points = mix = np.linalg.cholesky(products)

    def back(centres: Array) -> Matrix:
        if mix is not None:
            centres = solve_triangular(mix, centres.T, trans="T", lower=True, check_finite=False).T
        if not is_sparse(X):
            return origin + (centres if mix is None else multiply(centres, X))
        parts = run(
            lambda cut: _thinned(centres[cut] if mix is None else centres[cut] @ X, size),
            strips(len(centres), len(used), 32),
        )
        thin = sparse.vstack(parts, format="csr")
        thin = sparse.csr_array((thin.data, used[thin.indices], thin.indptr), (len(centres), width))
        return shifted(thin, None if origin is None else -origin)

    return points, back


def _thinned(rows: Array, size: int) -> sparse.csr_array:
    if size < rows.shape[1]:
        rows = rows * (np.abs(rows) >= np.partition(np.abs(rows), -size, axis=1)[:, [-size]])
    return sparse.csr_array(rows)


def move(
    points: Array, labels: Array, centres: Array, tuning: Tuning, spread: float, stretch: bool
) -> tuple[Array, Array, Readout]:
    """Lower the ridge loss by moving the centres and, with `stretch`, by rescaling the features.

    The read-out is solved exactly at each step. Each step has a set length (Adam, with one scale for each
    centre), so no data can make it diverge. Returns the centres in the points' units, the scales, the read-out.
    """
    kernel, ridge, n_classes = tuning.kernel, tuning.ridge, labels.max() + 1
    work = len(points) * len(centres) * (len(centres) / 2 + 2 * points.shape[1] + 3 * n_classes)
    steps = int(np.clip(_WORK / work, _LEAST_STEPS, _MOST_STEPS))
    pace = _PACE * np.sqrt(spread / max(kernel.gamma * spread, 1) * _MOST_STEPS / steps)
    targets = targets_for(labels, n_classes)
    first_moment = np.zeros_like(centres)
    second_moment = np.zeros((len(centres), 1))
    scales, trend = np.ones(points.shape[1]), np.zeros(points.shape[1])
    for step in range(steps + 1):
        near = similarities(centres, kernel, points)
        among = similarities(centres, kernel, centres)
        readout = Moments().add(near, targets).solve(among, ridge)
        if step == steps:
            break
        scores = readout.scores(near)
        weights = beside(readout.weights, near)
        left = 1 - step / steps
        # From here on, each entry is how hard the loss pushes that pair apart.
        near *= multiply(weights.T, scores - targets)
        among *= ridge * multiply(weights.T, weights)
        to_points = to_host(multiply(near, points))
        to_centres = to_host(multiply(among, centres))
        slope = to_points + to_centres - to_host(near.sum(axis=1) + among.sum(axis=1))[:, None] * centres
        first_moment = 0.8 * first_moment + 0.2 * slope
        second_moment = 0.9 * second_moment + 0.1 * (slope**2).sum(axis=1, keepdims=True)
        length = pace * left * np.sqrt(1 - 0.9 ** (step + 1)) / (1 - 0.8 ** (step + 1))
        moved = centres - length * first_moment / np.sqrt(second_moment + 1e-18 * spread)
        if stretch:
            squares = points**2
            pull = ((slope + to_points) * centres).sum(axis=0) - to_host(near.sum(axis=0)) @ squares
            sizes = squares.sum(axis=0)
            pull -= sizes * pull.sum() / (sizes.sum() or 1)  # the overall width stays as it was tuned
            trend = 0.7 * trend + 0.3 * pull / (np.abs(pull).max() + 1e-9)
            factors = np.exp(-_STRETCH * left * trend)
            points = points * factors
            moved = moved * factors
            scales = scales * factors
        centres, targets = moved, targets_for(labels, n_classes, scores)
    return centres / scales, scales, readout


def choose(
    points: Array, labels: Array, budget: int, tuning: Tuning, rng: np.random.Generator
) -> tuple[Array, Readout]:
    """Each class's most central row; then, one by one, the row that lowers the ridge loss most."""
    n_classes = labels.max() + 1
    offsets = points - class_means(points, labels, n_classes)[labels]
    central, others = first_of_each_class(labels, np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable"))
    pool = np.r_[central, rng.permutation(np.sort(others))][: max(1500, 3 * budget // 2)]
    near = similarities(points[pool], tuning.kernel, points)
    targets = targets_for(labels, n_classes)
    matrix, cross = map(to_host, Moments().add(near, targets).centred(near[:, pool], tuning.ridge))
    # A Cholesky factor, pivoted on the gain. `left` is what the rows chosen so far leave of each diagonal entry.
    factor = np.zeros((budget, len(pool)))
    left = matrix.diagonal().copy()
    chosen = list[int]()
    floor = 1e-12 * left.max()
    for step in range(budget):
        gains = np.einsum("ij,ij->i", cross, cross) / np.maximum(left, floor)
        gains[chosen] = -1
        chosen.append(best := step if step < n_classes else int(gains.argmax()))
        root = np.sqrt(max(left[best], floor))
        factor[step] = (matrix[best] - factor[:step, best] @ factor[:step]) / root
        cross -= np.outer(factor[step], cross[best] / root)
        left -= factor[step] ** 2
    rows, near = pool[chosen], near[chosen]
    return rows, Moments().add(near, targets).solve(near[:, rows], tuning.ridge)
