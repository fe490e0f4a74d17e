"""Compiled loops that keep the nearest few of many candidates."""

import numpy as np

from nearwise.pairwise.compiled import compiled, helper
from nearwise.types import Array, Matrix, is_sparse


@helper
def _replace_worst(bounds: Array, found: Array, slot: int, bound: float, row: int) -> None:
    """Each row of `bounds` is a max-heap."""
    width, place = bounds.shape[1], 0
    while True:
        child = 2 * place + 1
        if child >= width:
            break
        child += bounds[slot, min(child + 1, width - 1)] > bounds[slot, child]
        if bounds[slot, child] <= bound:
            break
        bounds[slot, place] = bounds[slot, child]
        found[slot, place] = found[slot, child]
        place = child
    bounds[slot, place], found[slot, place] = bound, row


@helper(inline="always")
def _byte_of(bit: int) -> int:
    """Which byte of a word holds a lone 1."""
    return np.int64((bit * np.uint64(0x0001020304050607)) >> np.uint64(56))  # type: ignore[return-value]


@compiled
def screen_tile(
    tile: Array, scale: float, row_terms: Array, column_terms: Array,
    slots: Array, selves: Array, columns: Array, mirror: bool, bounds: Array, found: Array,
) -> None:  # fmt: skip
    """Offer scale·tile + row term + column term to the heap in each row's slot.

    A row never takes the column in `selves`. With `mirror`, each column's heap is offered the rows too.
    """
    width, factor = tile.shape[1], np.float32(scale)
    limits = np.full(width, -np.inf, np.float32)
    if mirror:
        for j in range(width):
            limits[j] = bounds[columns[j], 0]
    words = np.zeros((width + 7) // 8, np.uint64)
    hits = words.view(np.uint8)
    for i in range(len(tile)):
        slot, term = slots[i], row_terms[i]
        start = 0
        while start < width:
            limit = bounds[slot, 0]
            # An empty heap lets everything pass, so it is filled from short stretches that grow.
            stop = width if start == 0 and limit < np.inf else min(max(4 * start, 32), width)
            row = tile[i, start:stop]
            terms = column_terms[start:stop]
            other = limits[start:stop]
            flags = hits[start:stop]
            for j in range(len(row)):  # vectorised; few entries pass, so the rest looks at eight at a time
                flags[j] = factor * row[j] + (term + terms[j]) < max(limit, other[j])
            for w in range(start // 8, (stop + 7) // 8):
                word = words[w]
                while word:
                    lowest = word & (~word + np.uint64(1))
                    word ^= lowest
                    j = 8 * w + _byte_of(lowest)
                    bound = factor * tile[i, j] + (term + column_terms[j])
                    if bound < bounds[slot, 0] and columns[j] != selves[i]:
                        _replace_worst(bounds, found, slot, bound, columns[j])
                    if bound < limits[j]:
                        _replace_worst(bounds, found, columns[j], bound, selves[i])
                        limits[j] = bounds[columns[j], 0]
            start = stop


def fingerprints(rows: Matrix) -> Array:
    """A number for each row that depends on its values alone, whether it is dense or sparse."""
    with np.errstate(over="ignore"):
        values = np.asarray(rows.data if is_sparse(rows) else rows, np.float32)
    bits = (values + np.float32(0)).view(np.int32)  # adding 0 turns −0 into 0
    if is_sparse(rows):
        return np.diff(np.concatenate([[0], np.cumsum(bits * (2 * rows.indices.astype(np.int64) + 1))])[rows.indptr])
    return bits @ np.arange(1, 2 * rows.shape[1], 2)


@helper
def _lot(salt: int, row: int) -> int:
    """A number that looks random (the SplitMix64 finaliser), so that ties favour no row."""
    z = np.uint64(salt) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(row)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))  # type: ignore[return-value]


@compiled
def settle_pairs(slots: Array, rows: Array, keys: Array, salts: Array, best: Array, nearest: Array) -> None:
    """Insert exact keys into each slot's sorted list. Equal keys are ordered by lot."""
    for t in range(len(keys)):
        slot, row, key = slots[t], rows[t], keys[t]
        if abs(key) < 1e300:  # drop the last 9 bits, so that the order of a sum does not decide a tie
            key = key * 513 - (key * 513 - key)
        place = last = best.shape[1] - 1
        while place >= 0:
            other = nearest[slot, place]
            if other >= 0 and key >= best[slot, place]:  # noqa: SIM102 (the lots are the rare case)
                if key > best[slot, place] or _lot(salts[slot], row) > _lot(salts[slot], other):
                    break
            if place < last:
                best[slot, place + 1] = best[slot, place]
                nearest[slot, place + 1] = other
            place -= 1
        if place < last:
            best[slot, place + 1], nearest[slot, place + 1] = key, row
