"""Rows whose labels run in time. Their neighbours in time would give them away, so whole blocks are held out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nearwise.arrays import renumbered
from nearwise.data.groups import leaves_classes_to_test
from nearwise.data.rows import Rows
from nearwise.types import Array

# Labels run in time if the rows of a window agree this much more than by chance (Cohen's kappa), by so many standard
# errors. Where k series share their dates, as those of several sensors do, kappa is only 1/k, and the window is wider.
_LEAST_KAPPA, _LEAST_Z = 0.04, 5
_ONE_SERIES = 0.6  # the kappa above which the runs are those of a single series
_WINDOWS = (2, 8, 32, 128)  # rows
_FEWEST_BLOCKS = 5  # one for each fold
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
        found += [(_kappa(codes[order], units[order], window), window, name, order) for window in _WINDOWS]
    if not found or max(each[0] for each in found) < _LEAST_KAPPA:
        return None
    kappa, window, name, order = max(found, key=lambda each: each[0])
    starts_run = np.r_[True, np.diff(codes[order]) != 0]
    counts: tuple[int, ...] = _BLOCK_COUNTS
    # The runs of several series overlap, so the windows stand in for them. Any cut then splits some, so few are made.
    if kappa < _ONE_SERIES:
        starts_run, counts = np.arange(len(order)) % window == 0, (_FEWEST_BLOCKS, *counts)
    runs = len(order) + np.arange(len(codes))
    runs[order] = np.cumsum(starts_run) - 1
    for count in counts:
        blocks = _blocks(order, starts_run, units, count)
        if leaves_classes_to_test(blocks, codes):
            return TimeBlocks(name, blocks, renumbered(runs))
    return None


def _kappa(codes: Array, units: Array, window: int) -> float:
    """0 unless it is clearly more than chance. Pairs of one group do not count: they are held out together anyway."""
    windows = np.arange(len(codes)) // window
    n_pairs = _pairs(windows) - _pairs(windows, units)
    if not n_pairs or (chance := _pairs(codes) / _pairs(np.zeros(len(codes), int))) == 1:
        return 0.0
    excess = (_pairs(windows, codes) - _pairs(windows, codes, units)) / n_pairs - chance
    return float(excess / (1 - chance)) if excess > _LEAST_Z * np.sqrt(chance * (1 - chance) / n_pairs) else 0.0


def _pairs(*keys: Array) -> float:
    """How many pairs of rows agree in all the keys."""
    counts = pd.Series(keys[0]).groupby(list(keys)).size().to_numpy(float)
    return float(counts @ (counts - 1) / 2)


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
