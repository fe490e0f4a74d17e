"""Find rows that are exact duplicates, and tell copies from chance."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearwise.features.columns import learn_categories, to_numbers
from nearwise.types import Array, Data, Matrix

_WIDE = 100  # so many columns do not agree by chance
_RARE = 1e-4  # far below 1, because related columns agree more often than independent ones would


class Duplicates(NamedTuple):
    repeats: int  # rows that repeat an earlier one
    groups: Array | None  # one number for each set of copies; None if there are none, or only by chance


def equal_rows(X: Matrix) -> Array:
    """A number for each row, the same for equal rows."""
    if sparse.issparse(X):
        X = sparse.csr_array(X).sorted_indices()
        rows = (X.indices[cut].tobytes() + X.data[cut].tobytes() for cut in map(slice, X.indptr[:-1], X.indptr[1:]))
    else:
        rows = (row.tobytes() for row in np.asarray(X))
    return np.unique([blake2b(row, digest_size=12).digest() for row in rows], return_inverse=True)[1]


def find_duplicates(X: Data) -> Duplicates:
    """Rows of a few small numbers or categories repeat by chance, as they would in new data. Others are copies."""
    numbers = to_numbers(X, learn_categories(X)) if hasattr(X, "iloc") else X
    groups = equal_rows(numbers)
    repeats = int(len(groups) - groups.max() - 1)
    return Duplicates(repeats, groups if repeats and not _by_chance(X, len(groups), repeats) else None)


def _by_chance(X: Data, count: int, repeats: int) -> bool:
    if X.ndim > 2 or X.shape[1] >= _WIDE:
        return False
    import pandas as pd

    sample = (X.iloc if hasattr(X, "iloc") else X)[:: count // 2000 + 1]
    pairs = count**2 / 2  # becomes the count of equal pairs that independent columns would give
    for _, column in pd.DataFrame(sample.toarray() if sparse.issparse(X) else sample).items():
        column = column.astype(np.float64) if column.dtype.kind == "f" else column
        shares = column.value_counts(normalize=True, dropna=False)
        if column.dtype.kind == "f" and np.count_nonzero(shares.index % 1 > 0) > 20:
            return False  # a measurement
        pairs *= (shares**2).sum()
    return pairs > _RARE * repeats


def joined_groups(a: Array | None, b: Array | None) -> Array | None:
    """Groups that keep together whatever either grouping does."""
    given = [np.unique(groups, return_inverse=True)[1] for groups in (a, b) if groups is not None]
    if len(given) < 2:
        return given[0] if given else None
    first, second = given[0], given[1] + given[0].max() + 1
    links = sparse.coo_array((np.ones(len(first)), (first, second)), (second.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][first]
