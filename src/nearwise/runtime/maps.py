"""A learnt distance is the Euclidean distance between mapped rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nearwise.arrays import spans, unit_rows
from nearwise.pairwise.tasks import run
from nearwise.types import Array, Matrix, Sparse, is_sparse


@dataclass(frozen=True, eq=False)
class Map:
    """Each step is optional, and they apply in this order. Sparse rows stay sparse under `scales` and `unit`."""

    knots: Array | None = None  # 2 x columns x knots: some values of each column, and their standardised ranks
    centre: Array | None = None
    scales: Array | None = None
    matrix: Array | None = None
    unit: bool = False  # each row gets length 1

    def __call__(self, X: Matrix, dtype: type = np.float64) -> Matrix:
        if self.knots is None and self.centre is None and self.scales is None:
            return X
        if self.centre is None:
            return self._sparse(sparse.csr_array(X, dtype=np.float64, copy=True))
        if X.shape[0] <= 1024:
            return self._dense(X, dtype)
        out: Array = np.empty((X.shape[0], self._dense(X[:1], dtype).shape[1]), dtype)
        run(lambda cut: np.copyto(out[cut], self._dense(X[cut], dtype)), spans(len(out), 1024))
        return out

    def _sparse(self, X: Sparse) -> Sparse:
        if self.scales is not None:
            X.data *= self.scales[X.indices]
        return unit_rows(X) if self.unit else X

    def _dense(self, X: Matrix, dtype: type) -> Array:
        rows = X.toarray() if is_sparse(X) else X
        if self.knots is not None:
            rows = np.column_stack([np.interp(*each) for each in zip(rows.T, *self.knots, strict=True)])
        rows = np.subtract(rows, 0 if self.centre is None else self.centre, out=np.empty(rows.shape, dtype))
        if self.scales is not None:
            rows *= self.scales
        if self.matrix is not None:
            rows = rows @ self.matrix.astype(dtype, copy=False)
        if self.unit:
            rows = unit_rows(rows)
        return rows

    def widened(self, width: int) -> "Map":
        """For sparse rows that have gained columns, such as new words. Those keep their size."""
        if self.scales is None or len(self.scales) == width:
            return self
        return replace(self, scales=np.pad(self.scales, (0, width - len(self.scales)), constant_values=1))

    def inverse(self, rows: Array) -> Array:
        """The rows nearest to the centre that map to these. The map must not be `unit`."""
        if self.matrix is not None:
            rows = rows @ np.linalg.pinv(self.matrix, rcond=1e-4)
        if self.scales is not None:
            rows = rows / np.maximum(self.scales, 1e-4 * self.scales.max())
        if self.centre is not None:
            rows = rows + self.centre
        if self.knots is not None:
            rows = np.column_stack([np.interp(*each) for each in zip(rows.T, *self.knots[::-1], strict=True)])
        return rows


def rank_knots(X: Array, count: int = 200) -> Array:
    """Knots that turn each column into its ranks. A column of two values keeps them: a rare flag would blow up."""
    ordered = np.sort(X.T.astype(np.float64), axis=1)
    values = ordered[:, np.linspace(0, len(X) - 1, min(count, len(X))).round().astype(int)]
    ranks = values.copy()
    for column, knots, out in zip(ordered, values, ranks, strict=True):
        if np.count_nonzero(np.diff(column)) > 1:
            middle = (column.searchsorted(knots, "left") + column.searchsorted(knots, "right")) / 2
            out[:] = middle / np.interp(column, knots, middle).std()
    return np.array([values, ranks])
