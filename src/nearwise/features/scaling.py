"""Which scaling suits some rows, and the taming of values that would wreck any."""

from typing import NamedTuple

import numpy as np

from nearwise.types import Array, Matrix, is_sparse

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 2**18
_FENCE = 4  # a value is wild this many spans beyond the middle nine tenths of its column's distinct values


class Ranges(NamedTuple):
    """Each column's least and greatest value that is not wild, a measure of their spread, and its distinct values."""

    low: Array
    high: Array
    span: Array
    distinct: Array


def tame_ranges(X: Array, low: Array, high: Array) -> Ranges:
    """Judged on a sample, with each column's extremes. Values count once, so a fill value cannot become usual."""
    step = len(X) // int(np.clip(_SAMPLE_CELLS // max(X.shape[1], 1), 200, _SAMPLE_ROWS)) + 1
    ordered = np.sort(np.vstack([X[::step], low, high]).T, axis=1)  # gaps come last
    rank = np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) > 0, axis=1)
    distinct = rank[:, -1] + 1
    trimmed = np.where(distinct > 2, -(-distinct // 20), 0)

    def at(places: Array) -> Array:
        return ordered[np.arange(len(ordered)), places]

    inner_low = at((rank < trimmed[:, None]).sum(axis=1))
    inner_high = at((rank < (distinct - 1 - trimmed)[:, None]).sum(axis=1))
    span = inner_high - inner_low
    span = np.where(distinct < 8, np.maximum(span, np.minimum(inner_low - low, high - inner_high)), span)
    low = at((ordered < (inner_low - _FENCE * span)[:, None]).sum(axis=1))
    high = at((ordered <= (inner_high + _FENCE * span)[:, None]).sum(axis=1) - 1)
    return Ranges(low, high, np.where(span > 0, span, 1), distinct)


def tamed(X: Array, low: Array, high: Array, span: Array) -> Array:
    """Values beyond the range are drawn in to within about a span of it. They keep their order."""
    inside = np.clip(X, low, high)
    beyond = 4 * (X - inside) / span
    return inside + np.sign(beyond) * np.log1p(np.log1p(np.abs(beyond))) * span / 4


def untamed(X: Array, low: Array, high: Array, span: Array) -> Array:
    inside = np.clip(X, low, high)
    beyond = 4 * (X - inside) / span
    return inside + np.sign(beyond) * np.expm1(np.expm1(np.minimum(np.abs(beyond), 6))) * span / 4


def is_flat(ranges: Ranges, n_rows: int) -> Array:
    """The columns that are constant, but for the rounding of float64 or float32."""
    width, size = ranges.high - ranges.low, np.maximum(np.abs(ranges.low), np.abs(ranges.high))
    few = 4 * ranges.distinct <= min(n_rows, 200)
    return (width <= 1e-13 * size) | (few & (width < 1e-3) & (width <= np.maximum(3e-7 * size, 1e-14)))


def share_a_unit(ranges: Ranges, mean: Array, flat: Array) -> bool:
    """Many columns span the same full range (pixels), or all span much the same; and that dwarfs none that matters."""
    widths, lift = (ranges.high - ranges.low)[~flat], (mean - ranges.low)[~flat]
    if len(widths) < 16:
        return False
    dwarfed = (widths < 0.1 * widths.max()) & (lift > 0.1 * widths)  # a corner pixel is narrow too, but seldom lit
    if dwarfed.sum() > (0.1 * len(widths) if len(widths) >= 100 else 0):
        return False
    return bool(np.mean(widths > 0.9 * widths.max()) > 0.3 or widths.max() < 4 * np.quantile(widths, 0.1))


def are_counts(X: Matrix) -> bool:
    """Whole numbers, not only 0 and 1, and mostly 0. Dense ones must also be mostly small, unlike pixels."""
    if X.shape[1] < 200:
        return False
    if is_sparse(X):
        values, filled = X.data, X.nnz / (X.shape[0] * X.shape[1])
    else:
        sample = np.asarray(X[:: len(X) // 256 + 1])
        values = sample[sample != 0]
        filled = values.size / sample.size
    if not values.size or values.min() < 0 or values.max() <= 1 or (values % 1).any():
        return False
    small = np.median(values) <= 3 and (is_sparse(X) or X.min() >= 0)
    return bool(filled < (0.25 if small else 0.05 * is_sparse(X)))
