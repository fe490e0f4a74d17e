"""Find rows that are exact duplicates, and tell copies from chance."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearwise.features.columns import learn_categories, to_numbers
from nearwise.types import Array, Data

_WIDE = 100  # so many columns do not agree by chance


class Duplicates(NamedTuple):
    repeats: int  # rows that repeat an earlier one
    groups: Array | None  # one number for each set of copies; None if there are none, or only by chance


def find_duplicates(X: Data) -> Duplicates:
    """Rows of a few whole numbers or categories repeat by chance, as they would in new data. Others are copies."""
    X = to_numbers(X, learn_categories(X)) if hasattr(X, "iloc") else X
    if sparse.issparse(X):
        X = sparse.csr_array(X).sorted_indices()
        cuts = map(slice, X.indptr[:-1], X.indptr[1:])
        rows = (X.indices[cut].tobytes() + X.data[cut].tobytes() for cut in cuts)
        values = X.data
    else:
        X = X.reshape(len(X), -1)
        rows, values = (row.tobytes() for row in X), X[:: len(X) // 1000 + 1]
    distinct, groups = np.unique([blake2b(row, digest_size=12).digest() for row in rows], return_inverse=True)
    count = X.shape[0] - len(distinct)
    if not count:
        return Duplicates(0, None)
    values = values[np.isfinite(values)].astype(np.float64)
    continuous = len(np.unique(values[values % 1 != 0])) > 20
    return Duplicates(count, groups if continuous or X.shape[1] >= _WIDE else None)


def joined_groups(a: Data, b: Data) -> Array | None:
    """Groups that keep together whatever either grouping does."""
    given = [np.unique(groups, return_inverse=True)[1] for groups in (a, b) if groups is not None]
    if len(given) < 2:
        return given[0] if given else None
    first, second = given[0], given[1] + given[0].max() + 1
    links = sparse.coo_array((np.ones(len(first)), (first, second)), (second.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][first]
