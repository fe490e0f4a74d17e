"""Changes to the rows that a model has kept. Each gives new `TrainingData`, from which a model is trained as ever."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from nearwise.arrays import rows_by_class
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

# Views x rows: how far each row lies from the one at its place among the others
Distances: TypeAlias = Callable[[Rows, Rows], Array]
TOO_FEW_CLASSES = "A model needs at least two classes, and fewer would be left."
_NONE = -1
_MOSTLY = 0.9  # of the rows, which an id that names rows must be unique for
# Ids are taken to be used anew if at least this many name other features than before, and those rows lie this far from
# their namesakes, as a share of the distance between classmates. Line numbers often start again, so they need less.
_LEAST_NAMESAKES, _UNRELATED, _UNRELATED_LINES = 3, 0.7, 0.3
_LEAST_RESENT, _RESENT_LABELS = 10, 0.8  # rows that repeat old ones in order, with mostly their labels, are those rows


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
    ids_name_rows, notes = (False, ()) if ids is None else _ids_name_rows(ids, data, rows, copies.equal, distances)
    partners = (
        _resent(copies.equal, old_codes, new_codes) if ids is None else _partners(ids, copies.equal, ids_name_rows)
    )
    paired = np.flatnonzero(partners != _NONE)

    codes = old_codes.copy()
    codes[partners[paired]] = new_codes[paired]
    added = partners == _NONE
    if true_copies := _has_true_copies(data.rows, copies):
        has_own_id = added & (ids.new != "") if ids and ids_name_rows else np.zeros(len(rows), bool)
        codes, added = _matched_by_copy(copies, codes, new_codes, added, has_own_id)

    edited = paired[copies.equal[partners[paired]] != copies.equal[n_old + paired]]
    order = np.r_[:n_old, n_old + np.flatnonzero(added)]
    order[partners[edited]] = n_old + edited
    regrouped = _share_groups(both, n_old, partners, copies.equal if true_copies else None)
    numbers = np.r_[data.numbers, data.numbers.max() + 1 + np.arange(added.sum())]
    whole = len(order) == len(both)
    result = TrainingData.given(both if whole else both.take(order), classes, np.r_[codes, new_codes[added]], numbers)
    corrected = np.count_nonzero((codes != old_codes) | (order[:n_old] >= n_old) | regrouped)
    unchanged = max(len(rows) - added.sum() - corrected, 0)
    result = _without_empty_classes(result).with_groups(copies if whole else None)
    return Edit(result, int(added.sum()), int(corrected), int(unchanged), notes=notes)


class _Ids(NamedTuple):
    name: str
    old: Array
    new: Array

    @property
    def distinct_share(self) -> float:
        named = self.old[self.old != ""]
        return len(set(named)) / max(len(named), 1)

    @property
    def are_line_numbers(self) -> bool:
        """Whether the new ones count up from 0 or 1."""
        return self.new[0] in ("0", "1") and self.new.tolist() == [
            str(int(self.new[0]) + n) for n in range(len(self.new))
        ]


def _shared_ids(old: Rows, new: Rows) -> _Ids | None:
    """Of the id columns that both have, the one that repeats least."""
    shared = [_Ids(name, ids, new.id_columns[name]) for name, ids in old.id_columns.items() if name in new.id_columns]
    return max(shared, key=lambda ids: ids.distinct_share, default=None)


def _ids_name_rows(
    ids: _Ids, old: TrainingData, new: Rows, equal: Array, distances: Distances
) -> tuple[bool, tuple[str, ...]]:
    """Whether an id stands for one row, whatever its features. A file name, a person and a line number do not."""
    if ids.distinct_share < _MOSTLY or new.schema.images or ids.name == "file" or roles.names_people(ids.name):
        return False, ()
    namesakes = _one_to_one(ids.old, ids.new)
    shared = np.flatnonzero(namesakes != _NONE)
    changed = shared[equal[namesakes[shared]] != equal[len(old) + shared]]
    least, unrelated = (1, _UNRELATED_LINES) if ids.are_line_numbers else (_LEAST_NAMESAKES, _UNRELATED)
    if len(changed) < least or 2 * len(changed) <= len(shared):
        return True, ()
    rng, by_class = np.random.default_rng(0), rows_by_class(old.codes)
    some = rng.choice(changed, 100)
    classmates = np.array([rng.choice(by_class[code]) for code in old.codes[namesakes[some]]])
    apart, usual = (
        np.median(distances(old.rows.take(each), new.take(some)), axis=1) for each in (namesakes[some], classmates)
    )
    if (apart <= unrelated * usual).all():
        return True, ()
    note = f"Ids such as {ids.new[changed[0]]!r} named quite different rows before, so their rows were added as new."
    return False, (note,)


def _partners(ids: _Ids, equal: Array, ids_name_rows: bool) -> Array:
    """For each new row, the old one that has its id. Unless ids name rows, it must have its features too."""
    both = np.r_[ids.old, ids.new]
    keys = np.where(both == "", "", both + "\t" + equal.astype(str).astype(object))
    partners = only_places(keys[: len(ids.old)], keys[len(ids.old) :])
    return np.where(partners == _NONE, _one_to_one(ids.old, ids.new), partners) if ids_name_rows else partners


def _one_to_one(old_ids: Array, new_ids: Array) -> Array:
    return np.where(pd.Index(new_ids).duplicated(keep=False), _NONE, only_places(old_ids, new_ids))


def _resent(equal: Array, old_codes: Array, new_codes: Array) -> Array:
    """For each new row, the old one that it is, if the file repeats the first or the last old rows in order."""
    n_old, partners = len(old_codes), np.full(len(new_codes), _NONE)
    count = min(n_old, len(new_codes))
    for places in (np.arange(count), np.arange(n_old - count, n_old)):
        in_order = count >= _LEAST_RESENT and np.ptp(equal[places]) and (equal[places] == equal[n_old:][:count]).all()
        if in_order and np.mean(old_codes[places] == new_codes[:count]) >= _RESENT_LABELS:
            partners[:count] = places
    return partners


def _share_groups(both: Rows, n_old: int, partners: Array, equal: Array | None) -> Array:
    """A row that comes again keeps its group unless it names another. Changes `both`, and says which old rows moved."""
    if (groups := both.groups) is None:
        return np.zeros(n_old, bool)
    before, paired = groups[:n_old].copy(), np.flatnonzero(partners != _NONE)
    if equal is not None:
        of_copies = (
            pd.Series(groups[n_old:], equal[n_old:]).groupby(level=0).max().reindex(equal[:n_old], fill_value="")
        )
        groups[:n_old] = np.where(before == "", of_copies, before)
    named = np.where(groups[n_old + paired] == "", groups[partners[paired]], groups[n_old + paired])
    groups[partners[paired]] = groups[n_old + paired] = named
    return groups[:n_old] != before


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
    for name in names.values():
        if not isinstance(name, str | Integral | np.bool_) or not str(name).strip():
            raise InputError(f"A class's name is text or a whole number, not {name!r}.")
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
