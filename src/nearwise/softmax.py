"""Scores to probabilities, with one number fitted on held-out rows. The order of classes never changes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from nearwise.types import Array

_LEAST_EXPONENT = -40  # lower ones would lead to denormal float32 numbers, which are slow
_MOST_FACTOR = 200  # on a member's scores; a larger one would only magnify a solver's rounding
_MOST_SCORES = 2**19  # one number needs no more evidence than this


def softmax(scores: Array, inverse_temperature: float = 1.0) -> Array:
    """Probabilities for rows x classes scores."""
    gaps = inverse_temperature * (scores - scores.max(axis=1, keepdims=True))
    return special.softmax(
        np.maximum(gaps, -200 if gaps.itemsize > 4 else -80, out=gaps), axis=1
    )  # no probability is quite 0


def fit_inverse_temperature(scores: Array, truth: Array) -> tuple[float, float]:
    """The inverse temperature with the least log loss on held-out scores, and that loss.

    As in Platt's method, one row in n + 2 is taken to be wrong, so that no mistakes never give probability 1.
    """
    step = max(1, min(scores.size // _MOST_SCORES, len(scores) // 1000))
    scores, truth = scores[::step], truth[::step]
    gaps = scores - scores.max(axis=1, keepdims=True)
    scale = -float(gaps.mean()) if gaps.size else 0.0
    if not scale > 0:
        return 1.0, float(np.log(scores.shape[1]))
    gaps = (gaps / scale).astype(np.float32)
    own = gaps[np.arange(len(truth)), truth].astype(float)
    runner_up = float(np.partition(gaps, -2, axis=1)[:, -2].mean())
    target = (own.sum() + runner_up) / (len(own) + 1)
    # Newton's method on a convex loss, kept inside a bracket. Many classes need a larger factor to outweigh them all.
    low, high, factor = 1e-3, 1e5, 4 + float(np.log(gaps.shape[1] / 2))
    for _ in range(40):
        terms = np.exp(np.maximum(factor * gaps, _LEAST_EXPONENT))
        totals = terms.sum(axis=1, dtype=float)
        terms *= gaps
        means = terms.sum(axis=1) / totals
        slope = means.mean() - target
        curvature = np.mean(np.einsum("ij,ij->i", terms, gaps) / totals - means**2)
        low, high = (low, factor) if slope > 0 else (factor, high)
        guess = float(factor - slope / max(curvature, 1e-300))
        if abs(guess - factor) < 1e-3 * factor or high < 1.001 * low:
            break
        factor = guess if low < guess < high else (low * high) ** 0.5
    return factor / scale, float(np.mean(np.log(totals) - factor * own))


class Softmax(NamedTuple):
    inverse_temperature: float
    offsets: Array | None = None  # for each class

    @classmethod
    def fit(cls, scores: Array, truth: Array, weights: Array | None = None) -> "Softmax":
        """With weights on the rows, the answer that is best for them needs an offset for each class too."""
        start = fit_inverse_temperature(scores, truth)[0] if len(truth) else 1.0
        if weights is None or not len(truth):
            return cls(start)
        gaps = start * (scores - scores.max(axis=1, keepdims=True)).astype(np.float64)
        weights, own = weights / weights.mean(), (np.arange(len(truth)), truth)
        # A class of a few heavy rows gets a firm prior: it says little, however much it weighs.
        firmness = (
            0.25
            * np.maximum(np.bincount(truth, weights**2, scores.shape[1]), 1e-9)
            / np.maximum(np.bincount(truth, weights, scores.shape[1]), 1e-9)
        )

        def loss(point: Array) -> tuple[float, Array]:
            logs = special.log_softmax(point[0] * gaps + point[1:], axis=1)
            misses = np.exp(logs)
            misses[own] -= 1
            misses *= weights[:, None]
            pull = np.r_[1.0, firmness] * (point - np.eye(len(point), 1).ravel())
            value = pull @ (point - np.eye(len(point), 1).ravel()) / 2 - weights @ logs[own]
            return value, pull + np.r_[np.vdot(misses, gaps), misses.sum(axis=0)]

        limits = [(0.05, 5), *[(None, None)] * scores.shape[1]]
        found = optimize.minimize(
            loss, np.eye(len(limits), 1).ravel(), jac=True, bounds=limits, options={"maxiter": 25}
        )
        return cls(start * float(found.x[0]), found.x[1:])

    def logits(self, scores: Array) -> Array:
        return self.inverse_temperature * scores + (0 if self.offsets is None else self.offsets)


def brier_scores(logits: Array, truth: Array) -> Array:
    """Each row's squared error in its probabilities, from classes x rows logits."""
    terms = np.exp(np.maximum(logits - logits.max(axis=0), _LEAST_EXPONENT))
    total = terms.sum(axis=0)
    return 1 + np.einsum("ij,ij->j", terms, terms) / total**2 - 2 * terms[truth, np.arange(len(truth))] / total


def fit_factors(members: Sequence[Array], truth: Array, weights: Array) -> Array:
    """The factors, none negative, on several sets of scores whose sum then has the least log loss."""
    alone = np.minimum([fit_inverse_temperature(scores, truth)[0] for scores in members], _MOST_FACTOR)
    step = max(1, members[0].size // _MOST_SCORES)
    logits = np.array([factor * scores[::step] for factor, scores in zip(alone, members, strict=True)], np.float32)
    own, weights = (np.arange(logits.shape[1]), truth[::step]), weights[::step] / weights.mean()
    even = np.full(len(members), 1 / len(members))

    def loss(shares: Array) -> tuple[float, Array]:
        logs = special.log_softmax(np.tensordot(shares.astype(np.float32), logits, 1), axis=1)
        misses = np.exp(logs)
        misses[own] -= 1
        pull = 2 * (shares - even)  # a clean sweep would otherwise drive them up without end
        return pull @ pull / 4 - weights @ logs[own], pull + np.tensordot(logits, misses * weights[:, None], 2)

    return alone * optimize.minimize(loss, even, jac=True, bounds=[(0, 3)] * len(even), options={"maxiter": 20}).x
