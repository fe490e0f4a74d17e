"""Labelled rows with their groups: made once for a data set, and the only source of splits, outer and inner."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nearwise.arrays import first_of_each_class, first_places, generator, renumbered
from nearwise.data.copies import find_copies
from nearwise.data.dataset import Dataset
from nearwise.data.groups import groups_from_ids, joined_groups
from nearwise.data.labels import encode_groups, encode_labels, respelled
from nearwise.data.rows import Rows, as_dataset, stacked
from nearwise.data.schema import Schema
from nearwise.data.splits import draw_per_class, stratified_folds
from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix, Seed, Split


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Our estimators take one in place of `y`, so that their inner splits know what the outer ones do."""

    rows: Rows
    classes: Array
    codes: Array  # each row's place in `classes`
    groups: Array | None = None  # the user's, those of repeating ids, and copies, all joined
    copies: Array | None = None
    grouped: bool = False  # there are groups that are more than copies
    group_ids: tuple[pd.Series, ...] = ()  # the id columns that mark groups
    notes: tuple[str, ...] = ()
    extras: Array | None = None  # a mask of the rows that only ever train, such as a class's name

    @classmethod
    def of(cls, X: Data | Dataset, y: Data | None = None, groups: Data | None = None) -> "TrainingData":
        """From raw rows in any form, or from a data set that was read."""
        dataset = as_dataset(X)
        if y is None and dataset is X:
            y = _labels_of(dataset)
        rows = Rows.of(dataset.schema, dataset.X).named_by(dataset.ids)
        if rows.schema.label is None and isinstance(name := getattr(y, "name", None), str):
            rows = replace(rows, schema=replace(rows.schema, label=name))  # so that a later file's labels are found
        classes, codes = encode_labels(y, len(rows))
        if dataset.y is None:
            classes, codes = respelled(classes, codes)
        given = joined_groups(encode_groups(groups, len(rows)), encode_groups(dataset.groups, len(rows)))
        by_id = groups_from_ids(dataset.id_columns, codes, given)
        given = by_id.groups
        data = cls(rows, classes, codes, given, None, given is not None, tuple(by_id.columns), tuple(by_id.notes))
        return data.with_copies()

    def with_copies(self) -> "TrainingData":
        repeats, copies = find_copies(self.rows)
        if not repeats:
            return self
        fate = "they look like chance, and are split freely" if copies is None else "copies stay on one side of a split"
        note = f"Rows that repeat another: {repeats:,}; {fate}."
        return replace(self, groups=joined_groups(self.groups, copies), copies=copies, notes=(*self.notes, note))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def labels(self) -> Array:
        return self.classes[self.codes]

    def subset(self, rows: Array, features: bool = True) -> "TrainingData":
        """Some rows, with only the classes that they have. Without `features`, it serves only to split them."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        groups, copies = (_among(each, rows) for each in (self.groups, self.copies))
        taken = self.rows.take(rows) if features else Rows.of(Schema(0), np.empty((len(rows), 0)))
        return TrainingData(
            taken,
            self.classes[present],
            codes,
            groups,
            copies,
            self.grouped,
            extras=None if self.extras is None else self.extras[rows],
        )

    def with_extras(self, rows: Rows, codes: Array) -> "TrainingData":
        extras = np.r_[np.zeros(len(self), bool) if self.extras is None else self.extras, np.ones(len(rows), bool)]
        groups = None if self.groups is None else np.r_[self.groups, self.groups.max() + 1 + np.arange(len(rows))]
        return TrainingData(stacked([self.rows, rows]), self.classes, np.r_[self.codes, codes], groups, extras=extras)

    def distinct(self) -> Array:
        """The rows that are no copy of an earlier row with the same label."""
        if self.copies is None:
            return np.arange(len(self))
        return first_places(self.copies.astype(np.int64) * len(self.classes) + self.codes)

    def folds(self, count: int, seed: Seed = None) -> list[Split]:
        """Stratified folds. There are fewer than `count` if the rows or groups run out."""
        if self.extras is None or not self.extras.any():
            return stratified_folds(self.codes, self.groups, count, generator(seed))
        real, extras = np.flatnonzero(~self.extras), np.flatnonzero(self.extras)
        folds = stratified_folds(self.codes[real], _among(self.groups, real), count, generator(seed))
        return [(np.r_[real[train], extras], real[test]) for train, test in folds]

    def fair_folds(self, count: int, seed: Seed = None) -> list[Split]:
        """Folds that test only the classes that they train on, and that train on two or more."""
        known = ((train, test[np.isin(self.codes[test], self.codes[train])]) for train, test in self.folds(count, seed))
        return [(train, test) for train, test in known if len(test) and np.ptp(self.codes[train])]

    def whole_folds(self, count: int, seed: Seed = None) -> list[Split]:
        """Folds that train on every class: a class that would be tested whole stays in training, with its groups."""
        splits = []
        for train, test in self.folds(count, seed):
            stay = ~np.isin(self.codes[test], self.codes[train])
            if self.groups is not None:
                stay = np.isin(self.groups[test], self.groups[test[stay]])
            splits.append((np.union1d(train, test[stay]), test[~stay]))
        return [(train, test) for train, test in splits if len(test)]

    def draw(self, count: int, seed: Seed = None) -> Split:
        """`count` random rows of each class to train on."""
        return draw_per_class(self.codes, self.groups, count, generator(seed))

    def sample(self, count: int, seed: Seed = None) -> Array:
        """About `count` random rows, in order, with some of every class."""
        if len(self) <= count:
            return np.arange(len(self))
        return np.flatnonzero(~self.hold_out(len(self) - count, seed))

    def hold_out(self, count: int, seed: Seed = None) -> Array:
        """A mask of about `count` random rows, in whole groups, that leaves each class a row."""
        rng = generator(seed)
        first, spare = first_of_each_class(self.codes, rng.permutation(len(self)))
        if self.extras is not None:
            first, spare = np.r_[first, np.flatnonzero(self.extras)], spare[~self.extras[spare]]
        if self.groups is None:
            return np.isin(np.arange(len(self)), spare[::-1][:count])
        free = rng.permutation(np.setdiff1d(self.groups, self.groups[first]))
        sizes = np.bincount(self.groups)[free]
        return np.isin(self.groups, free[np.cumsum(sizes) - sizes < count])


def training_data(X: Matrix, y: Data | TrainingData, groups: Data | None = None, copies: bool = False) -> TrainingData:
    """What an estimator's `fit` was given. One that tunes itself asks for `copies` to be found."""
    if isinstance(y, TrainingData):
        return y
    classes, codes = encode_labels(y, X.shape[0])
    given = encode_groups(groups, len(codes))
    data = TrainingData(Rows.of(Schema(X.shape[1]), X), classes, codes, given, grouped=given is not None)
    return data.with_copies() if copies else data


def _among(groups: Array | None, rows: Array) -> Array | None:
    """The groups of some rows; None if each of those is alone."""
    if groups is None:
        return None
    numbers = renumbered(groups[rows])
    return numbers if numbers.max() + 1 < len(rows) else None


def _labels_of(dataset: Dataset) -> Array:
    if dataset.y is not None:
        return dataset.y
    advice = "Name them with --label"
    if dataset.schema.images:
        advice = "Put each class's images in a subfolder, or begin each file's name with the class"
    raise InputError(f"{dataset.name} has no labels. {advice}.")
