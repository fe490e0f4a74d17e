"""Changes to the rows that a model has kept. Each gives new `TrainingData`, from which a model is trained as ever."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from nearwise.data import roles
from nearwise.data.copies import Copies, find_copies
from nearwise.data.groups import only_places
from nearwise.data.labels import joined_labels
from nearwise.data.rows import Rows, stacked
from nearwise.data.training import TrainingData
from nearwise.data.values import UNSEEN, label_codes
from nearwise.errors import InputError
from nearwise.types import Array, Data
from nearwise.words import listing

Distances: TypeAlias = Callable[[Rows, Rows], Array]  # between each row and the one at its place among the others
TOO_FEW_CLASSES = "A model needs at least two classes, and fewer would be left."
_NONE = -1
# Ids are taken to be used anew if at least this many name other features than before, and those rows lie
# this far from their namesakes, as a share of the distance between unrelated rows.
_LEAST_NAMESAKES, _UNRELATED = 3, 0.7


class Edit(NamedTuple):
    data: TrainingData
    added: int = 0
    corrected: int = 0
    unchanged: int = 0  # rows that the model had already, with the same label
    removed: int = 0
    notes: tuple[str, ...] = ()


def with_rows(data: TrainingData, rows: Rows, y: Data, distances: Distances) -> Edit:
    """A new row corrects the old one that has its id, or else its old copies. Any other row is added."""
    classes, places, new_codes = joined_labels(data.classes, y, len(rows))
    old_codes, n_old = places[data.codes], len(data)
    both = stacked([data.rows, rows])
    copies = find_copies(both)
    ids = _shared_ids(data.rows, rows)
    ids_name_rows, notes = (False, ()) if ids is None else _ids_name_rows(ids, data.rows, rows, copies.equal, distances)
    partners = np.full(len(rows), _NONE) if ids is None else _partners(ids, copies.equal, ids_name_rows)
    paired = np.flatnonzero(partners != _NONE)

    codes = old_codes.copy()
    codes[partners[paired]] = new_codes[paired]
    added = partners == _NONE
    if _has_true_copies(data.rows, copies):
        has_own_id = added & (ids.new != "") if ids and ids_name_rows else np.zeros(len(rows), bool)
        codes, added = _matched_by_copy(copies, codes, new_codes, added, has_own_id)

    edited = paired[copies.equal[partners[paired]] != copies.equal[n_old + paired]]
    order = np.r_[:n_old, n_old + np.flatnonzero(added)]
    order[partners[edited]] = n_old + edited
    if both.groups is not None:  # a corrected row stays in its group, unless it names another
        moved = edited[both.groups[n_old + edited] == ""]
        both.groups[n_old + moved] = both.groups[partners[moved]]
    numbers = np.r_[data.numbers, data.numbers.max() + 1 + np.flatnonzero(added)]
    whole = len(order) == len(both)
    result = TrainingData.given(both if whole else both.take(order), classes, np.r_[codes, new_codes[added]], numbers)
    corrected = np.count_nonzero((codes != old_codes) | (order[:n_old] >= n_old))
    unchanged = max(len(rows) - added.sum() - corrected, 0)
    result = _without_empty_classes(result).with_groups(copies if whole else None)
    return Edit(result, int(added.sum()), int(corrected), int(unchanged), notes=notes)


class _Ids(NamedTuple):
    name: str
    old: Array
    new: Array

    @property
    def unique(self) -> bool:
        return all(pd.Index(ids[ids != ""]).is_unique for ids in (self.old, self.new))


def _shared_ids(old: Rows, new: Rows) -> _Ids | None:
    """Of the id columns that both have, the first that never repeats; or else the first."""
    shared = [_Ids(name, ids, new.id_columns[name]) for name, ids in old.id_columns.items() if name in new.id_columns]
    return next((ids for ids in shared if ids.unique), shared[0] if shared else None)


def _ids_name_rows(ids: _Ids, old: Rows, new: Rows, equal: Array, distances: Distances) -> tuple[bool, tuple[str, ...]]:
    """Whether an id stands for one row, whatever its features. A file name, a person and a line number do not."""
    if not ids.unique or old.schema.images or roles.names_people(ids.name):
        return False, ()
    namesakes = only_places(ids.old, ids.new)
    shared = np.flatnonzero(namesakes != _NONE)
    changed = shared[equal[namesakes[shared]] != equal[len(old) + shared]]
    if len(changed) < _LEAST_NAMESAKES or 2 * len(changed) <= len(shared):
        return True, ()
    strangers = np.random.default_rng(0).integers(len(old), size=len(changed))
    apart, usual = (np.median(distances(old.take(some), new.take(changed))) for some in (namesakes[changed], strangers))
    if apart < _UNRELATED * usual:
        return True, ()
    note = f"Ids such as {ids.new[changed[0]]!r} named quite different rows before, so their rows were added as new."
    return False, (note,)


def _partners(ids: _Ids, equal: Array, ids_name_rows: bool) -> Array:
    """For each new row, the old one that has its id. Unless ids name rows, it must have its features too."""
    if ids_name_rows:
        return only_places(ids.old, ids.new)
    both = np.r_[ids.old, ids.new]
    keys = np.where(both == "", "", both + "\t" + equal.astype(str).astype(object))
    return only_places(keys[: len(ids.old)], keys[len(ids.old) :])


def _has_true_copies(old: Rows, copies: Copies) -> bool:
    """Where the old rows repeat by chance, a new row that equals one may do so too."""
    if copies.groups is None or not np.isin(copies.groups[len(old) :], copies.groups[: len(old)]).any():
        return False
    if len(np.unique(copies.equal[: len(old)])) == len(old):
        return True
    return find_copies(old).groups is not None


def _matched_by_copy(
    copies: Copies, old_codes: Array, new_codes: Array, unmatched: Array, has_own_id: Array
) -> tuple[Array, Array]:
    """The old rows' codes once their new copies have corrected them, and which new rows are still to be added."""
    assert copies.groups is not None
    old = pd.DataFrame({"set": copies.groups[: len(old_codes)], "code": old_codes})
    new = pd.DataFrame({"set": copies.groups[len(old_codes) :], "code": new_codes})
    # A row with an id of its own is another record, unless it contradicts the only one that it is a copy of.
    contradicts = (_count_among(old, new, ["set"]) == 1) & (_count_among(old, new, ["set", "code"]) == 0)
    new = new[unmatched & (contradicts | ~has_own_id)]
    # New copies that disagree among themselves correct nothing.
    agreed = new.drop_duplicates().drop_duplicates("set", keep=False).set_index("set")["code"]
    old["code"] = old["set"].map(agreed).fillna(old["code"]).astype(int)
    # As many copies as the model has already are those very rows. Only further ones add weight.
    known = new.groupby(["set", "code"]).cumcount() < _count_among(old, new, ["set", "code"])
    added = unmatched.copy()
    added[new.index[known]] = False
    return old["code"].to_numpy(), added


