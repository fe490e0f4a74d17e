"""Try votes, reductions and values of k on rows that are left out, from neighbour graphs alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.data.training import TrainingData
from nearwise.hubness.occurrence import Occurrence
from nearwise.hubness.reductions import LOCAL_NEIGHBORS, SHARED_NEIGHBORS, Finder
from nearwise.hubness.votes import Rule, poll, probabilities
from nearwise.pairwise.metrics import EUCLIDEAN
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.types import Array

AUTO_NEIGHBORS = (1, 3, 5, 7, 10, 15, 20, 30)
_MOST_JUDGES, _FOLDS = 20_000, 5


class Attempt(NamedTuple):
    reduction: str | None
    k: int
    rule: Rule
    right: Array  # for each judged row, whether the others voted for its class
    counts: Occurrence | None = None  # of all rows, if they were found on the way


def usable_reductions(space: Space) -> list[str]:
    """Not simhub, whose weights would carry a row's label into its own vote, nor the cubic empiric form."""
    names = ["nicdm", "local_scaling", "csls", "mutual_proximity", "shared_neighbors"]
    return [*names, "dissim_local"] if space.metric == EUCLIDEAN else names


def attempts(
    space: Space, data: TrainingData, reductions: Sequence[str | None], ks: Sequence[int], rules: Sequence[Rule]
) -> list[Attempt]:
    """Every combination, judged on the same rows. Each reduction costs one graph, or with groups one for each fold."""
    if data.groups is None or not (folds := [fold for fold in data.folds(_FOLDS) if len(fold[0]) > 1]):
        judges = np.sort(np.random.default_rng(0).permutation(len(space))[:_MOST_JUDGES])
        return list(_judged(space, data.codes, data.codes[judges], judges, reductions, ks, rules))
    # Leaving out one row would let its group vote for it.
    ks = [min(k, *(len(train) - 1 for train, _ in folds)) for k in ks]
    by_fold = [
        list(
            _judged(space.subset(train), data.codes[train], data.codes[test], space.subset(test), reductions, ks, rules)
        )
        for train, test in folds[: -(-_MOST_JUDGES * len(folds) // len(space))]
    ]
    return [
        same[0]._replace(right=np.concatenate([attempt.right for attempt in same]), counts=None)
        for same in zip(*by_fold, strict=True)
    ]


def _judged(
    space: Space,
    labels: Array,
    truth: Array,
    judges: Array | Space,
    reductions: Sequence[str | None],
    ks: Sequence[int],
    rules: Sequence[Rule],
) -> Iterator[Attempt]:
    """`judges` are some of the rows themselves, to be left out one by one, or other rows."""
    ks = sorted({min(k, len(space) - 1) for k in ks})
    if any(reductions):  # the widest plain graph first: the narrower ones are read from it
        widest = SHARED_NEIGHBORS if "shared_neighbors" in reductions else LOCAL_NEIGHBORS
        neighbors(space, min(widest, len(space) - 1))
    for reduction in reductions:
        finder = Finder(space, reduction, labels)
        graph = finder.voters(ks[-1])
        if isinstance(judges, Space):
            (distances, rows), withheld = finder.voters(ks[-1], judges), None
        else:
            distances, rows, withheld = graph[0][judges], graph[1][judges], truth
        for k in ks:
            counts = Occurrence.of(graph[1][:, :k], labels, labels.max() + 1)
            answers = poll(
                lambda ballots: np.column_stack([probabilities(ballots, rule).argmax(axis=1) for rule in rules]),
                counts, rows[:, :k], distances[:, :k], withheld,
            )  # fmt: skip
            for rule, answer in zip(rules, answers.T, strict=True):
                yield Attempt(reduction, k, rule, answer == truth, counts)


def fair_accuracy(right: Array, folds: int = 10) -> float:
    """The accuracy of choosing the best of attempts x rows, each row judged by a choice made without it."""
    fold = np.arange(right.shape[1]) % folds
    wins = np.stack([right[:, fold == i].sum(axis=1) for i in range(folds)])
    chosen = (wins.sum(axis=0) - wins).argmax(axis=1)
    return float(wins[np.arange(folds), chosen].sum() / right.shape[1])
