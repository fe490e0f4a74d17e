"""What the read-out makes of each training row when that row, and its group, are left out.

One factorisation gives all these scores. A large set is cut into cells, and each cell is judged by a read-out of its
own rows and their neighbours, so the cost is linear in the rows, for any count of classes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearwise.arrays import cells_of, renumbered, rows_by_class
from nearwise.kernel.candidates import Candidate, Head
from nearwise.kernel.distances import usable_distances
from nearwise.kernel.readout import targets_for
from nearwise.kernel.search import search
from nearwise.pairwise.device import to_host
from nearwise.pairwise.linalg import add_to_diagonal, inverse_factor
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.progress import announce
from nearwise.selection.problem import Problem
from nearwise.softmax import fit_factors, softmax
from nearwise.types import Array, is_sparse

# A large ridge keeps a wrong label from bending the scores of its neighbours.
_HEADS = Head("rbf", 1.5, 0.3), Head("exponential", 1, 0.3)
_DISTANCES = "plain", "whitened", "focused", "ranked-focused"
_SEARCH_ROWS, _SEARCH_CELLS = 900, 220_000  # on wider rows, a learnt distance costs much and finds no more errors
_CELL, _WITH_NEIGHBOURS, NEIGHBOURS = 1000, 2000, 10


class LeftOut(NamedTuple):
    """For each row. The rival is the best class but its own."""

    rival: Array
    rival_share: Array  # its probability
    lead: Array  # the log odds of the rival against its own class
    best_score: Array  # near 1 where some class explains the row, and near 0 where none does


class Member(NamedTuple):
    space: Space
    head: Head


def chosen_members(problem: Problem) -> list[Member]:
    """For each view: its rows under the distance, and with the kernel, that do best on a sample."""
    rows, members = problem.data.sample(_SEARCH_ROWS), []
    for view, X in enumerate(problem.views):
        if is_sparse(X) or len(rows) * X.shape[1] > _SEARCH_CELLS or not np.ptp(problem.data.codes[rows]):
            members.append(Member(Space(X), _HEADS[0]))
            continue
        names = [name for name in _DISTANCES if name in usable_distances(X)]
        sample = problem.take(rows)
        candidates = [Candidate(view, name, head) for name in names for head in _HEADS]
        ((winner, mapping),) = search(sample, np.arange(len(rows)), candidates, quick=True).items()
        members.append(Member(Space(mapping(X, np.float32)), winner.head))
    return members


def left_out(members: Sequence[Member], guide: Space, codes: Array, groups: Array | None) -> LeftOut:
    """`guide` holds the rows under the distance that cuts them into cells."""
    rows = np.arange(len(codes))
    cells = [rows] if len(rows) <= _WITH_NEIGHBOURS else cells_of(guide.X, _CELL)
    lists = neighbors(guide, NEIGHBOURS)[1] if len(cells) > 1 else rows[:, None]
    found: list[LeftOut] = []
    for start in range(0, len(cells), 32):
        announce("Judging each label", start, len(cells))
        found += run(lambda cell: _judge(members, codes, groups, cell, lists), cells[start : start + 32])
    order = np.argsort(np.concatenate(cells))
    return LeftOut(*(np.concatenate(parts)[order] for parts in zip(*found, strict=True)))


def _judge(members: Sequence[Member], codes: Array, groups: Array | None, cell: Array, lists: Array) -> LeftOut:
    listed = lists[cell]
    around, which = np.unique(listed, return_inverse=True)
    nearness = np.bincount(which.ravel(), np.tile(1 / np.arange(1, listed.shape[1] + 1), len(cell)))
    around = around[np.argsort(-nearness, kind="stable")]
    rows = np.r_[cell, around[~np.isin(around, cell)]][:_WITH_NEIGHBOURS]
    present, local = np.unique(codes[rows], return_inverse=True)
    if len(present) == 1:  # any other class serves as the rival, with a score of 0
        present = np.r_[present, int(present[0] == 0)]
    targets = targets_for(local, len(present)).T.astype(np.float32)
    units = None if groups is None else renumbered(groups[rows])
    each = [_scores(space.subset(rows), head, targets, units)[: len(cell)] for space, head in members]
    own = np.arange(len(cell)), local[: len(cell)]
    factors = fit_factors(each, own[1], np.ones(len(cell))) + 1e-3
    logits = np.tensordot(factors, each, 1)
    shares, others = softmax(logits), logits.copy()
    others[own] = -np.inf
    rival = own[0], others.argmax(axis=1)
    best = logits.max(axis=1) / factors.sum()
    return LeftOut(present[rival[1]], shares[rival], logits[rival] - logits[own], best)


def _scores(space: Space, head: Head, targets: Array, groups: Array | None) -> Array:
    """With H = (K + ridge)⁻¹ and A = HY, the scores of a group g that is left out are Y_g − (H_gg)⁻¹A_g."""
    kernel = to_host(head.scaled(space).of_keys(space.rough_keys(), space.frame))
    root = inverse_factor(add_to_diagonal(kernel, head.ridge))
    solved = root.T @ (root @ (targets - targets.mean(axis=0)))
    misses = solved / np.einsum("ij,ij->j", root, root)[:, None]
    for rows in [] if groups is None else rows_by_class(groups):
        if len(rows) > 1:
            misses[rows] = np.linalg.solve(root[:, rows].T @ root[:, rows], solved[rows])
    return targets - misses
