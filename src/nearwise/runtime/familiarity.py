"""How much a row resembles the training rows."""

from functools import cached_property

import numpy as np
from scipy import sparse

from nearwise.features.views import Features
from nearwise.pairwise.compiled import is_small
from nearwise.pairwise.device import to_host
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.runtime.inputs import Inputs
from nearwise.types import Array, Matrix, is_sparse

BLANK = -1e6  # the familiarity of an empty row, below that of any other
MOST_LANDMARKS = 16_000  # training rows that a row's distance is measured from; more would change little
_NEIGHBOURS = 5  # a row's remoteness is its mean distance from this many landmarks
_REMOTENESS_WEIGHT = 1.25  # of that distance, as a multiple of the usual one, in the familiarity score
_SAMPLE = 300  # landmarks that suffice to show the usual distance


class Surroundings:
    """Some landmarks that show where the training rows lie. Without any, a scorer's own fit has to do."""

    def __init__(self, landmarks: Matrix | None, features: Features | None) -> None:
        self.features = features
        self.space = None if landmarks is None else Space(self._without_dates(landmarks))

    def familiarity(self, fits: Array, inputs: Inputs) -> Array:
        """How well a row fits its best class, less how remote it is.

        Far from all rows a kernel's scores are only its intercepts, which may look as good as any.
        """
        if self.space is not None:
            distances = self._nearest(self._without_dates(inputs.space.X), _NEIGHBOURS)
            if self.features is not None and self.features.same_within:
                return -distances.min(axis=1)  # such an encoder was trained so that its distance alone decides
            fits = fits - _REMOTENESS_WEIGHT * distances.mean(axis=1) / self._usual_distance
        return fits if self.features is None else np.where(self.features.blank(inputs.rows), BLANK, fits)

    def _without_dates(self, X: Matrix) -> Matrix:
        if self.features is None or self.features.date_ranges is None:
            return X
        kept = np.ones(X.shape[1])
        kept[list(self.features.schema.date_places.values())] = 0
        return as_matrix(X @ sparse.diags_array(kept) if is_sparse(X) else X * kept)

    def _nearest(self, queries: Matrix, count: int) -> Array:
        """Each query's distances from its nearest landmarks."""
        space = self.space
        assert space is not None
        count = min(count, len(space))
        # A short process takes a small job to NumPy, which is done before the compiled search has loaded.
        if not is_small(queries.shape[0] * len(space)):
            return neighbors(space, count, Space(queries))[0]
        lists = np.argpartition(to_host(space.rough_keys(queries)), count - 1, axis=1)[:, :count]
        queries = space.like(queries).astype(np.float64)
        return np.sqrt([((queries - space.X[each]) ** 2).sum(axis=1) for each in lists.T]).T

    @cached_property
    def _usual_distance(self) -> float:
        assert self.space is not None
        apart = self._nearest(self.space.X[:: len(self.space) // _SAMPLE + 1], _NEIGHBOURS + 1)
        return float(apart[apart > 0].mean()) if apart.any() else 1.0
