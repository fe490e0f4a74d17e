"""Try many candidates on some folds at once. They work in float32, and share their maps and kernel matrices."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nearwise.coding.code import Code
from nearwise.kernel.candidates import Candidate, Head
from nearwise.kernel.distances import DISTANCES, Sample
from nearwise.kernel.linear import fit_linear
from nearwise.kernel.readout import Readout, fit_ridge, signs_for
from nearwise.pairwise.cache import KernelCache
from nearwise.pairwise.device import beside, to_host
from nearwise.pairwise.kernels import KERNELS
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.runtime.maps import Map
from nearwise.selection.folds import Fold
from nearwise.svm.solver import Labels, solve
from nearwise.types import Array, Matrix

_ROUGH = 0.02  # the tolerance of a trial's SVM


class Trial(NamedTuple):
    """One distance on one fold."""

    fold: Fold
    view: int
    distance: str


def learn_maps(candidates: Sequence[Candidate], folds: Sequence[Fold], compact: bool = False) -> dict[Trial, Map]:
    """If `compact`, a map keeps only its leading directions, unless a Manhattan distance needs its columns."""
    families: dict[tuple[int, str], list[str]] = {}
    for view, name in dict.fromkeys((each.view, each.distance) for each in candidates):
        families.setdefault((view, DISTANCES[name].family or name), []).append(name)
    manhattan = {each.distance for each in candidates if each.head.kernel == "laplacian"}

    def learn(task: tuple[Fold, int, list[str]]) -> dict[Trial, Map]:
        fold, view, names = task
        sample = Sample(fold.train.views[view], fold.train.data.codes, fold.train.fit_weights)
        maps = {name: DISTANCES[name].learn(sample) for name in names}
        return {
            Trial(fold, view, name): sample.compact(mapping) if compact and name not in manhattan else mapping
            for name, mapping in maps.items()
        }

    # The costly families come last in the table, and should start first.
    tasks = [(fold, view, names) for (view, _), names in reversed(families.items()) for fold in folds]
    return {trial: mapping for maps in run(learn, tasks) for trial, mapping in maps.items()}


def try_out(candidates: Sequence[Candidate], folds: Sequence[Fold], maps: dict[Trial, Map]) -> dict[Candidate, Array]:
    """Each candidate's scores for the queries of all the folds."""
    by_distance = {key: list(own) for key, own in groupby(candidates, lambda each: (each.view, each.distance))}

    def judge(trial: Trial) -> dict[Candidate, Array]:
        train, mapping, own = trial.fold.train, maps[trial], by_distance[trial.view, trial.distance]
        order = np.argsort(train.data.codes, kind="stable")
        rows = mapping(train.views[trial.view][order], np.float32)
        queries = mapping(trial.fold.queries.views[trial.view], np.float32)
        scores = _scores([each.head for each in own], rows, train.data.codes[order], train.fit_weights[order], queries)
        return dict(zip(own, map(trial.fold.aligned, scores), strict=True))

    # A few large trials each use all the threads; many small ones take one each.
    judged = dict(zip(maps, map(judge, maps) if len(maps) < 3 else run(judge, maps), strict=True))
    return {
        each: np.vstack([judged[Trial(fold, each.view, each.distance)][each] for fold in folds], dtype=np.float32)
        for each in candidates
    }


def _scores(heads: Sequence[Head], rows: Matrix, codes: Array, weights: Array, queries: Matrix) -> Iterator[Array]:
    """For each head, queries x classes scores. The rows are sorted by class."""
    targets, weights = signs_for(codes, codes[-1] + 1).astype(np.float32), weights.astype(np.float32)
    space, keys = Space(rows), {}
    for _, alike in groupby(heads, lambda head: (head.kernel, head.decay)):
        first, *others = alike
        own = space.under(KERNELS[first.kernel])
        if first.loss == "softmax":
            yield from (fit_linear(own, codes, weights, head.ridge).scores(queries).T for head in (first, *others))
            continue
        if own.metric not in keys:
            keys[own.metric] = own.rough_keys(), own.rough_keys(queries)
        kernel = first.scaled(own)
        among_rows, of_queries = (kernel.of_keys(each, own.frame) for each in keys[own.metric])
        for head in (first, *others):
            if head.loss == "hinge":
                readout = _fit_hinge(to_host(among_rows), codes, head.C * weights.astype(float))
            else:
                readout = fit_ridge(among_rows, targets, head.ridge, weights)
            yield to_host(of_queries @ beside(readout.weights.T, of_queries)) + readout.intercepts


def _fit_hinge(kernel: Array, codes: Array, bounds: Array) -> Readout:
    """One machine for each class."""
    edges = np.searchsorted(codes, np.arange(codes[-1] + 2))
    signs, machine, mirror = Code(2 * np.eye(codes[-1] + 1, dtype=np.int8) - 1).distinct
    (solution,) = solve(KernelCache(kernel, np.ones(len(kernel))), Labels(edges, signs), [bounds], _ROUGH)
    weights = mirror[:, None] * solution.weights.toarray()[machine]
    return Readout(weights.astype(np.float32), mirror * solution.intercepts[machine])
