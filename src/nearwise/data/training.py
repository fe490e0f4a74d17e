"""Labelled rows with their groups: made once for a data set, and the only source of splits, outer and inner."""

from dataclasses import dataclass, replace

import numpy as np

from nearwise.arrays import first_of_each_class, first_places, generator, renumbered
from nearwise.data.copies import Copies, find_copies
from nearwise.data.dataset import Dataset
from nearwise.data.giveaways import giveaway_notes
from nearwise.data.groups import encode_groups, groups_from_ids, groups_per_class, joined_groups, named_groups
from nearwise.data.label_column import several_labels_note, unlabelled_note
from nearwise.data.labels import encode_labels, missing_labels, respelled
from nearwise.data.origins import Origin
from nearwise.data.rows import Rows, as_dataset
from nearwise.data.splits import draw_per_class, stratified_folds
from nearwise.data.time import time_blocks
from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix, Seed, Split
from nearwise.words import sentence


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Our estimators take one in place of `y`, so that their inner splits know what the outer ones do."""

    rows: Rows
    classes: Array
    codes: Array  # each row's place in `classes`
    numbers: Array  # by which a model knows each row
    origins: Array
    counts: Array  # how many copies each row stands for
    groups: Array | None = None  # the user's, those of repeating ids, and copies, all joined
    copies: Array | None = None
    grouped: bool = False  # there are groups that are more than copies
    group_ids: tuple[str, ...] = ()  # the id columns that mark groups
    notes: tuple[str, ...] = ()
    runs: Array | None = None  # where the groups are blocks of time: the finer sets of rows that depend on each other

    @classmethod
    def of(
        cls, X: Data | Dataset, y: Data | None = None, groups: Data | None = None, partly_labelled: bool = False
    ) -> "TrainingData":
        """From raw rows in any form, or a data set that was read. If `partly_labelled`, rows with no label go."""
        dataset = as_dataset(X, y=y)
        if y is None and dataset is X:
            y = labels_of(dataset)
        rows = Rows.of_dataset(dataset, groups)
        if rows.schema.label is None and isinstance(name := getattr(y, "name", None), str):
            rows = replace(rows, schema=replace(rows.schema, label=name))  # so that a later file's labels are found
        numbers, notes = np.arange(len(rows)), list(dataset.notes)
        if partly_labelled and (missing := missing_labels(y, len(rows))).any():
            notes.append(unlabelled_note(numbers[missing].tolist()))
            rows, y, numbers = rows.take(numbers[~missing]), np.asarray(y, object)[~missing].tolist(), numbers[~missing]
        classes, codes = encode_labels(y, len(rows))
        if dataset.y is None:
            classes, codes = respelled(classes, codes)
            notes += several_labels_note(classes.tolist())
        data = cls.given(rows, classes, codes, numbers).with_groups()
        return replace(data, notes=(*data.notes, *map(sentence, notes), *giveaway_notes(rows, classes, codes)))

    @classmethod
    def given(cls, rows: Rows, classes: Array, codes: Array, numbers: Array | None = None) -> "TrainingData":
        """The user's own rows, with no groups yet."""
        numbers = np.arange(len(codes)) if numbers is None else numbers
        return cls(rows, classes, codes, numbers, np.zeros(len(codes), np.int8), np.ones(len(codes), int))

    def with_groups(self, copies: Copies | None = None) -> "TrainingData":
        """Join the user's groups, the ids that repeat, and the copies, which may have been found already."""
        by_id = groups_from_ids(self.rows.id_columns, self.codes, named_groups(self.rows.groups))
        grouped = by_id.groups is not None
        data = replace(self, groups=by_id.groups, grouped=grouped, group_ids=tuple(by_id.columns))
        return replace(data, copies=None, runs=None, notes=tuple(by_id.notes)).with_copies(copies)

    def with_copies(self, found: Copies | None = None) -> "TrainingData":
        repeats, copies, _ = found or find_copies(self.rows)
        if not repeats:
            return self
        fate = "they look like chance, and are split freely" if copies is None else "copies stay on one side of a split"
        note = f"Rows that repeat another: {repeats:,}; {fate}."
        return replace(self, groups=joined_groups(self.groups, copies), copies=copies, notes=(*self.notes, note))

    def with_near_copies(self, near: Array) -> "TrainingData":
        """`near` has one number for each set of near copies."""
        groups = joined_groups(self.groups, near)
        assert groups is not None
        if not (count := len(np.unique(self.units)) - groups.max() - 1):
            return self
        note = f"Rows that nearly repeat another: {count:,}; near copies stay on one side of a split."
        return replace(self, groups=groups, notes=(*self.notes, note))

    def with_time_blocks(self) -> "TrainingData":
        if (found := time_blocks(self.rows, self.codes, self.units)) is None:
            return self
        note = f"Labels run in time, as {found.column!r} shows, so whole blocks of time are held out."
        runs = joined_groups(self.groups, found.runs)
        return replace(self, groups=found.blocks, runs=runs, grouped=True, notes=(*self.notes, note))

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def labels(self) -> Array:
        return self.classes[self.codes]

    @property
    def units(self) -> Array:
        """A number for each row, which only the rows of one group share."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @property
    def clusters(self) -> Array:
        """A number for each set of rows that tend to be right or wrong together."""
        return self.units if self.runs is None else self.runs

    @property
    def untestable(self) -> Array:
        """The user's rows whose class has no other row, or no other group, to learn from."""
        return self.own[groups_per_class(self.units, self.codes)[self.codes[self.own]] == 1]

    @property
    def own(self) -> Array:
        """The places of the user's own labelled rows."""
        return np.flatnonzero(self.origins == Origin.GIVEN)

    @property
    def copy_weights(self) -> Array:
        """A row weighs as many as it stands for, and the usual row 1, so that a doubled file changes nothing."""
        return self.counts / (np.median(self.counts) if self.counts.max() > 1 else 1)

    def subset(self, rows: Array, features: bool = True) -> "TrainingData":
        """Some rows, with only the classes that they have. Without `features`, it serves only to split them."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        return TrainingData(
            self.rows.take(rows) if features else Rows.of_matrix(np.empty((len(rows), 0))),
            self.classes[present],
            codes,
            self.numbers[rows],
            self.origins[rows],
            self.counts[rows],
            _among(self.groups, rows),
            _among(self.copies, rows),
            self.grouped,
            runs=None if self.runs is None else self.runs[rows],
        )

    def extended(
        self, rows: Rows, codes: Array, numbers: Array, origin: Origin, sources: Array | None = None
    ) -> "TrainingData":
        """With more rows that only train. `rows` holds both the old and the new ones.

        A new row that was made from one of the `sources` belongs to that one's group, and weighs as much.
        """
        alone = self.units.max() + 1 + np.arange(len(codes))
        groups = np.r_[self.units, alone if sources is None else self.units[sources]]
        return replace(
            self,
            rows=rows,
            codes=np.r_[self.codes, codes],
            numbers=np.r_[self.numbers, numbers],
            origins=np.r_[self.origins, np.full(len(codes), origin, np.int8)],
            counts=np.r_[self.counts, np.ones(len(codes), int) if sources is None else self.counts[sources]],
            groups=_among(groups, np.arange(len(groups))),
            runs=None if self.runs is None else np.pad(self.runs, (0, len(codes))),  # added rows are never tested
            copies=None if self.copies is None else np.r_[self.copies, self.copies.max() + 1 + np.arange(len(codes))],
        )

    def distinct(self) -> "TrainingData":
        """Of copies that have one label, only the first, which then counts them all."""
        if self.copies is None:
            return self
        sets = renumbered(self.copies.astype(np.int64) * len(self.classes) + self.codes)
        firsts = first_places(sets)
        counts = np.bincount(sets, self.counts).astype(int)[sets[firsts]]
        return replace(self.subset(firsts), counts=counts, notes=self.notes)

    def outvoted(self) -> Array:
        """Among distinct rows: whether more of a row's copies have one other label than have its own."""
        if self.copies is None:
            return np.zeros(len(self), bool)
        most = np.zeros(self.copies.max() + 1, int)
        np.maximum.at(most, self.copies, self.counts)
        return self.counts < most[self.copies]

    def without(self, test: Array) -> Array:
        """The rows that may train when these are tested: all that share no group with them."""
        return np.flatnonzero(~np.isin(self.units, self.units[test]))

    def folds(self, count: int, seed: Seed = None) -> list[Split]:
        """Stratified folds. There are fewer than `count` if the rows or groups run out."""
        own = self.own
        if not len(own):
            return []
        if len(own) == len(self):
            return stratified_folds(self.codes, self.groups, count, generator(seed))
        folds = stratified_folds(self.codes[own], _among(self.groups, own), count, generator(seed))
        return [(self.without(own[test]), own[test]) for _, test in folds]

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

    def hold_out(self, count: int, seed: Seed = None, spared: Array | None = None) -> Array:
        """A mask of about `count` random rows, in whole groups. It leaves a row of each `spared` class, or of all."""
        rng, own = generator(seed), self.own
        if not len(own):
            return np.zeros(len(self), bool)
        if len(own) < len(self):
            return np.isin(np.arange(len(self)), own[self.subset(own, features=False).hold_out(count, rng)])
        order = rng.permutation(len(self))
        first = first_of_each_class(self.codes, order)[0]
        first = first if spared is None else first[np.isin(self.classes[self.codes[first]], spared)]
        spare = order[~np.isin(order, first)]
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
    data = TrainingData.given(Rows.of_matrix(X), classes, codes)
    if given is not None:
        data = replace(data, groups=given, grouped=True)
    return data.with_copies() if copies else data


def _among(groups: Array | None, rows: Array) -> Array | None:
    """The groups of some rows; None if each of those is alone."""
    if groups is None:
        return None
    numbers = renumbered(groups[rows])
    return numbers if numbers.max() + 1 < len(rows) else None


def labels_of(dataset: Dataset) -> Array:
    if dataset.y is not None:
        return dataset.y
    advice = "Name them with --label"
    if dataset.schema.images:
        advice = "Put each class's images in a subfolder, or begin each file's name with the class"
    raise InputError(f"{dataset.name} has no labels. {advice}.")
