"""Rows whose labels run in time. Their neighbours in time would give them away, so whole blocks are held out."""

from typing import NamedTuple

import numpy as np

from nearwise.arrays import renumbered
from nearwise.data.groups import leaves_classes_to_test
from nearwise.data.rows import Rows
from nearwise.types import Array

# Labels run in time if neighbours agree this much more than by chance (Cohen's kappa), by so many standard errors.
_LEAST_KAPPA, _LEAST_Z = 0.1, 4
_BLOCK_COUNTS = (10, 20, 40)  # the fewest that leave most classes in more than one block


class TimeBlocks(NamedTuple):
    column: str
    blocks: Array  # each row's
    runs: Array  # a number for each run of one label; its rows tend to be right or wrong together


def time_blocks(rows: Rows, codes: Array, units: Array) -> TimeBlocks | None:
    """By the date column that shows runs most clearly, if any does. Rows of one of the `units` stay together."""
    found = []
    for name, place in rows.schema.date_places.items():
        dates = np.asarray(rows.numbers[:, place], float)
        dated = np.flatnonzero(~np.isnan(dates))
        # Rows of one day are shuffled, or a file that is sorted by label would seem to run in time.
        order = dated[np.lexsort((np.random.default_rng(0).random(len(dated)), dates[dated]))]
        if (kappa := _kappa_of_neighbours(codes[order], units[order])) >= _LEAST_KAPPA:
            found.append((kappa, name, order))
    if not found:
        return None
    _, name, order = max(found, key=lambda each: each[0])
    starts_run = np.r_[True, np.diff(codes[order]) != 0]
    runs = len(order) + np.arange(len(codes))
    runs[order] = np.cumsum(starts_run) - 1
    for count in _BLOCK_COUNTS:
        blocks = _blocks(order, starts_run, units, count)
        if leaves_classes_to_test(blocks, codes):
            return TimeBlocks(name, blocks, renumbered(runs))
    return None


def _kappa_of_neighbours(codes: Array, units: Array) -> float:
    """0 unless it is clearly more than chance. Neighbours of one group are held out together anyway."""
    agree = (codes[1:] == codes[:-1])[units[1:] != units[:-1]]
    if not len(agree) or (chance := np.sum((np.bincount(codes) / len(codes)) ** 2)) == 1:
        return 0.0
    excess = agree.mean() - chance
    return float(excess / (1 - chance)) if excess > _LEAST_Z * np.sqrt(chance * (1 - chance) / len(agree)) else 0.0


def _blocks(order: Array, starts_run: Array, units: Array, count: int) -> Array:
    """A cut moves to the start of a run if one is near. A group goes with its first row; one with no date is alone."""
    size, starts = len(order) / count, np.flatnonzero(starts_run)
    cuts = size * np.arange(1, count)
    nearest = starts[np.abs(starts - cuts[:, None]).argmin(axis=1)]
    cuts = np.where(np.abs(nearest - cuts) <= size / 2, nearest, cuts)
    block_of_unit = count + np.arange(units.max() + 1)
    dated, firsts = np.unique(units[order], return_index=True)
    block_of_unit[dated] = np.searchsorted(cuts, firsts, "right")
    return renumbered(block_of_unit[units])
