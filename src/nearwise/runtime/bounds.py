"""How many of the surest answers can be given at a stated precision, by Learn-then-Test (Angelopoulos et al. 2021).

Ever lower thresholds are tested in an order that is fixed beforehand, each by the Clopper-Pearson bound, and a run of
tests ends at its first failure. That keeps the chance of granting a precision that does not hold below `RISK`.
"""

import numpy as np
from scipy import special

from nearwise.types import Array

RISK = 0.1
# One early error ends a run, however good the later answers are. So many rows start up to three runs, at counts that
# lie at least this factor apart. They share the risk, and a run that reaches the next start hands its share on.
_MOST_STARTS, _START_FACTOR = 3, 4


def most_answered(errors: Array, cuts: Array, precision: float, design_effect: float) -> int:
    """`errors` counts the wrong answers among the 1, 2, ... surest. `cuts` are the counts that a threshold can give."""
    n_rows = len(errors)
    least = _least_rows(np.zeros(1), precision, RISK)[0] * design_effect
    if n_rows < least:
        return 0
    n_starts = min(_MOST_STARTS, 1 + int(np.log(n_rows / least) / np.log(_START_FACTOR)))
    # A test is most lenient at the fewest rows that allow 0, 1, 2, ... errors, so only those counts are tested.
    allowed = np.arange(int((1 - precision) * n_rows / design_effect) + 1)
    counts = np.ceil(_least_rows(allowed, precision, RISK / n_starts) * design_effect)
    counts = np.unique(cuts[np.searchsorted(cuts, np.minimum(np.r_[counts, n_rows], n_rows))])
    starts = np.searchsorted(counts, np.geomspace(counts[0], max(n_rows / 2, counts[0]), n_starts).round())
    p_values = _p_values(counts / design_effect, errors[counts - 1] / design_effect, precision)
    granted, risk = 0, 0.0
    for place, (count, p_value) in enumerate(zip(counts.tolist(), p_values, strict=True)):
        risk += RISK / n_starts * np.count_nonzero(starts == place)
        if p_value <= risk:
            granted = count
        else:
            risk = 0.0
    return granted


def rows_needed(errors: Array, cuts: Array, precision: float, design_effect: float) -> float | None:
    """About how many held-out rows would show the precision, if the surest share of them stays as often right."""
    counts = cuts[cuts >= len(errors) / _START_FACTOR**2]  # a smaller share is too uncertain to plan by
    counts = counts[errors[counts - 1] < (1 - precision) * counts]
    if not len(counts):
        return None
    factors = np.geomspace(1, 1e4, 200)[:, None] / design_effect
    shown = _p_values(factors * counts, factors * errors[counts - 1], precision) <= RISK
    return len(errors) * design_effect * float(factors[shown.any(axis=1).argmax(), 0]) if shown.any() else None


def _p_values(counts: Array, errors: Array, precision: float) -> Array:
    """The chance of so few errors in so many answers, if they were right only at the rate `precision`."""
    return special.betainc(np.maximum(counts - errors, 1e-9), errors + 1, precision)


def _least_rows(errors: Array, precision: float, risk: float) -> Array:
    """The fewest answers among which so many errors still show the precision."""
    return np.ceil(special.bdtrin(errors, risk, 1 - precision) - 1e-6)