def _count_among(old: pd.DataFrame, new: pd.DataFrame, columns: list[str]) -> Array:
    """For each new line, how many old ones agree with it in these columns."""
    return new.join(old.groupby(columns).size().rename("count"), on=columns)["count"].fillna(0).to_numpy()


def relabelled(data: TrainingData, places: Array, y: Data) -> Edit:
    """The rows at these places get these labels."""
    classes, old_places, new_codes = joined_labels(data.classes, y, len(places))
    codes = old_places[data.codes]
    corrected = len(np.unique(places[codes[places] != new_codes]))
    codes[places] = new_codes
    result = _without_empty_classes(replace(data, classes=classes, codes=codes)).with_groups()
    return Edit(result, corrected=corrected, unchanged=len(np.unique(places)) - corrected)


def renamed_classes(classes: Array, names: Mapping[object, object]) -> tuple[Array, Array]:
    """The classes under their new names, and each old one's place among those. Two with one name become one."""
    if not isinstance(names, Mapping) or not names:
        raise InputError('Give the classes to rename as {"old": "new"}.')
    if any(not str(name).strip() for name in names.values()):
        raise InputError("A class cannot get an empty name.")
    renamed = _known_codes(classes, list(names))
    staying = np.delete(np.arange(len(classes)), renamed)
    targets = list(names.values())
    if len({isinstance(name, str) for name in targets}) > 1:
        targets = list(map(str, targets))
    new_classes, staying_places, target_places = joined_labels(classes[staying], targets, len(targets))
    places = np.empty(len(classes), int)
    places[staying], places[renamed] = staying_places, target_places
    return new_classes, places


def renamed(data: TrainingData, names: Mapping[object, object]) -> Edit:
    classes, places = renamed_classes(data.classes, names)
    return Edit(_without_empty_classes(replace(data, classes=classes, codes=places[data.codes])).with_groups())


def without_classes(data: TrainingData, classes: Data) -> Edit:
    kept = np.flatnonzero(~np.isin(data.codes, _known_codes(data.classes, classes)))
    if not len(kept):
        raise InputError(TOO_FEW_CLASSES)
    return Edit(data.subset(kept).with_groups(), removed=len(data) - len(kept))


def _known_codes(classes: Array, names: Data) -> Array:
    names = np.ravel(np.asarray(names, object))
    codes = label_codes(classes, names)
    if (codes == UNSEEN).any():
        raise InputError(f"The model has no class {listing(names[codes == UNSEEN])}. It has {listing(classes)}.")
    return codes


def _without_empty_classes(data: TrainingData) -> TrainingData:
    present, codes = np.unique(data.codes, return_inverse=True)
    return replace(data, classes=data.classes[present], codes=codes)
