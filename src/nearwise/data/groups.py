"""Rows that belong together, and so must stay on one side of every split."""

from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearwise.arrays import renumbered
from nearwise.data import cells
from nearwise.errors import InputError
from nearwise.types import Array, Data
from nearwise.words import counted


class IdGroups(NamedTuple):
    groups: Array | None
    columns: list[str]  # the names of the ids that mark them
    notes: list[str]


def encode_groups(groups: Data | None, n_rows: int) -> Array | None:
    """A number for each row's group, or None without groups."""
    if groups is None:
        return None
    values = np.ravel(groups)
    if len(values) != n_rows:
        raise InputError(f"There are {n_rows} rows, but {len(values)} groups.")
    if values.dtype.kind in "fO" and not all(isinstance(each, str | Real) and each == each for each in values.tolist()):
        raise InputError("Some rows have no group. Give each of those a group of its own.")
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]


def group_names(n_rows: int, *groupings: Data | None) -> Array | None:
    """Each row's group as text, which stays the same from one file to the next. Two groupings become one."""
    given = [np.ravel(groups) for groups in groupings if groups is not None]
    numbers = joined_groups(*(encode_groups(groups, n_rows) for groups in given))
    if numbers is None:
        return None
    firsts = np.unique(numbers, return_index=True)[1]
    return np.array([cells.text(name) for name in given[0][firsts].tolist()], object)[numbers]


def only_places(names: Array, wanted: Array) -> Array:
    """Where each wanted name stands; −1 if it is empty, or stands nowhere, or stands more than once."""
    single = np.flatnonzero(~pd.Index(names).duplicated(keep=False) & (names != ""))
    return np.r_[single, -1][pd.Index(names[single]).get_indexer(wanted)]


def named_groups(names: Array | None) -> Array | None:
    """A number for each row's group, in the order of their names. A row without a name is a group of its own."""
    if names is None:
        return None
    places, distinct = pd.factorize(names)
    values = pd.DataFrame({"number": pd.to_numeric(distinct, errors="coerce"), "text": distinct})
    ranks = np.argsort(values.sort_values(["number", "text"]).index)
    return renumbered(np.where(names == "", -1 - np.arange(len(names)), ranks[places]))


def _numbered(names: Array) -> Array:
    """A row without an id is a group of its own."""
    numbers = pd.factorize(names)[0]
    return renumbered(np.where(pd.Index(names).isin(["", "?", "NA"]), -1 - np.arange(len(names)), numbers))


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


def groups_from_ids(id_columns: Mapping[str, Array], codes: Array, groups: Array | None = None) -> IdGroups:
    """An id that repeats marks groups, unless classes could then not be tested: it names what is to be recognised."""
    used, notes = [], []
    numbered = [(_numbered(ids), name) for name, ids in id_columns.items()]
    for numbers, name in sorted(numbered, key=lambda pair: -pair[0].max()):  # the finest first
        if numbers.max() + 1 == len(numbers):
            continue
        joined = joined_groups(groups, numbers)
        assert joined is not None
        if leaves_classes_to_test(joined, codes):
            groups = joined
            used.append(name)
            count = counted(numbers.max() + 1, "group")
            notes.append(f"{name!r} repeats, so it marks {count}, and each stays on one side of a split.")
        else:
            notes.append(f"{name!r} repeats, but marks no groups: most classes could then not be tested.")
    return IdGroups(groups, used, notes)


def groups_per_class(groups: Array, codes: Array) -> Array:
    pairs = np.unique(groups.astype(np.int64) * (codes.max() + 1) + codes)
    return np.bincount(pairs % (codes.max() + 1), minlength=codes.max() + 1)


def leaves_classes_to_test(groups: Array, codes: Array) -> bool:
    n_groups = groups_per_class(groups, codes)
    return bool(np.mean(n_groups[np.bincount(codes) > 1] > 1) > 0.5) if (n_groups > 1).any() else False
