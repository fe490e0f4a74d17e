"""Which unlabelled rows would teach a model most."""

import numpy as np
import pandas as pd

from nearwise.data.rows import Rows
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.tasks import strips
from nearwise.progress import announce
from nearwise.runtime.inputs import Inputs
from nearwise.selection.problem import Problem
from nearwise.training.methods import Shape, resolve
from nearwise.types import Array

_NEIGHBOURS, _MOST_PICKED = 10, 2000
_AROUND, _LEFT = 5.0, 0.1  # the weight of its neighbours' doubt, and the share of it that a label leaves


def worth_labelling(problem: Problem, rows: Rows) -> pd.DataFrame:
    """First come the rows that the default model doubts, among others that it doubts, and no two alike."""
    scorer, fitted = resolve("kernel", Shape.of(problem)).trainer.fit(problem)
    pool = Inputs(rows, fitted.features)
    announce("Choosing rows to label")
    answers, doubts = np.zeros(len(pool), int), np.zeros(len(pool))
    for cut in strips(len(pool), len(problem.data.classes), 4096):
        shares = scorer.probabilities(pool.take(cut))
        second, first = np.partition(shares, -2, axis=1)[:, -2:].T
        answers[cut], doubts[cut] = shares.argmax(axis=1), 1 - first + second
    order = np.argsort(-doubts, kind="stable")
    if len(pool) > _NEIGHBOURS:
        picked = _spread_out(doubts, neighbors(pool.space, _NEIGHBOURS)[1])
        order = np.r_[picked, order[~np.isin(order, picked)]]
    table = {"row": np.arange(len(pool)), **rows.described(), "suggested": problem.data.classes[answers]}
    return pd.DataFrame(table | {"score": doubts}).iloc[order].reset_index(drop=True)


def _spread_out(doubts: Array, lists: Array) -> Array:
    """Pick greedily. A row's label would settle some of its neighbours' doubt too, so they drop back."""
    left, picked = doubts.copy(), []
    candidates = np.argsort(-doubts, kind="stable")[: 5 * _MOST_PICKED]
    around = lists[candidates]
    open_ = np.ones(len(candidates), bool)
    for _ in range(min(_MOST_PICKED, len(candidates))):
        gains = left[candidates] * (1 + _AROUND * left[around].mean(axis=1))
        best = int(np.where(open_, gains, -1).argmax())
        picked.append(candidates[best])
        open_[best] = False
        left[candidates[best]] = 0
        left[around[best]] *= _LEFT
    return np.array(picked)
