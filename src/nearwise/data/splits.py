"""Splits of class codes that keep each group on one side. `TrainingData` is the way to them."""

import numpy as np
from scipy import sparse

from nearwise.types import Array, Split


def stratified_folds(codes: Array, groups: Array | None, count: int, rng: np.random.Generator) -> list[Split]:
    """Shuffled folds that share out each class evenly, however few rows it has."""
    fold = np.empty(len(codes), int)
    alone = np.ones(len(codes), bool) if groups is None else np.bincount(groups)[groups] == 1
    if groups is None or alone.sum() < 20 * count:  # so few rows are needed to even out the groups
        alone[:] = groups is None
    rows = np.flatnonzero(alone)
    fold[rows[np.lexsort((rng.random(len(rows)), codes[rows]))]] = np.arange(len(rows)) % count
    if groups is not None and not alone.all():
        held = np.zeros((codes.max() + 1, count))
        np.add.at(held, (codes[rows], fold[rows]), 1)
        fold[~alone] = _fold_of_groups(codes[~alone], np.unique(groups[~alone], return_inverse=True)[1], held, rng)
    splits = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)]
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _fold_of_groups(codes: Array, group: Array, held: Array, rng: np.random.Generator) -> Array:
    """The largest groups first, each to the fold that has least of its classes. `held` is classes x folds."""
    table = sparse.csr_array((np.ones(len(codes)), (group, codes)))
    totals = held.sum(axis=0)
    n_rows = totals.sum() + len(codes)
    sizes = np.bincount(group)
    place = np.empty(len(sizes), int)
    for g in np.lexsort((rng.random(len(sizes)), -sizes)):
        own = slice(table.indptr[g], table.indptr[g + 1])
        classes, rows = table.indices[own], table.data[own]
        place[g] = best = np.argmin(rows @ held[classes] + totals / (n_rows + 1))
        held[classes, best] += rows
        totals[best] += sizes[g]
    return place[group]


def draw_per_class(codes: Array, groups: Array | None, count: int, rng: np.random.Generator) -> Split:
    """`count` random rows of each class to train on. What shares a group with them is not tested."""
    groups = np.arange(len(codes)) if groups is None else groups
    order = np.lexsort((rng.permutation(groups.max() + 1)[groups], codes))
    place = np.arange(len(order)) - np.searchsorted(codes[order], codes[order])
    train = np.sort(order[place < count])
    return train, np.flatnonzero(~np.isin(groups, groups[train]))
