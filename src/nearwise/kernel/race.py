"""Choose among candidates on held-out rows. After each round the poorer ones drop out."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nearwise.arrays import generator
from nearwise.data.training import TrainingData
from nearwise.kernel.candidates import MOST_EXACT, MOST_WHOLE, USUAL, Candidate, Head, trial_scores
from nearwise.kernel.distances import DISTANCES, Sample
from nearwise.kernel.maps import Map
from nearwise.pairwise.tasks import one_thread_if, run
from nearwise.progress import announce
from nearwise.softmax import Softmax, brier_scores, fit_factors
from nearwise.types import Array, Matrix, Split

MOST_FOLDED = 1500  # rows that are cut into folds
_GROWING = ((1000, 700), (4500, 2000))  # training and test rows of the two rounds of a large set
_LEAST_GAIN, _CLEAR_GAIN = 0.005, 0.05  # the shares of the Brier score that a further member must save
_ROWS_PER_CLASS = 10  # a sample takes fewer classes rather than fewer rows of each
_LEAST_SHARE = 0.1  # of a view, beside the largest
_MOST_MEMBERS, _RIVALS = 4, 16
_MOST_LEARNT_FROM = 3000


class Problem(NamedTuple):
    views: Sequence[Matrix]
    data: TrainingData
    weights: Array
    balanced: bool  # the classes have weights, so a softmax needs an offset for each

    def take(self, rows: Array) -> "Problem":
        views = [X[rows] for X in self.views]
        return Problem(views, self.data.subset(rows, features=False), self.weights[rows], self.balanced)


class Result(NamedTuple):
    members: dict[Candidate, float]  # with the factor on each one's scores
    maps: dict[tuple[int, str], Map]  # by view and distance; those that need not be learnt again
    rows: Array  # that were held out, in some round
    scores: Array  # of the blend on those
    right: Array  # whether each of those is answered right by a choice that was made on the others


def race(problem: Problem, rows: Array, candidates: Sequence[Candidate], quick: bool = False) -> Result:
    """Run it on some of `rows`: on folds or, if the problem is large, on a small sample and then a larger one.

    A `quick` race wants one winner and no estimate, and so takes fewer folds.
    """
    large = len(problem.data) > MOST_EXACT
    sample = rows[_sample(problem.data.subset(rows, features=False), sum(_GROWING[-1]) if large else MOST_FOLDED)]
    compact = len(problem.data) > MOST_WHOLE
    problem = problem if len(sample) == len(problem.data) else problem.take(sample)
    rounds = _growing_rounds(problem.data) if large else _folds(problem.data, quick)
    if not rounds:  # such as one row of each class
        return Result(
            {candidates[0]: 8.0}, {}, np.zeros(0, int), np.zeros((0, len(problem.data.classes))), np.zeros(0, bool)
        )
    evidence, alive, maps = _Evidence(problem), list(candidates), dict[tuple[int, str], Map]()
    for number, splits in enumerate(rounds):
        announce("Choosing a distance", number, len(rounds))
        final = large and number > 0
        if final:
            evidence, alive = _Evidence(problem), evidence.finalists(alive)
        elif number:
            alive = evidence.best(alive, 4 if quick else max(_RIVALS, len(alive) // 3))
        with one_thread_if(len(sample) < 250 and sum(X.size for X in problem.views) < 50_000):
            maps, scores = _try(problem, alive, splits, compact and final)
        evidence.add(splits, scores)
    # What a small sample gains from a learnt distance often fades with more rows, and each member then costs much time.
    usual = [each for each in alive if large and each[1:] == ("plain", USUAL)]
    members, blend = evidence.blend(
        evidence.best(alive, _RIVALS) + usual,
        1 if quick else _MOST_MEMBERS,
        _CLEAR_GAIN if large else _LEAST_GAIN,
        usual,
    )
    return Result(members, maps if large else {}, sample[evidence.rows], blend, evidence.fairly_right(alive))


def final_maps(problem: Problem, rows: Array, result: Result) -> dict[tuple[int, str], Map]:
    """The members' maps, learnt from more of the rows unless the race's last round had as many."""

    def learn(key: tuple[int, str]) -> Map:
        sample = Sample(problem.views[key[0]][some], problem.data.codes[some], problem.weights[some])
        return DISTANCES[key[1]].learn(sample)

    some = rows[:: len(rows) // _MOST_LEARNT_FROM + 1]
    missing = [key for key in dict.fromkeys(member[:2] for member in result.members) if key not in result.maps]
    return result.maps | dict(zip(missing, run(learn, missing), strict=True))


def _sample(data: TrainingData, count: int) -> Array:
    """Random rows. Rare classes get a few, so that the choice does not forget them."""
    if len(data) <= count:
        return np.arange(len(data))
    rng, sizes = generator(None), np.bincount(data.codes)
    classes = rng.permutation(len(sizes))
    enough = max(count // _ROWS_PER_CLASS, np.searchsorted(np.cumsum(sizes[classes]), count) + 1)
    rows = np.flatnonzero(np.isin(data.codes, classes[:enough]))
    chance = np.maximum(count / len(rows), _ROWS_PER_CLASS / 2 / sizes[data.codes[rows]])
    return np.sort(rows[np.argsort(rng.random(len(rows)) / chance)[:count]])


def _folds(data: TrainingData, quick: bool) -> list[list[Split]]:
    """Few rows are cheap and their evidence is noisy, so all candidates meet all their folds."""
    folds = data.fair_folds(3 if quick else 5)
    if len(data) < 400:
        return [folds if quick else folds + data.fair_folds(5, 1)] if folds else []
    return [part for part in (folds[:1], folds[1:2], folds[2:]) if part][: 2 if quick else 3]


def _growing_rounds(data: TrainingData) -> list[list[Split]]:
    rng, rounds = generator(None), []
    for train, test in data.fair_folds(4)[:1]:
        for n_train, n_test in _GROWING:
            some = train[_sample(data.subset(train, features=False), n_train)]
            known = rng.permutation(test[np.isin(data.codes[test], data.codes[some])])
            rounds += [[(some, known[:n_test])]] if len(known) and np.ptp(data.codes[some]) else []
    return rounds


def _try(
    problem: Problem, candidates: Sequence[Candidate], splits: Sequence[Split], compact: bool
) -> tuple[dict[tuple[int, str], Map], dict[Candidate, Array]]:
    """The last split's maps, and each candidate's scores on the test rows of all splits."""
    codes, weights, n_classes = problem.data.codes, problem.weights, len(problem.data.classes)
    by_distance = {key: list(own) for key, own in groupby(candidates, lambda each: each[:2])}
    families: dict[tuple[int, str], list[str]] = {}
    for view, name in by_distance:
        families.setdefault((view, DISTANCES[name].family or name), []).append(name)

    def learn(task: tuple[int, tuple[int, str]]) -> dict[tuple[int, int, str], Map]:
        number, (view, family) = task
        train = splits[number][0]
        sample = Sample(problem.views[view][train], codes[train], weights[train])
        found = {name: DISTANCES[name].learn(sample) for name in families[view, family]}
        manhattan = {each.distance for each in candidates if each.head.kernel == "laplacian"}
        return {
            (number, view, name): sample.compact(m) if compact and name not in manhattan else m
            for name, m in found.items()
        }

    def judge(key: tuple[int, int, str]) -> list[Array]:
        (train, test), X, mapping = splits[key[0]], problem.views[key[1]], maps[key]
        train = train[np.argsort(codes[train], kind="stable")]
        rows, queries = mapping(X[train], np.float32), mapping(X[test], np.float32)
        heads = [candidate.head for candidate in by_distance[key[1:]]]
        return list(trial_scores(heads, rows, codes[train], weights[train], queries, n_classes))

    # The costly families come last in the table, and should start first.
    tasks = [(number, family) for family in reversed(families) for number in range(len(splits))]
    maps = {key: mapping for found in run(learn, tasks) for key, mapping in found.items()}
    # A few large trials each use all the threads; many small ones take one each.
    judged = dict(zip(maps, map(judge, maps) if len(maps) < 3 else run(judge, maps), strict=True))
    scores = {
        candidate: np.vstack([judged[number, key[0], key[1]][place] for number in range(len(splits))])
        for key, own in by_distance.items()
        for place, candidate in enumerate(own)
    }
    return {key[1:]: mapping for key, mapping in maps.items()}, scores


class _Evidence:
    """The held-out scores so far."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.rows = np.zeros(0, int)
        self.scores: dict[Candidate, Array] = {}

    def add(self, splits: Sequence[Split], scores: dict[Candidate, Array]) -> None:
        self.rows = np.concatenate([self.rows, *(test for _, test in splits)])
        self.truth, self.weights = self.problem.data.codes[self.rows], self.problem.weights[self.rows]
        self.scores = {
            each: np.vstack([self.scores[each], new]) if self.scores else new for each, new in scores.items()
        }
        self.softmax = dict(zip(scores, run(self._softmax, self.scores.values()), strict=True))
        self.losses = {each: brier_scores(self._logits(each), self.truth) * self.weights for each in scores}

    def _softmax(self, scores: Array) -> Softmax:
        return Softmax.fit(scores, self.truth, self.weights if self.problem.balanced else None)

    def _logits(self, candidate: Candidate) -> Array:
        return self.softmax[candidate].logits(self.scores[candidate])

    def _ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return sorted(candidates, key=lambda each: round(float(self.losses[each].mean()), 6))

    def best(self, candidates: Sequence[Candidate], count: int) -> list[Candidate]:
        """The best, in their own order. Each view keeps its best, which may add to a blend even if it is poor."""
        ranked = self._ranked(candidates)
        kept = {*ranked[:count], *{each.view: each for each in ranked[::-1]}.values()}
        return [each for each in candidates if each in kept]

    def finalists(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """As SVMs, for each view: the usual candidate, the best plain one, and the best if it is clearly better."""
        kept = set()
        for view in {each.view for each in candidates}:
            ranked = self._ranked([each for each in candidates if each.view == view])
            plain = next((each for each in ranked if each.distance == "plain"), ranked[0])
            best = ranked[0] if self.losses[ranked[0]].mean() < (1 - _CLEAR_GAIN) * self.losses[plain].mean() else plain
            # More rows can afford a narrower kernel.
            narrower = best._replace(head=Head("rbf", 4 * best.head.decay, USUAL.ridge))
            kept |= {
                Candidate(view, "plain", USUAL),
                plain,
                best,
                narrower if best.head.kernel == "rbf" else best._replace(head=USUAL),
            }
        return sorted({each._replace(head=each.head._replace(loss="hinge")) for each in kept if each in candidates})

    def blend(
        self, candidates: Sequence[Candidate], most: int, least_gain: float, usual: Sequence[Candidate]
    ) -> tuple[dict[Candidate, float], Array]:
        """Add, one by one, the member whose logits lower the Brier score most. A member may count twice.

        The `usual` ones need not save `least_gain` to come first.
        """
        logits = {each: self._logits(each) for each in candidates}
        candidates = list(logits)
        picks, total, loss = list[Candidate](), np.zeros_like(logits[candidates[0]]), np.array(np.inf)
        while len(picks) < most:
            tried = [
                self.weights @ brier_scores((total + each) / (len(picks) + 1), self.truth) for each in logits.values()
            ]
            favours = [1 - least_gain if each in usual and not picks else 1 for each in candidates]
            best = int(np.argmin(np.round(tried, 4) * favours))
            if not tried[best] < (1 - least_gain) * loss:
                break
            picks.append(candidates[best])
            total, loss = total + logits[picks[-1]], tried[best]
        factors = {each: picks.count(each) / len(picks) * self.softmax[each].inverse_temperature for each in picks}
        if len(self.problem.views) > 1:
            factors = self._with_every_view(list(factors), candidates)
        return factors, np.sum([factor * self.scores[each] for each, factor in factors.items()], axis=0)

    def _with_every_view(self, members: list[Candidate], candidates: Sequence[Candidate]) -> dict[Candidate, float]:
        """Other features err on other rows, so even a poor view may deserve a small share."""
        absent = [each for each in self._ranked(candidates)[::-1] if each.view not in {m.view for m in members}]
        members = [*members, *{each.view: each for each in absent}.values()]
        factors = fit_factors([self.scores[each] for each in members], self.truth, self.weights)
        shares = factors / [self.softmax[each].inverse_temperature for each in members]
        return {each: factors[i] for i, each in enumerate(members) if shares[i] >= _LEAST_SHARE * shares.max()}

    def fairly_right(self, candidates: Sequence[Candidate], parts: int = 5) -> Array:
        """Each part of the rows is answered by the candidate that does best on the other parts."""
        groups = self.rows if self.problem.data.groups is None else self.problem.data.groups[self.rows]
        part = generator(None).permutation(groups.max() + 1)[groups] % parts
        losses = np.array([np.bincount(part, self.losses[each], parts) for each in candidates])
        chosen = (losses.sum(axis=1, keepdims=True) - losses).round(4).argmin(axis=0)
        answers = np.array([self._logits(candidates[best]).argmax(axis=1) for best in chosen])
        return answers[part, np.arange(len(part))] == self.truth
