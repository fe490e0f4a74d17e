"""Choose among the candidates on a sample of the rows, where no estimate has to come of it."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from nearwise.arrays import generator
from nearwise.data.training import TrainingData
from nearwise.kernel import sizes
from nearwise.kernel.candidates import USUAL, Candidate, Head
from nearwise.kernel.distances import DISTANCES, Sample
from nearwise.kernel.trials import learn_maps, try_out
from nearwise.pairwise.tasks import run
from nearwise.progress import announce
from nearwise.runtime.maps import Map
from nearwise.selection.folds import Fold
from nearwise.selection.halving import Ranking, Trials, quick_rounds, rounds_of_folds, successive_halving
from nearwise.selection.learner import Scores
from nearwise.selection.problem import Problem
from nearwise.selection.weights import MOST_MEMBERS, ensemble_selection
from nearwise.types import Array, Split

_SCREENING, _FINAL = (1000, 700), (4500, 2000)  # training and test rows of the two rounds of a large set
# What a small sample gains from a learnt distance often fades with more rows, and each member then costs much time.
# So on a large set, a candidate must save this share of the Brier score to displace or to join the untuned SVM.
_CLEAR_GAIN = 0.05
_ROWS_PER_CLASS = 10  # a sample takes fewer classes rather than fewer rows of each
_QUICK_SURVIVORS = 4
_MOST_LEARNT_FROM = 3000  # rows; a map hardly changes with more


def scores_on(candidates: Sequence, folds: Sequence[Fold]) -> Scores:
    return cast(Scores, try_out(candidates, folds, learn_maps(candidates, folds)))


def search(problem: Problem, rows: Array, candidates: Sequence[Candidate], quick: bool = False) -> dict[Candidate, Map]:
    """The few candidates that blend best, with their maps, from `rows` alone. A `quick` search wants one winner."""
    large = len(problem) > sizes.MOST_EXACT
    count = sum(_FINAL) if large else sizes.MOST_FOLDED
    sample = problem.take(rows[_sample(problem.data.subset(rows, features=False), count)])
    most = 1 if quick else MOST_MEMBERS
    if large and (splits := _growing_splits(sample.data)):
        return _search_by_growing(sample, splits, candidates, most, compact=len(problem) > sizes.MOST_WHOLE)
    if quick:
        rankings = successive_halving(
            Trials(sample), candidates, scores_on, quick_rounds(sample), survivors=lambda _: _QUICK_SURVIVORS
        )
    else:
        rankings = successive_halving(Trials(sample), candidates, scores_on, rounds_of_folds(sample))
    winners = cast(list[Candidate], list(ensemble_selection(rankings[0], most))) if rankings else candidates[:1]
    return final_maps(problem, rows, winners)


def final_maps(problem: Problem, rows: Array, candidates: Sequence[Candidate]) -> dict[Candidate, Map]:
    some = rows[:: len(rows) // _MOST_LEARNT_FROM + 1]

    def learn(key: tuple[int, str]) -> Map:
        view, distance = key
        return DISTANCES[distance].learn(Sample(problem.views[view][some], problem.data.codes[some], weights))

    weights = problem.fit_weights[some]
    keys = list(dict.fromkeys((each.view, each.distance) for each in candidates))
    maps = dict(zip(keys, run(learn, keys), strict=True))
    return {each: maps[each.view, each.distance] for each in candidates}


def _search_by_growing(
    sample: Problem, splits: list[Split], candidates: Sequence[Candidate], most: int, compact: bool
) -> dict[Candidate, Map]:
    """Screen all candidates on a few rows, and let a few SVMs meet on more. Their maps then serve as they are."""
    (screening,) = successive_halving(Trials(sample), candidates, scores_on, [splits[:1]])
    finalists = _finalists(screening, candidates)
    announce("Choosing a distance", 1, 2)
    folds, trials = [Fold(sample, splits[-1])], Trials(sample)
    maps = learn_maps(finalists, folds, compact)
    trials.add(folds, cast(Scores, try_out(finalists, folds, maps)))
    untuned = [each for each in finalists if each == Candidate(each.view, "plain", USUAL)]
    winners = cast(list[Candidate], list(ensemble_selection(Ranking(trials, finalists), most, _CLEAR_GAIN, untuned)))
    by_distance = {(trial.view, trial.distance): mapping for trial, mapping in maps.items()}
    return {each: by_distance[each.view, each.distance] for each in winners}


def _finalists(ranking: Ranking, candidates: Sequence[Candidate]) -> list[Candidate]:
    """As SVMs, for each view: the untuned one, the best plain one, and the best if it is clearly better."""
    kept = set()
    for view in {each.view for each in candidates}:
        ranked = sorted((each for each in candidates if each.view == view), key=ranking.losses.__getitem__)
        plain = next((each for each in ranked if each.distance == "plain"), ranked[0])
        best = ranked[0] if ranking.losses[ranked[0]] < (1 - _CLEAR_GAIN) * ranking.losses[plain] else plain
        # More rows can afford a narrower kernel.
        narrower = Head("rbf", 4 * best.head.decay, USUAL.ridge) if best.head.kernel == "rbf" else USUAL
        kept |= {Candidate(view, "plain", USUAL), plain, best, best._replace(head=narrower)}
    return sorted({each._replace(head=each.head._replace(loss="hinge")) for each in kept if each in candidates})


def _sample(data: TrainingData, count: int) -> Array:
    """Random rows. Rare classes get a few, so that the choice does not forget them."""
    if len(data) <= count:
        return np.arange(len(data))
    rng, class_sizes = generator(None), np.bincount(data.codes)
    classes = rng.permutation(len(class_sizes))
    enough = max(count // _ROWS_PER_CLASS, np.searchsorted(np.cumsum(class_sizes[classes]), count) + 1)
    rows = np.flatnonzero(np.isin(data.codes, classes[:enough]))
    chance = np.maximum(count / len(rows), _ROWS_PER_CLASS / 2 / class_sizes[data.codes[rows]])
    return np.sort(rows[np.argsort(rng.random(len(rows)) / chance)[:count]])


def _growing_splits(data: TrainingData) -> list[Split]:
    """A small and a larger split, both cut from one fold."""
    rng, splits = generator(None), []
    for train, test in data.fair_folds(4)[:1]:
        for n_train, n_test in (_SCREENING, _FINAL):
            some = train[_sample(data.subset(train, features=False), n_train)]
            known = rng.permutation(test[np.isin(data.codes[test], data.codes[some])])
            if len(known) and np.ptp(data.codes[some]):
                splits.append((some, known[:n_test]))
    return splits
