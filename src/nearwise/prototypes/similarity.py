"""The similarity relation of NPBASIR, its quality, and feature weights that raise it.

F(x, y) = Σ weight·δ, where δ is 1 − |a − b| / range for a number, and whether a = b for a nominal value. The
relation and its quality are recalled from Filiberto et al. (2010).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from nearwise.data.labels import encode_labels
from nearwise.data.rows import training_rows
from nearwise.errors import InputError
from nearwise.features.columns import column_summary, fill_gaps
from nearwise.features.fitting import fit_features
from nearwise.features.flags import Categories
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.mixed import MixedDistance
from nearwise.pairwise.tasks import serial_blas
from nearwise.types import Array, Data, Matrix, is_sparse

SLACK = 1e-9  # so that rounding does not decide whether F reaches the threshold
_PARTICLES, _ROUNDS, _CONSTRICTION, _PULL = 30, 100, 0.7298, 2.05
_MOST_ROWS, _MOST_GAPS = 250, 2**24  # the swarm's sample, and its table of pairs x features


def ranges_of(numbers: Matrix) -> Array:
    """Each column's least, greatest and mean value."""
    if not is_sparse(numbers):
        return np.array(column_summary(numbers)[:3])
    X = as_matrix(fill_gaps(numbers, np.zeros(0)))
    return np.array([X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel(), np.zeros(X.shape[1])])


def column_shares(categories: Categories, n_features: int) -> sparse.csr_array:
    """Features x number columns: a differing category shows in two 0/1 columns, so each carries half."""
    numeric = [place for place in range(n_features) if not categories or categories[place] is None]
    nominal = [place for place, values in enumerate(categories) for _ in values or ()]
    shares = np.repeat([1.0, 0.5], [len(numeric), len(nominal)])
    return sparse.csr_array((shares, (numeric + nominal, np.arange(len(shares)))), (n_features, len(shares)))


def check_weights(weights: ArrayLike | None, n_features: int) -> Array:
    weights = np.asarray(np.ones(n_features) if weights is None else weights, np.float64)
    if weights.shape != (n_features,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(f"weights must be {n_features} numbers, none negative and not all 0.")
    return weights / weights.sum()


def _quality(both: Array, similar: Array, class_sizes: Array) -> Array:
    """Θ, from each row's count of similar rows of its class, of all similar rows, and of its class."""
    return np.mean(2 * both / (similar + class_sizes), axis=0)


def similarity_quality(X: Data, y: Data, threshold: float, weights: Data | None = None) -> float:
    """Measure how well the similarity classes of NPBASIR match the true classes.

    The similarity of two rows is the weighted mean, over the features, of 1 − |a − b| / range for a number, and of
    whether a = b for a nominal value. A row's similarity class holds all rows at least `threshold` similar to it. The
    relation and the measure are recalled from Filiberto et al. (2010). The cost is the distances between all rows.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix of shape (n_rows, n_features)
        Numeric or nominal features. A missing number takes its column's mean.
    y : array-like of shape (n_rows,)
        The labels.
    threshold : float
        The least similarity, from 0 to 1, at which two rows count as similar.
    weights : array-like of shape (n_features,), optional
        Each feature's weight. They must not be negative, and are scaled to sum to 1. By default they are equal.

    Returns
    -------
    float
        Θ, the mean Dice overlap of each row's similarity class with its true class. 1 is a perfect match.

    Examples
    --------
    >>> similarity_quality([[0.0], [1.0], [9.0], [10.0]], list("aabb"), threshold=0.8)
    1.0
    """
    rows = training_rows(X)
    features, width = fit_features(rows, "none"), rows.schema.n_features
    numbers = as_matrix(features.numbers(rows))
    shares = check_weights(weights, width) @ column_shares(features.categories, width)
    space = MixedDistance(*ranges_of(numbers)[:2], shares).space(numbers)  # type: ignore[call-arg]
    labels = encode_labels(y, len(space))[1]

    def count(distances: Array, rows: slice) -> Array:
        similar = distances <= 1 - threshold + SLACK
        return np.column_stack([(similar & (labels[rows, None] == labels)).sum(axis=1), similar.sum(axis=1)])

    both, similar = space.map_distances(count, space.X).T
    return float(_quality(both, similar, np.bincount(labels)[labels]))


@serial_blas()
def swarm_weights(
    unit_rows: Matrix, labels: Array, shares: sparse.csr_array, radius: float | None, rng: np.random.Generator
) -> Array:
    """Feature weights with a high Θ on a sample of rows scaled to unit ranges, by particle swarm.

    Without a `radius` (1 − threshold), it takes the one with the best Θ under uniform weights.
    """
    n_features = shares.shape[0]
    rows = rng.permutation(len(labels))[: int(np.clip((2 * _MOST_GAPS / shares.shape[1]) ** 0.5, 16, _MOST_ROWS))]
    i, j = np.triu_indices(len(rows), 1)
    gaps = abs(unit_rows[rows[i]] - unit_rows[rows[j]])
    gaps = (gaps @ shares.T if shares.shape[1] > n_features else gaps).astype(np.float32)
    ends = sparse.csr_array((np.ones(2 * len(i), np.float32), (np.r_[i, j], np.tile(np.arange(len(i)), 2))))
    kin = ends * (labels[rows[i]] == labels[rows[j]])
    sizes = np.bincount(labels[rows])[labels[rows], None]
    kin = sparse.csr_array(kin)
    kin.eliminate_zeros()

    def quality(similar: Array) -> Array:
        similar = similar.astype(np.float32)
        return _quality(1 + kin @ similar, 1 + ends @ similar, sizes)

    if radius is None:
        uniform = gaps @ np.full(n_features, 1 / n_features, np.float32)
        radii = np.quantile(uniform, np.geomspace(0.005, 0.7, 24))
        radius = radii[quality(uniform[:, None] <= radii).argmax()]

    def normalised(positions: Array) -> Array:
        return (positions + 1e-12) / (positions + 1e-12).sum(axis=-1, keepdims=True)

    positions = rng.random((_PARTICLES, n_features))
    positions[0] = 0.5
    speeds = np.zeros_like(positions)
    best = positions.copy()
    best_quality = np.full(_PARTICLES, -1.0)
    for _ in range(_ROUNDS):
        found = quality(gaps @ normalised(positions).T.astype(np.float32) <= radius + 1e-6)
        better = found > best_quality
        best[better], best_quality[better] = positions[better], found[better]
        own, social = _PULL * rng.random((2, *positions.shape))
        speeds = _CONSTRICTION * (
            speeds + own * (best - positions) + social * (best[best_quality.argmax()] - positions)
        )
        positions = np.clip(positions + speeds, 0, 1)
    return normalised(best[best_quality.argmax()])
