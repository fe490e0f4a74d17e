"""Successive halving: candidates meet one batch of folds after another, and the poorer ones drop out."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from nearwise.arrays import spans
from nearwise.pairwise.tasks import one_thread_if, run
from nearwise.progress import announce
from nearwise.selection.folds import Fold
from nearwise.selection.learner import Candidate, Scores
from nearwise.selection.losses import best_temperatures, loss_table
from nearwise.selection.problem import Problem
from nearwise.softmax import brier_scores
from nearwise.types import Array, Split

FINALISTS = 16  # the candidates that may join a blend
_LEAST_Z = 2.0  # standard errors; the best of a hundred candidates reaches about 1.5 on noise
_FEW_ROWS = 400  # with fewer, folds are cheap and their evidence is noisy, so they are repeated and none drops out
_TINY_ROWS, _TINY_CELLS = 250, 50_000  # so little work is mostly Python's, which threads cannot share
_TABLE_CELLS = 2**17  # scores that are tabled together, so that they stay in a core's cache


class Trials:
    """The candidates' held-out scores so far. Each row belongs to one of some `parts`."""

    def __init__(self, problem: Problem, parts: Array | None = None) -> None:
        self.problem = problem
        self.parts = np.zeros(len(problem), int) if parts is None else parts
        self.folds: list[Fold] = []
        self.rows = np.zeros(0, int)  # that were scored, in the order of the scores; a row may come twice
        self.scores: Scores = {}
        self.tables: dict[Candidate, Array] = {}

    def add(self, folds: Sequence[Fold], scores: Scores) -> None:
        """Candidates that are not among these scores are out."""
        rows, candidates = np.concatenate([fold.rows for fold in folds]), list(scores)
        truth = self.problem.data.codes[rows]
        memberships = (self.parts[rows, None] == np.arange(self.parts.max() + 1)) * self.problem.weights[rows, None]

        def tabled(cut: slice) -> Array:
            return loss_table(np.array([scores[each] for each in candidates[cut]]), truth, memberships)

        tables = np.concatenate(run(tabled, spans(len(candidates), _TABLE_CELLS // scores[candidates[0]].size)), axis=2)
        self.tables = {each: self.tables.get(each, 0) + tables[:, :, place] for place, each in enumerate(candidates)}
        self.scores = {each: np.vstack([self.scores[each], new]) if self.folds else new for each, new in scores.items()}
        self.folds += folds
        self.rows = np.r_[self.rows, rows]


class Ranking:
    """Some candidates, judged on all the scored rows or on all but one part of them."""

    def __init__(self, trials: Trials, candidates: Sequence[Candidate], blind_to: int | None = None) -> None:
        self.trials, self.candidates, self.blind_to = trials, list(candidates), blind_to
        self.lines = np.flatnonzero(trials.parts[trials.rows] != blind_to)  # of the scores
        self.rows = trials.rows[self.lines]

    @cached_property
    def _judged(self) -> tuple[Array, Array]:
        seen = np.arange(self.trials.parts.max() + 1) != self.blind_to
        table = np.stack([self.trials.tables[each] for each in self.candidates], axis=2)[..., seen].sum(axis=3)
        return best_temperatures(table, self.trials.problem.weights[self.rows].sum(), len(self.rows))

    @cached_property
    def losses(self) -> dict[Candidate, float]:
        """They are rounded, so that equal evidence goes to the first candidate on every processor."""
        return dict(zip(self.candidates, self._judged[0].round(5).tolist(), strict=True))

    @cached_property
    def inverse_temperatures(self) -> dict[Candidate, float]:
        return dict(zip(self.candidates, self._judged[1].tolist(), strict=True))

    @property
    def ranked(self) -> list[Candidate]:
        return sorted(self.candidates, key=self.losses.__getitem__)

    def beats_chance(self) -> bool:
        """Whether the best candidate is clearly better than even odds. If not, a choice would only fit noise."""
        best, problem = self.ranked[0], self.trials.problem
        logits = self.inverse_temperatures[best] * self.trials.scores[best][self.lines].T
        gains = 1 - 1 / len(logits) - brier_scores(logits, problem.data.codes[self.rows])
        by_group = np.bincount(problem.data.units[self.rows], gains * problem.weights[self.rows])
        return bool(by_group.sum() > _LEAST_Z * np.linalg.norm(by_group))

    def best(self, count: int) -> list[Candidate]:
        """In their own order. Each view keeps its best, which may add to a blend even if it is poor."""
        ranked = self.ranked
        kept = {*ranked[:count], *{each.view: each for each in ranked[::-1]}.values()}
        return [each for each in self.candidates if each in kept]


def successive_halving(
    trials: Trials,
    candidates: Sequence[Candidate],
    try_out: Callable[[Sequence[Candidate], Sequence[Fold]], Scores],
    rounds: Sequence[Sequence[Split]],
    blind_spots: Sequence[int | None] = (None,),
    survivors: Callable[[int], int] = lambda count: max(FINALISTS, count // 3),
    protected: Sequence[Candidate] = (),
) -> list[Ranking]:
    """A ranking for each blind spot: a part of the rows that it never looks at, or None.

    Each ranking drops candidates by its own evidence. A candidate is tried on for as long as any of them keeps it,
    and a `protected` one to the end.
    """
    problem, alive = trials.problem, [list(candidates) for _ in blind_spots]
    rankings: list[Ranking] = []
    tiny = len(problem) < _TINY_ROWS and sum(X.size for X in problem.views) < _TINY_CELLS
    for number, splits in enumerate(rounds):
        announce("Choosing a distance", number, len(rounds))
        if rankings:
            alive = [ranking.best(survivors(len(ranking.candidates))) for ranking in rankings]
        wanted = {each for own in (*alive, protected) for each in own}
        folds = [Fold(problem, split) for split in splits]
        with one_thread_if(tiny):
            run(lambda fold: (fold.train.views, fold.queries.views), folds)  # or each trial would make them anew
            trials.add(folds, try_out([each for each in candidates if each in wanted], folds))
        rankings = [Ranking(trials, own, spot) for own, spot in zip(alive, blind_spots, strict=True)]
    return rankings


def rounds_of_folds(problem: Problem) -> list[list[Split]]:
    """Five folds: one, another, and then the rest."""
    folds = problem.data.fair_folds(5)
    if len(problem) < _FEW_ROWS:
        return [folds + problem.data.fair_folds(5, seed=1)] if folds else []
    return [batch for batch in (folds[:1], folds[1:2], folds[2:]) if batch]


def quick_rounds(problem: Problem) -> list[list[Split]]:
    """For a choice that wants one winner and no estimate: two or three of three folds."""
    folds = problem.data.fair_folds(3)
    batches = [folds] if len(problem) < _FEW_ROWS else [folds[:1], folds[1:2]]
    return [batch for batch in batches if batch]
