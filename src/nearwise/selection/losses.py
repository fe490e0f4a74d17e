"""The Brier score of many candidates, each at its best temperature, on any choice of the rows' parts.

Scores become probabilities through a softmax. Its temperature may only be fitted on the rows that make a choice, and
several choices are made. So the loss is tabled once, for each part of the rows and a ladder of temperatures.
"""

import numpy as np

from nearwise.types import Array

# The inverse temperatures rise by a factor of √2, from one that gives even odds to one that suits the faintest scores.
_LADDER = 2.0 ** np.arange(-3, 8, 0.5)
_LEAST_TERM = np.float32(1e-18)  # its square is still a normal float32; denormal numbers are slow


def loss_table(scores: Array, truth: Array, memberships: Array) -> Array:
    """2 x temperatures x candidates x parts: the sums of Σp² and of the true class's p.

    `scores` are candidates x rows x classes. `memberships` are rows x parts, with each row's weight in its own part.
    """
    gaps = np.ascontiguousarray(np.moveaxis(scores, 2, 0), np.float32)
    gaps -= gaps.max(axis=0)
    table, rows = np.empty((2, len(_LADDER), len(scores), memberships.shape[1])), np.arange(len(truth))
    for start in (0, 1):
        # Squaring a term doubles its inverse temperature, which saves the exponential at every further rung.
        terms = np.exp(np.maximum(np.float32(_LADDER[start]) * gaps, np.log(_LEAST_TERM)))
        total = terms.sum(axis=0)
        for rung in range(start, len(_LADDER), 2):
            own = terms[truth, :, rows].T / total
            np.square(np.maximum(terms, _LEAST_TERM, out=terms), out=terms)
            squares = terms.sum(axis=0)
            table[0, rung], table[1, rung] = squares / total**2 @ memberships, own @ memberships
            total = squares
    return table


def best_temperatures(table: Array, weight: float, count: int) -> tuple[Array, Array]:
    """Each candidate's least mean Brier score, and its inverse temperature, from a table summed over some parts.

    As in Platt's method, one row in n + 1 is taken to be wrong, so that no mistakes never give probability 1.
    """
    losses = 1 + (table[0] - 2 * count / (count + 1) * table[1]) / max(weight, 1e-300)
    rung, each = np.clip(losses.argmin(axis=0), 1, len(_LADDER) - 2), np.arange(losses.shape[1])
    below, at, above = (losses[rung + step, each] for step in (-1, 0, 1))
    # The least of a parabola through three rungs
    slope, curvature = (above - below) / 2, np.maximum(above + below - 2 * at, 1e-12)
    shift = np.clip(-slope / curvature, -1, 1)
    return at + slope * shift + curvature * shift**2 / 2, _LADDER[rung] * 2 ** (shift / 2)
