"""Rows that belong together, and so must stay on one side of every split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearwise.arrays import renumbered
from nearwise.types import Array
from nearwise.words import counted


class IdGroups(NamedTuple):
    groups: Array | None
    columns: list[pd.Series]  # the ids that mark them
    notes: list[str]


def joined_groups(*groupings: Array | None) -> Array | None:
    """Groups that keep together whatever any of the groupings does."""
    given = [renumbered(groups) for groups in groupings if groups is not None]
    joined = given.pop() if given else None
    for other in given:
        assert joined is not None
        second = joined + other.max() + 1
        links = sparse.coo_array((np.ones(len(other)), (other, second)), (second.max() + 1,) * 2)
        joined = connected_components(links, directed=False)[1][other]
    return joined


def groups_from_ids(id_columns: Sequence[pd.Series], codes: Array, groups: Array | None = None) -> IdGroups:
    """An id that repeats marks groups, unless classes could then not be tested: it names what is to be recognised."""
    used, notes = [], []
    numbered = [(_numbered(ids), ids) for ids in id_columns]
    for numbers, ids in sorted(numbered, key=lambda pair: -pair[0].max()):  # the finest first
        if numbers.max() + 1 == len(numbers):
            continue
        joined = joined_groups(groups, numbers)
        assert joined is not None
        if _leaves_classes_to_test(joined, codes):
            groups = joined
            used.append(ids)
            count = counted(numbers.max() + 1, "group")
            notes.append(f"{ids.name!r} repeats, so it marks {count}, and each stays on one side of a split.")
        else:
            notes.append(f"{ids.name!r} repeats, but marks no groups: most classes could then not be tested.")
    return IdGroups(groups, used, notes)


def _numbered(ids: pd.Series) -> Array:
    """A row without an id is a group of its own."""
    numbers = pd.factorize(ids)[0]
    return renumbered(np.where(ids.isin(["", "?", "NA"]), -1 - np.arange(len(ids)), numbers))


def _leaves_classes_to_test(groups: Array, codes: Array) -> bool:
    n_groups = np.bincount(np.unique(np.column_stack([codes, groups]), axis=0)[:, 0])
    return bool(np.mean(n_groups[np.bincount(codes) > 1] > 1) > 0.5) if (n_groups > 1).any() else False
