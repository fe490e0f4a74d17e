"""Where most rows are copies, search the distinct rows once, and then draw among the copies of the nearest."""

import numpy as np
from scipy import sparse

from nearwise.arrays import equal_rows, indices, spans
from nearwise.pairwise.search import Search, stack
from nearwise.pairwise.selection import fingerprints, settle_pairs
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.types import Array, Graph

_LEAST_ROWS, _SAMPLE, _LEAST_COPIES = 500, 256, 3


class Distinct:
    def __init__(self, space: Space, numbers: Array) -> None:
        _, firsts, self.counts = np.unique(numbers, return_index=True, return_counts=True)
        self.space, self.numbers = space.subset(firsts), numbers
        self.copies = sparse.csr_array((np.ones(len(space), bool), (self.numbers, np.arange(len(space)))))

    def search(self, search: Search) -> Graph:
        queries, width = self.space if search.own else Space(search.queries), min(search.k + 4, len(self.space))
        keys, lists = Search(self.space, width, queries).answer(slice(0, len(queries)))
        enough = (self.counts[lists].cumsum(axis=1) >= search.k + search.own).argmax(axis=1)
        needed = keys <= np.take_along_axis(keys, enough[:, None], axis=1)
        unsure = needed[:, -1] & (width < len(self.space))  # more distinct rows may be just as near

        def answer(cut: slice) -> Graph:
            numbers = indices(cut)
            asked = self.numbers[numbers] if search.own else numbers
            slots, places = np.nonzero(needed[asked])
            pairs = self.copies[lists[asked[slots], places]]
            slots, places = (each.repeat(np.diff(pairs.indptr)) for each in (slots, places))
            other = pairs.indices != search.selves(numbers)[slots]
            found = slots[other], pairs.indices[other].astype(np.int64), keys[asked[slots], places][other]
            best, nearest = search.empty_lists(len(numbers))
            settle_pairs(*found, search.salts(numbers), best, nearest)
            if (again := unsure[asked]).any():
                best[again], nearest[again] = search.exact(numbers[again])
            return best, nearest

        most_pairs = int((self.counts[lists] * needed).sum(axis=1).max())
        return stack(run(answer, spans(search.queries.shape[0], min(2**18 // most_pairs, 2048))))


def distinct_rows(space: Space) -> Distinct | None:
    """None unless rows have several copies each. A sample rules most sets out."""
    X, count = space.X, len(space)
    if count < _LEAST_ROWS or space.metric.kind == "precomputed":
        return None
    sample = np.sort(fingerprints(X[np.random.default_rng(0).choice(count, _SAMPLE, replace=False)]))
    pairs = np.sum(np.arange(_SAMPLE) - sample.searchsorted(sample))
    if 2 * pairs * count < _SAMPLE**2:
        return None
    numbers = equal_rows(X)
    return Distinct(space, numbers) if _LEAST_COPIES * (numbers.max() + 1) <= count else None
