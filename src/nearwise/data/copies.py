"""Find rows that are copies of each other, exactly or up to rounding, and tell copies from chance."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nearwise.arrays import equal_rows, renumbered, spans
from nearwise.data.rows import Rows
from nearwise.data.table import is_picture
from nearwise.types import Array, is_sparse

_WIDE = 100  # so many columns do not agree by chance
_RARE = 1e-4  # far below 1, because related columns agree more often than independent ones would
_SAME_COLOUR = 1e-4  # far above the rounding of a photo's colour features
_DIRECTIONS = 6  # of a random projection, in which a tree finds near rows quickly


class Copies(NamedTuple):
    repeats: int  # rows that repeat an earlier one
    groups: Array | None  # one number for each set of copies; None if there are none, or only by chance
    equal: Array  # one number for each set of rows that agree in every column, by chance or not


def equal_features(rows: Rows) -> Array:
    """A number for each row, the same for rows that agree in every column."""
    equal = renumbered(equal_rows(rows.numbers) * len(rows) + _equal_words(rows))
    for encoder, vectors in rows.encoded.items():
        if encoder.kind == "colour":  # a model keeps photos in grey, so only these vectors still show their colours
            firsts = np.unique(equal, return_index=True)[1][equal]
            differs = np.abs(vectors - vectors[firsts]).max(axis=1) > _SAME_COLOUR
            equal = renumbered(np.where(differs, len(rows) + equal_rows(vectors.round(2)), 0) * len(rows) + equal)
    return equal


def _equal_words(rows: Rows) -> Array:
    photos = (rows.sources.get(column.name) for column in rows.schema.of_kind("photo"))
    # A photo that is no path equals only itself.
    paths = ([id(photo) if is_picture(photo) else photo for photo in own] for own in photos if own is not None)
    columns = [*rows.texts.T, *(np.array(own, object) for own in paths)]
    words = np.column_stack([rows.categories, *(pd.factorize(column)[0] for column in columns)])
    return equal_rows(words) if words.size else np.zeros(len(rows), int)


def find_copies(rows: Rows) -> Copies:
    """Rows of a few small numbers or categories repeat by chance, as they would in new data. Others are copies."""
    groups = equal = equal_features(rows)
    if (repeats := int(len(rows) - groups.max() - 1)) and _by_chance(rows, groups):
        return Copies(repeats, None, equal)
    measured = isinstance(rows.numbers, np.ndarray) and rows.numbers.ndim == 2 and rows.numbers.dtype.kind == "f"
    if measured and not rows.schema.of_kind("photo"):
        groups = _with_rounded(rows.numbers, _equal_words(rows), groups)
    repeats = int(len(rows) - groups.max() - 1)
    return Copies(repeats, groups if repeats else None, equal)


def _by_chance(rows: Rows, groups: Array) -> bool:
    numbers = rows.numbers
    if numbers.ndim > 2 or rows.schema.n_encoded or numbers.shape[1] + rows.categories.shape[1] >= _WIDE:
        return False
    numbers = numbers.toarray() if is_sparse(numbers) else numbers
    columns = []
    for column in (*numbers.T, *rows.categories.T):
        values, codes = np.unique(column, return_inverse=True)
        if np.count_nonzero(values % 1 > 0 if values.dtype.kind == "f" else 0) > 20:
            return False  # a measurement
        columns.append(codes)
    agreements = [2 * _equal_pairs(codes) / len(rows) / (len(rows) - 1) for codes in columns]
    found = _equal_pairs(groups)
    if len(rows) ** 2 / 2 * np.prod(agreements) < _RARE * found:
        return False
    return len(rows) > 10 * (groups.max() + 1) or found <= 3 * _expected_pairs(columns, agreements, found) + 10


def _equal_pairs(codes: Array) -> float:
    counts = np.unique(codes, return_counts=True)[1]
    return float(counts @ (counts - 1.0) / 2)


def _expected_pairs(columns: list[Array], agreements: list[float], found: float) -> float:
    """The equal pairs that chance would give, judged from the pairs that differ in only one column.

    Copying makes no such near misses, and chance does, however the columns are related.
    """
    rng = np.random.default_rng(0)
    keys = [rng.integers(2**63, size=codes.max() + 1)[codes] for codes in columns]
    whole = np.bitwise_xor.reduce(keys)
    return max(
        (
            (_equal_pairs(whole ^ key) - found) * share / (1 - share)
            for key, share in zip(keys, agreements, strict=True)
            if share < 0.9
        ),
        default=found,
    )


def _with_rounded(X: Array, same_words: Array, groups: Array) -> Array:
    """Join the groups whose rows lie far nearer than neighbours do, and differ only by rounding."""
    firsts = np.unique(groups, return_index=True)[1]
    sample = np.nan_to_num(np.asarray(X[:: len(X) // 500 + 1], np.float64), posinf=0, neginf=0)
    spread = np.abs(sample - (centre := np.median(sample, axis=0))).mean(axis=0) if sample.size else np.zeros(0)
    if len(firsts) < 10 or np.count_nonzero(spread) < 3 or not (sample % 1).any():
        return groups
    scales = np.divide(1, np.maximum(spread, 1e-12 * spread.max()), where=spread > 0, out=np.zeros(len(spread)))
    directions = np.random.default_rng(0).normal(size=(X.shape[1], _DIRECTIONS)) * scales[:, None]
    cuts = spans(len(X), 2**17 // X.shape[1] + 1)
    points = np.vstack([np.nan_to_num(X[cut] - centre, posinf=0, neginf=0) @ directions for cut in cuts])[firsts]
    tree = KDTree(np.clip(np.nan_to_num(points), -1e100, 1e100), balanced_tree=False)
    usual = np.median(tree.query(tree.data[:: len(points) // 200 + 1], k=[6])[0])
    near = tree.query(tree.data, k=[2, 3], distance_upper_bound=0.15 * usual)[1]
    a, place = np.nonzero(near < len(points))
    b = near[a, place]
    alike = same_words[firsts[a]] == same_words[firsts[b]]
    for cut in spans(len(a), 2**17 // X.shape[1] + 1):
        alike[cut] &= _differ_by_rounding(X[firsts[a[cut]]], X[firsts[b[cut]]], spread)
    if not alike.any():
        return groups
    links = sparse.coo_array((np.ones(alike.sum()), (a[alike], b[alike])), (len(firsts),) * 2)
    return connected_components(links, directed=False)[1][groups]


def _differ_by_rounding(A: Array, B: Array, spread: Array) -> Array:
    """For each pair of rows, whether one is the other with fewer digits or bits."""

    def is_rounded(short: Array, full: Array) -> Array:
        same = np.isclose(short, full, rtol=2e-7, atol=0, equal_nan=True) | (short == full.astype(np.float16))
        for decimals in range(10):
            scaled = short * 10.0**decimals
            ends_here = np.abs(scaled - np.rint(scaled)) <= 2e-7 * np.abs(scaled)
            same |= ends_here & (np.abs(short - full) <= 0.501 / 10.0**decimals)
        return same.all(axis=1)

    with np.errstate(all="ignore"):
        A, B = A.astype(np.float64), B.astype(np.float64)
        # Among coarse measurements, 5.0 beside 5.1 in one or two columns is chance.
        telling = ((np.abs(A - B) > 0).sum(axis=1) > 2) | ~(np.abs(A - B) > 0.02 * spread).any(axis=1)
        return telling & (is_rounded(A, B) | is_rounded(B, A))
