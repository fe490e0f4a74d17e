"""The weighted distance over mixed features: Σ weight·min(1, |a − b| / range)."""

import numpy as np

from nearwise.pairwise.metrics import MANHATTAN
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.search import Rescaling
from nearwise.pairwise.space import Space
from nearwise.pairwise.tiles import shifted
from nearwise.types import Array, Graph, Matrix, Sparse, is_sparse


class MixedDistance:
    """Inside the training ranges it is a Manhattan distance between rescaled rows. Constant columns count 0."""

    def __init__(self, low: Array, high: Array, weights: Array) -> None:
        self.scale = np.divide(weights, high - low, out=np.zeros(len(low)), where=high > low)
        self.origin = np.clip(0, low, high)  # keeps the digits of far ranges, and the zeros of sparse ones
        self.low = (low - self.origin) * self.scale
        self.high = (high - self.origin) * self.scale

    def space(self, X: Matrix) -> Space:
        if not is_sparse(X):
            return Space((X - self.origin) * self.scale, MANHATTAN)
        moved: Sparse = shifted(X, self.origin)
        moved.data *= self.scale[moved.indices]
        return Space(moved, MANHATTAN)

    def nearest(self, rows: Space, k: int, queries: Matrix) -> Graph:
        """A query outside the ranges is screened from the nearest point inside them, which bounds it below."""
        asked = rows.like(self.space(queries).X)
        if is_sparse(asked):
            inside = asked.copy()
            inside.data = np.clip(asked.data, self.low[asked.indices], self.high[asked.indices])
        else:
            inside = np.clip(asked, self.low, self.high)
        outside = (inside != asked).sum(axis=1) > 0
        if not outside.any():
            return neighbors(rows, k, Space(asked))

        def capped(distances: Array, i: Array, j: Array) -> Array:
            pairs, caps = np.flatnonzero(outside[i]), self.high - self.low
            gaps = abs(asked[i[pairs]] - rows.X[j[pairs]])
            if is_sparse(gaps):
                gaps.data = np.minimum(gaps.data, caps[gaps.indices])
            else:
                np.minimum(gaps, caps, out=gaps)
            distances[pairs] = gaps.sum(axis=1)
            return distances

        return neighbors(rows, k, Space(inside), Rescaling(capped, lambda distances, *_: distances))
