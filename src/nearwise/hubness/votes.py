"""The neighbour votes. Each turns ballots into queries x classes scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nearwise.hubness.ballots import Ballots
from nearwise.hubness.occurrence import Occurrence
from nearwise.pairwise.tasks import run, strips
from nearwise.types import Array

_FUZZ = 0.001
_LOCAL_SHARE = 0.4
_NUDGE = 1e-9


@dataclass(frozen=True)
class Rule:
    """A vote and its options. A row listed `theta` times or fewer is too rare to speak for itself."""

    vote: str = "hiknn"
    theta: int | None = None
    estimate: str = "crisp"
    weighted: bool = True


def majority(b: Ballots, _: Rule) -> Array:
    return b.to_own_class(np.ones(b.rows.shape))


def hw(b: Ballots, _: Rule) -> Array:
    """Radovanović et al. 2009: a row that often misleads counts for less."""
    mean, deviation = b.counts.bad_moments
    return b.to_own_class(np.exp((mean - b.bad) / (deviation or np.inf)))


def hfnn(b: Ballots, rule: Rule, weights: Array | float = 1.0) -> Array:
    """Tomašev et al. 2014: a row votes for the classes that list it."""
    rare, fuzz = b.occurrence <= (rule.theta or 0), b.shape[1] * _FUZZ
    common = weights * ~rare / (b.occurrence + 1 + fuzz)
    scores = b.to_listing_classes(common) + _FUZZ * common.sum(axis=1, keepdims=True)
    rare = weights * rare
    if rule.estimate == "crisp":
        return scores + (b.to_own_class(rare) + _FUZZ * rare.sum(axis=1, keepdims=True)) / (1 + fuzz)
    return scores + sum(rare[:, [j]] * _shares(b.class_listed_by(j) + _FUZZ) for j in range(rare.shape[1]))


def dwhfnn(b: Ballots, rule: Rule) -> Array:
    return hfnn(b, rule, b.closeness)


def nhbnn(b: Ballots, rule: Rule) -> Array:
    """Tomašev et al. 2011: naive Bayes, with each neighbour's presence as an event."""
    counts, sizes = b.counts, b.class_sizes
    smoothing = 1 / (2 * counts.n_classes)
    rare = b.occurrence <= (-1 if rule.theta is None else rule.theta)
    chances = (counts.k + 1) * sizes + counts.n_rows * smoothing
    logs = b.to_listing_classes(~rare, lambda count: np.log1p(count / smoothing))
    logs += np.log(np.maximum(sizes, 1e-300)) - (~rare).sum(axis=1, keepdims=True) * np.log(chances)
    for j in np.flatnonzero(rare.any(axis=0)).tolist():
        pairs = (counts.k + 1) * counts.class_sizes[b.labels[:, [j]]] * np.maximum(sizes, 1) + counts.n_classes * 1e-5
        local = _shares((b.listed_by(j) + smoothing) / chances)
        overall = _shares((b.class_listed_by(j) + 1e-5) / pairs)
        logs += rare[:, [j]] * np.log(_LOCAL_SHARE * local + (1 - _LOCAL_SHARE) * overall)
    return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))


def hiknn(b: Ballots, rule: Rule) -> Array:
    """Tomašev and Mladenić 2012: a rare neighbour is informative, and is trusted with its own label."""
    most = np.log2(b.counts.n_rows)
    information = most - np.log2(b.occurrence + 1)
    least = most - np.log2(b.counts.most + 1)
    trust = (information - least) / (most - least) if most > least else 1.0
    weights = information / most * (b.closeness if rule.weighted else 1.0)
    return b.to_own_class(weights * trust) + b.to_listing_classes(weights * (1 - trust) / (b.occurrence + 1))


VOTES: dict[str, Callable[..., Array]] = {
    "majority": majority, "hw": hw, "hfnn": hfnn, "dwhfnn": dwhfnn, "nhbnn": nhbnn, "hiknn": hiknn,
}  # fmt: skip


def _shares(scores: Array) -> Array:
    return scores / scores.sum(axis=1, keepdims=True)


def probabilities(b: Ballots, rule: Rule) -> Array:
    """The scores as shares. If all are 0 the majority decides; a tie goes to the nearer neighbour's class."""
    scores = VOTES[rule.vote](b, rule)
    if (silent := ~scores.any(axis=1)).any():
        scores[silent] = majority(b, rule)[silent]
    shares = _shares(scores)
    leading = shares >= shares.max(axis=1, keepdims=True) - _NUDGE / 100
    tied = np.flatnonzero(np.count_nonzero(leading, axis=1) > 1)
    nearest = np.take_along_axis(leading[tied], b.labels[tied], axis=1).argmax(axis=1)
    shares[tied, b.labels[tied, nearest]] += _NUDGE
    shares[tied] = _shares(shares[tied])
    return shares


def poll(
    use: Callable[[Ballots], Array],
    counts: Occurrence,
    rows: Array,
    distances: Array,
    withheld: Array | None = None,
) -> Array:
    """Stack `use(ballots)` over strips of queries."""

    def visit(cut: slice) -> Array:
        return use(Ballots(counts, rows[cut], distances[cut], None if withheld is None else withheld[cut]))

    return np.concatenate(run(visit, strips(len(rows), counts.n_classes, max(256, 2**17 // counts.n_classes))))
