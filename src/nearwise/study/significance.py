"""Significance tests on paired scores, as functions of plain arrays.

Every p-value is two-sided. A test of two methods has a positive statistic when it favours the first.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from nearwise.types import Array

ROUNDING = 1e-12  # scores closer than this share of their size are equal


class Significance(NamedTuple):
    """A test's statistic and its p-value."""

    statistic: float
    pvalue: float


NO_DIFFERENCE = Significance(0.0, 1.0)


def shared_ranks(scores: Array, scale: float | None = None) -> Array:
    """Rank along the last axis, 1 for the highest. Scores equal up to rounding share their ranks.

    `scale` is the size of the numbers that the scores were computed from; by default, their own.

    >>> shared_ranks(np.array([0.1 + 0.2, 0.3, 0.9])).tolist()
    [2.5, 2.5, 1.0]
    """
    rows = np.atleast_2d(scores)
    order = np.argsort(-rows, axis=1)
    falling = np.take_along_axis(rows, order, axis=1)
    tolerance = ROUNDING * (np.abs(rows).max(axis=1, keepdims=True) if scale is None else scale)
    steps = -np.diff(falling, axis=1, prepend=falling[:, :1]) > tolerance
    levels = np.empty(rows.shape)
    np.put_along_axis(levels, order, steps.cumsum(axis=1), axis=1)
    return pd.DataFrame(levels).rank(axis=1).to_numpy().reshape(scores.shape)


def friedman(ranks: Array) -> tuple[Significance, Significance]:
    """Friedman's χ², corrected for ties, and Iman and Davenport's F, from data sets x methods ranks."""
    n, k = ranks.shape
    # Ranks are multiples of 1/2, so these sums are exact and may be compared for equality.
    centred = ranks - (k + 1) / 2
    between = float(np.sum(centred.sum(axis=0) ** 2))
    total = float(np.sum(centred**2))
    if between == 0:
        return NO_DIFFERENCE, NO_DIFFERENCE
    chi2 = (k - 1) * between / total
    by_chi2 = Significance(chi2, float(special.chdtrc(k - 1, chi2)))
    if between == n * total:
        # All data sets agree. F is infinite, and its p-value would be 0 even for two of them,
        # so give the exact chance that every data set repeats the order of the first.
        ties = np.unique(ranks[0], return_counts=True)[1]
        repeat = math.prod(map(math.factorial, ties)) / math.factorial(k)
        return by_chi2, Significance(math.inf, repeat ** (n - 1))
    f = (n - 1) * between / (n * total - between)
    return by_chi2, Significance(f, float(special.fdtrc(k - 1, (k - 1) * (n - 1), f)))


def mean_rank_z(first: Array, second: Array, n_methods: int) -> Significance:
    """The z-test on two methods' ranks among `n_methods` (Demšar 2006)."""
    error = math.sqrt(n_methods * (n_methods + 1) / (6 * len(first)))
    return _normal(np.mean(second - first) / error)


def wilcoxon(first: Array, second: Array) -> Significance:
    """Wilcoxon's signed-rank test without the zero differences; exact wherever SciPy's default is."""
    differences, scale = _differences(first, second)
    differences = differences[differences != 0]
    if not differences.size:
        return NO_DIFFERENCE
    ranks = shared_ranks(-np.abs(differences), scale)
    z = float(np.sign(differences) @ ranks / np.linalg.norm(ranks))
    untied = len(np.unique(ranks)) == len(first)
    if len(first) > (50 if untied else 13):
        return _normal(z)
    exact = "exact" if untied else stats.PermutationMethod(n_resamples=2**13)
    signed = np.sign(differences) * ranks  # SciPy would tell apart differences that are equal but for rounding
    return Significance(z, float(stats.wilcoxon(signed, method=exact).pvalue) if len(signed) > 1 else 1.0)


def corrected_t(first: Array, second: Array, test_share: float) -> Significance:
    """The resampled t-test, widened because folds share training rows (Nadeau and Bengio 2003)."""
    differences, scale = _differences(first, second)
    n, mean = len(differences), float(differences.mean())
    if abs(mean) <= ROUNDING * scale:
        return NO_DIFFERENCE
    error = math.sqrt((1 / n + test_share) * differences.var(ddof=1))
    t = mean / error if error else math.copysign(math.inf, mean)
    return Significance(t, 2 * float(special.stdtr(n - 1, -abs(t))))


def mcnemar(first: Array, second: Array) -> Significance:
    """McNemar's exact test, on the rows that only one of two methods gets right."""
    wins = int(np.sum(first > second))
    losses = int(np.sum(first < second))
    if wins == losses:
        return NO_DIFFERENCE
    return Significance(wins - losses, float(stats.binomtest(wins, wins + losses).pvalue))


def holm(pvalues: Array) -> Array:
    """Adjust p-values so that the chance of any false finding stays below the level (Holm 1979).

    >>> holm(np.array([0.04, 0.01, 0.03])).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(pvalues)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _differences(first: Array, second: Array) -> tuple[Array, float]:
    """Paired differences, zero where they are only rounding, and the size of the scores."""
    scale = float(np.abs([first, second]).max())
    differences = first - second
    return np.where(np.abs(differences) > ROUNDING * scale, differences, 0.0), scale


def _normal(z: float) -> Significance:
    return Significance(float(z), 2 * float(special.ndtr(-abs(z))))
