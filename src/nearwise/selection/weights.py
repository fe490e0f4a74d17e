"""The blend's members and weights, from held-out scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.data.training import TrainingData
from nearwise.selection.halving import FINALISTS, Ranking
from nearwise.selection.learner import Candidate
from nearwise.selection.problem import Problem
from nearwise.softmax import Softmax, brier_scores, fit_factors
from nearwise.types import Array

MOST_MEMBERS = 4
_PARTS = 5
_USUAL_WEIGHT = 4.0  # on scores from −1 to 1, about as held-out rows choose it; it serves where there are none
_LEAST_GAIN = 0.005  # the share of the Brier score that a further member must save
_LEAST_VIEW_WEIGHT = 0.1  # beside the largest; a view with less is not worth computing
_SMALL_CLASS, _SMALL_SHARE = 30, 2 / 3  # a class is small below so many rows, and this share of the median class's
_MOST_LOST = 0.002  # of the other classes' rows, which raising the small ones may cost


class Weighting(NamedTuple):
    weights: Array  # on each member's scores
    offsets: Array | None  # on each class's logit

    @classmethod
    def untested(cls, shares: Array) -> "Weighting":
        return cls(_USUAL_WEIGHT * shares / shares.sum(), None)

    def logits(self, scores: Sequence[Array]) -> Array:
        total = np.tensordot(self.weights, scores, 1)
        return total if self.offsets is None else total + self.offsets

    def of_classes(self, codes: Array) -> "Weighting":
        return self if self.offsets is None else self._replace(offsets=self.offsets[codes])


def parts_of(data: TrainingData) -> Array:
    """Each row's fifth, in whole groups. They cut across the folds, so that every fold has rows of every fifth."""
    parts = np.zeros(len(data), int)
    for part, (_, rows) in enumerate(data.folds(_PARTS, seed=2)):
        parts[rows] = part
    return parts


def ensemble_selection(
    ranking: Ranking, most: int = MOST_MEMBERS, least_gain: float = _LEAST_GAIN, favoured: Sequence[Candidate] = ()
) -> dict[Candidate, float]:
    """Members and their weights, by greedy ensemble selection (Caruana et al. 2004) on the Brier score.

    A member may be picked twice. The `favoured` candidates come first unless another saves `least_gain` beside them.
    """
    problem = ranking.trials.problem
    candidates = list(dict.fromkeys([*ranking.best(FINALISTS), *favoured]))
    truth, weights = problem.data.codes[ranking.rows], problem.weights[ranking.rows]
    scores = {each: ranking.trials.scores[each][ranking.lines] for each in candidates}
    softmaxes = {
        each: Softmax.fit(scores[each], truth, weights)
        if problem.balanced
        else Softmax(ranking.inverse_temperatures[each])
        for each in candidates
    }
    logits = np.array([softmaxes[each].logits(scores[each]).T for each in candidates], np.float32)
    handicaps = np.array([1 - least_gain if each in favoured else 1 for each in candidates])
    picks = _greedy_picks(logits, truth, weights, handicaps, most, least_gain)
    members = {candidates[pick]: picks.count(pick) / len(picks) for pick in picks}
    if len(problem.views) == 1 or most == 1:
        return {each: share * softmaxes[each].inverse_temperature for each, share in members.items()}
    # Other features err on other rows, so even a poor view may deserve a small weight.
    views = {each.view for each in members}
    joined = [*members, *{each.view: each for each in ranking.ranked[::-1] if each.view not in views}.values()]
    factors = fit_factors([scores[each] for each in joined], truth, weights)
    shares = factors * [_spread(scores[each]) for each in joined]
    kept = shares >= _LEAST_VIEW_WEIGHT * shares.max()
    return {each: factor for each, factor, keep in zip(joined, factors, kept, strict=True) if keep}


def _spread(scores: Array) -> float:
    """How much the differences between classes vary from row to row, which is all that a member can tell."""
    return float((scores - scores.mean(axis=1, keepdims=True)).std(axis=0).mean())


def _greedy_picks(
    logits: Array, truth: Array, weights: Array, handicaps: Array, most: int, least_gain: float
) -> list[int]:
    """`logits` are candidates x classes x rows."""
    picks: list[int] = []
    total, loss = np.zeros_like(logits[0]), np.inf
    while len(picks) < most:
        losses = np.array([brier_scores((total + each) / (len(picks) + 1), truth) @ weights for each in logits]).round(
            4
        )
        best = int(np.argmin(losses if picks else losses * handicaps))
        if not losses[best] < (1 - least_gain) * loss:
            break
        picks.append(best)
        total, loss = total + logits[best], losses[best]
    return picks


def fit_weighting(problem: Problem, rows: Array, scores: Sequence[Array], weights: Array | None = None) -> Weighting:
    """From the members' scores for some held-out rows. If their `weights` are known, only their scale is fitted."""
    truth, importance = problem.data.codes[rows], problem.weights[rows]
    if weights is None:
        weights = fit_factors(scores, truth, importance) if len(scores) > 1 and len(rows) else np.ones(len(scores))
    blended = np.tensordot(weights, scores, 1)
    softmax = Softmax.fit(blended, truth, importance if problem.balanced else None)
    offsets = softmax.offsets
    if offsets is None:
        sizes = np.bincount(problem.data.codes[problem.data.own], minlength=len(problem.data.classes))
        offsets = small_class_offsets(softmax.logits(blended), truth, sizes)
    return Weighting(weights * softmax.inverse_temperature, offsets)


def small_class_offsets(logits: Array, truth: Array, sizes: Array) -> Array | None:
    """A class that has only a few examples need not be rare, so its logit is raised.

    This is logit adjustment (Menon et al. 2021), up to the size of the median class. It is scaled down as far as the
    held-out rows of the other classes need, so that those keep their answers.
    """
    median = np.median(sizes)
    small = (sizes < _SMALL_CLASS) & (sizes < _SMALL_SHARE * median)
    others = ~small[truth]
    if not small.any() or not others.any():
        return None
    full = np.log(median / np.maximum(sizes[small], 1))
    right = logits[others & (logits.argmax(axis=1) == truth)]
    # For each row that is answered right, the share of the full offsets at which a small class would take it
    tipping = np.sort(np.r_[((right.max(axis=1, keepdims=True) - right[:, small]) / full).min(axis=1), np.inf])
    lost = int(_MOST_LOST * (others.sum() + 1))
    # Too few rows cannot show so small a loss, so then the offsets keep well clear of the nearest row.
    share = tipping[min(lost, len(tipping)) - 1] if lost else tipping[0] / 2
    offsets = np.zeros(len(sizes))
    offsets[small] = min(share, 1) * full
    return offsets
