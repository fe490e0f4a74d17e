"""Steer many binary machines to their solutions over one kernel cache."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from nearwise.arrays import spans
from nearwise.pairwise.cache import KernelCache, KernelRows, RingCache, fits_whole
from nearwise.pairwise.settings import settings
from nearwise.pairwise.tasks import run
from nearwise.svm.smo import WORKING_SET, State, advance, mark_wanted
from nearwise.types import Array, is_sparse

_ALLOWANCE = 20_000  # steps between returns to Python, where Ctrl-C is heard and slow machines get help
_MOST_STEPS, _STEPS_PER_ROW = 5_000_000, 500  # the larger is the limit for one machine
_BYTES_PER_VARIABLE = 64
_FRESH = WORKING_SET // 2  # violators that join a working set in one round


class Labels(NamedTuple):
    """Rows come in consecutive groups, cut at `edges`. `signs` is machines x groups; 0 leaves a group out."""

    edges: Array
    signs: Array


class Solution(NamedTuple):
    weights: sparse.csr_array  # machines x rows: y·alpha
    intercepts: Array
    squared_norms: Array  # of each machine's normal vector; its margin is 2 / sqrt of that


def open_cache(source: KernelRows, labels: Labels, reused: bool = False) -> KernelCache:
    """The whole matrix where that is faster and fits, else rows on demand."""
    # Machines that each read a small part of a large matrix, in long rows, are the ones that gain.
    few_reads = len(labels.signs) <= 2 or not labels.signs.all()
    long_rows = len(source) >= max(4000, 500 * labels.signs.shape[1]) and not is_sparse(source.space.X)
    computed = source.kernel.name != "precomputed"
    if computed and ((few_reads and long_rows and not reused) or not fits_whole(source)):
        return RingCache(source, labels.edges[[0, -1]] if labels.signs.all() else labels.edges, WORKING_SET)
    return KernelCache(source.matrix(), source.diagonal)


def solve(cache: KernelCache, labels: Labels, bounds: Sequence[Array], tol: float) -> list[Solution]:
    """Solve every machine under each set of bounds, each from the solution before, so no bound may fall.

    A row's bound is C times its weight, and a bound of 0 holds the row out.
    """
    sizes = np.einsum("mg,g->m", labels.signs != 0, labels.edges[1:] - labels.edges[:-1])
    count = settings().memory // 4 // (_BYTES_PER_VARIABLE * int(sizes.max()))
    waves = []
    for wave in spans(len(labels.signs), count):
        state, signs = _start(cache, Labels(labels.edges, labels.signs[wave]), np.ones(len(bounds[0])))
        solutions = []
        for each in bounds:
            np.multiply(signs, each[state.row], out=state.limit)
            _finish(cache, state, tol)
            solutions.append(_solution(state, len(each)))
        waves.append(solutions)
    return [join(parts) for parts in zip(*waves, strict=True)]


def join(parts: Sequence[Solution]) -> Solution:
    if len(parts) == 1:
        return parts[0]
    weights, intercepts, norms = zip(*parts, strict=True)
    return Solution(sparse.vstack(weights, format="csr"), np.concatenate(intercepts), np.concatenate(norms))


def _start(cache: KernelCache, labels: Labels, weights: Array) -> tuple[State, Array]:
    machine, group = np.nonzero(labels.signs)
    starts = labels.edges[group]
    lengths = labels.edges[group + 1] - labels.edges[group]
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    count = len(labels.signs)
    row = (np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)).astype(np.int32)
    residual = np.repeat(labels.signs[machine, group].astype(np.float64), lengths)
    first = offsets[np.searchsorted(machine, np.arange(count + 1))]

    # Groups that follow each other in one band make one run.
    band, place = cache.band_offsets(starts)
    opens = np.ones(len(group), bool)
    opens[1:] = (machine[1:] != machine[:-1]) | (group[1:] != group[:-1] + 1) | (place[1:] == 0)
    opens = np.flatnonzero(opens)
    runs = np.empty((len(opens), 4), np.int64)
    runs.T[:] = (
        offsets[opens] - first[machine[opens]],
        np.add.reduceat(lengths, opens),
        band[opens],
        place[opens],
    )
    first_run = np.searchsorted(machine[opens], np.arange(count + 1))

    work = np.empty((count, min(WORKING_SET, (first[1:] - first[:-1]).max())), np.int32)
    counters = np.zeros((3, count), np.int64)
    values = np.zeros((2, count))
    state = State(
        first, row, np.empty(len(row)), np.zeros(len(row)), residual, first_run, runs,
        work, counters[0], values[0], counters[1], counters[2], values[1],
    )  # fmt: skip
    return state, residual * weights[row]


def _finish(cache: KernelCache, state: State, tol: float) -> None:
    waiting, fresh, tol = np.arange(len(state.gap)), 32.0, float(tol)  # any other type would compile the solver again
    most_steps = max(_MOST_STEPS, _STEPS_PER_ROW * len(cache.diagonal))
    while len(waiting):
        if isinstance(cache, RingCache):
            wanted = np.zeros(cache.where.shape, bool)
            now = waiting[: mark_wanted(state, waiting, cache.room, np.diff(cache.bands), wanted)]
            cache.fetch(wanted)
            _advance(cache, state, now, tol, int(fresh), 0)
            fresh = min(1.3 * fresh, _FRESH)  # early violators are often no support vectors, so few are fetched
        else:
            _advance(cache, state, waiting, tol, _FRESH, _ALLOWANCE)
        waiting = waiting[(state.work_size[waiting] > 0) & (state.steps[waiting] < most_steps)]
    if state.work_size.any():
        warnings.warn(
            f"{np.count_nonzero(state.work_size)} machines stopped at a KKT gap of up to {state.gap.max():.3g}, "
            f"above tol={tol:g}, after {most_steps:,} steps. Scale the features, lower C or raise tol.",
            ConvergenceWarning,
            stacklevel=2,
        )


def _advance(cache: KernelCache, state: State, machines: Array, tol: float, fresh: int, allowance: int) -> None:
    size = max(len(machines) // 32, 2000 * len(state.gap) // len(state.row))  # tiny problems make one task
    run(
        lambda cut: advance(state, machines[cut], cache.values, cache.where, cache.diagonal, tol, fresh, allowance),
        spans(len(machines), size),
    )


def _solution(state: State, width: int) -> Solution:
    support = np.flatnonzero(state.beta != 0)
    beta = state.beta[support]
    starts = np.searchsorted(support, state.first)
    weights = sparse.csr_array((beta, state.row[support], starts.astype(np.int32)), (len(state.gap), width))
    terms = np.concatenate([[0], np.cumsum(beta * (np.sign(beta) - state.residual[support]))])
    return Solution(weights, state.intercept.copy(), terms[starts[1:]] - terms[starts[:-1]])
