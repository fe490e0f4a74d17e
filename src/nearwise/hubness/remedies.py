"""Try votes, reductions and values of k by leave-one-out, from the neighbour graph alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.hubness.occurrence import Occurrence
from nearwise.hubness.reductions import LOCAL_NEIGHBORS, SHARED_NEIGHBORS, Finder
from nearwise.hubness.votes import Rule, poll, probabilities
from nearwise.pairwise.metrics import EUCLIDEAN
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.types import Array

AUTO_NEIGHBORS = (1, 3, 5, 7, 10, 15, 20, 30)
_MOST_JUDGES = 20_000


class Attempt(NamedTuple):
    reduction: str | None
    counts: Occurrence
    rule: Rule
    right: Array  # for each judged row, whether the others voted for its class


def usable_reductions(space: Space) -> list[str]:
    """Not simhub, whose weights would carry a row's label into its own vote, nor the cubic empiric form."""
    names = ["nicdm", "local_scaling", "csls", "mutual_proximity", "shared_neighbors"]
    return [*names, "dissim_local"] if space.metric == EUCLIDEAN else names


def attempts(
    space: Space, labels: Array, reductions: Sequence[str | None], ks: Sequence[int], rules: Sequence[Rule]
) -> Iterator[Attempt]:
    """Every combination, judged on the same rows. Each reduction costs one graph."""
    n_classes = labels.max() + 1
    ks = sorted({min(k, len(space) - 1) for k in ks})
    judges = np.sort(np.random.default_rng(0).permutation(len(space))[:_MOST_JUDGES])
    if any(reductions):  # the widest plain graph first: the narrower ones are read from it
        widest = SHARED_NEIGHBORS if "shared_neighbors" in reductions else LOCAL_NEIGHBORS
        neighbors(space, min(widest, len(space) - 1))
    for reduction in reductions:
        distances, rows = Finder(space, reduction, labels).voters(ks[-1])
        for k in ks:
            counts = Occurrence.of(rows[:, :k], labels, n_classes)
            answers = poll(
                lambda ballots: np.column_stack([probabilities(ballots, rule).argmax(axis=1) for rule in rules]),
                counts, rows[judges, :k], distances[judges, :k], labels[judges],
            )  # fmt: skip
            for rule, answer in zip(rules, answers.T, strict=True):
                yield Attempt(reduction, counts, rule, answer == labels[judges])


def fair_accuracy(right: Array, folds: int = 10) -> float:
    """The accuracy of choosing the best of attempts x rows, each row judged by a choice made without it."""
    fold = np.arange(right.shape[1]) % folds
    wins = np.stack([right[:, fold == i].sum(axis=1) for i in range(folds)])
    chosen = (wins.sum(axis=0) - wins).argmax(axis=1)
    return float(wins[np.arange(folds), chosen].sum() / right.shape[1])
