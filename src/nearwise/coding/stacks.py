"""Many binary machines that each have rows of their own, solved in stacks."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from nearwise.pairwise.cache import KernelCache, KernelRows, StackedCache
from nearwise.pairwise.tasks import run
from nearwise.svm.solver import Labels, Solution, join, open_cache, solve
from nearwise.types import Array

_STACK = 2**21  # small machines are solved together, up to this many kernel values, so that those stay in cache
_MOST_STACKED = 256


def solve_each(
    source: KernelRows, members: list[Array], positives: Array, bounds: Sequence[Array], tol: float
) -> list[Solution]:
    """All machines, under each of some rising bounds on the rows of `source`.

    `members` has each machine's rows, of which the first `positives` are on its +1 side.
    """
    parts = run(lambda batch: _solve_stack(source, members[batch], positives[batch], bounds, tol), _batches(members))
    return [join(solutions) for solutions in zip(*parts, strict=True)]


def _solve_stack(
    source: KernelRows, members: list[Array], positives: Array, bounds: Sequence[Array], tol: float
) -> list[Solution]:
    sizes = np.array([len(rows) for rows in members])
    edges = np.concatenate([[0], np.cumsum(np.column_stack([positives, sizes - positives]))])
    filled = np.diff(edges) > 0  # a machine may have no −1 rows
    signs = np.kron(np.eye(len(members), dtype=np.int8), np.array([1, -1], np.int8))[:, filled]
    labels, rows = Labels(np.unique(edges), signs), np.concatenate(members)
    if len(members) > 1:
        cache: KernelCache = StackedCache(source, members)
    else:
        cache = open_cache(KernelRows(source.space, source.rows[rows], source.kernel, source.bound), labels)

    def among_all_rows(solution: Solution) -> Solution:
        weights, shape = solution.weights, (len(members), len(source))
        return solution._replace(weights=sparse.csr_array((weights.data, rows[weights.indices], weights.indptr), shape))

    return [among_all_rows(each) for each in solve(cache, labels, [each[rows] for each in bounds], tol)]


def _batches(members: list[Array]) -> list[slice]:
    """Runs of machines whose kernels fill one stack. A large machine stands alone."""
    cuts, start, held = [], 0, 0
    for place, rows in enumerate(members):
        if place > start and (held + len(rows) ** 2 > _STACK or place - start >= _MOST_STACKED):
            cuts.append(slice(start, place))
            start, held = place, 0
        held += len(rows) ** 2
    return [*cuts, slice(start, len(members))]
