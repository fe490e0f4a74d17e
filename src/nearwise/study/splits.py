"""A study's outer splits, and the words for them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from nearwise.arrays import generator
from nearwise.checks import check_choice, check_count
from nearwise.data.copies import find_copies
from nearwise.data.dataset import Dataset
from nearwise.data.labels import encode_labels
from nearwise.data.rows import Rows, stacked
from nearwise.data.training import TrainingData
from nearwise.data.values import UNSEEN, label_codes
from nearwise.errors import InputError
from nearwise.features.views import SCALINGS
from nearwise.runtime.estimate import GOALS
from nearwise.types import Array, Data, Split
from nearwise.words import counted, listing

_TEST_ROWS = 1500  # small sets repeat their folds until this many rows have been tested, at most three times


@dataclass(frozen=True)
class Protocol:
    folds: int = 5
    repeats: int | None = None
    per_class: int | None = None
    scaling: str = "auto"
    approximate: bool = False
    seed: int = 0
    encoder: str = field(default="auto", repr=False)
    goal: str = field(default="accuracy", repr=False)  # it changes methods, and so their signatures, but no split

    def __post_init__(self) -> None:
        check_count("folds", self.folds, 2)
        check_count("seed", self.seed, 0)
        for name in ("repeats", "per_class"):
            check_count(name, 1 if getattr(self, name) is None else getattr(self, name))
        check_choice("goal", self.goal, GOALS)
        check_choice("scaling", self.scaling, ("auto", *SCALINGS))


class Design(NamedTuple):
    """The test rows of each split are places in `rows`, and their `codes` are places in `labels`."""

    splits: list[Split]
    words: str
    rows: Rows
    codes: Array
    labels: list[str]
    notes: list[str]


def resampled(data: TrainingData, protocol: Protocol) -> Design:
    rng = generator(protocol.seed)
    if count := protocol.per_class:
        splits = _usable(data, (data.draw(count, rng) for _ in range(protocol.repeats or 10)))
        words = f"{len(splits)} random splits with {count} training rows for each class"
    else:
        # A class's only row, and its copies, always train. A user's groups are never overruled.
        lone = np.flatnonzero((np.bincount(data.codes)[data.codes] == 1) & (not data.grouped))
        if data.groups is not None:
            lone = np.flatnonzero(np.isin(data.groups, data.groups[lone]))
        repeats = protocol.repeats or min(3, -(-_TEST_ROWS // len(data)))
        folds = (fold for _ in range(repeats) for fold in data.folds(protocol.folds, rng))
        splits = _usable(data, ((np.union1d(train, lone), np.setdiff1d(test, lone)) for train, test in folds))
        size = (
            f"{repeats} x {protocol.folds}" if repeats > 1 and len(splits) == repeats * protocol.folds else len(splits)
        )
        words = f"{size} stratified folds of whole groups" if data.grouped else f"{size} stratified folds"
    return Design(splits, words, data.rows, data.codes, data.classes.astype(str).tolist(), [])


def _usable(data: TrainingData, splits: Iterable[Split]) -> list[Split]:
    return [(train, test) for train, test in splits if len(test) and np.ptp(data.codes[train])]


def fixed(data: TrainingData, training: Dataset, test: Dataset) -> Design:
    """One split: all the training rows, and those of the test rows that are new."""
    rows, labels, notes = Rows.of(training.schema, test.X), data.classes.astype(str).tolist(), []
    classes, codes = encode_labels(test.y, len(rows), least=1)
    places = label_codes(data.classes, classes)
    if (unseen := places == UNSEEN).any():
        notes.append(f"Test classes with no training rows count as errors: {listing(classes[unseen])}.")
        places[unseen] = len(labels) + np.arange(unseen.sum())
        labels += classes[unseen].astype(str).tolist()
    named = {str(ids.name): ids for ids in test.id_columns}
    pairs = [
        (training.groups, test.groups),
        *((data.rows.id_columns[name], named.get(name)) for name in data.group_ids),
    ]
    reasons = {
        "are also training rows": _copied(data.rows, rows),
        "share a group or an id with training rows": np.any([_shared(*pair, len(rows)) for pair in pairs], axis=0),
    }
    new = np.ones(len(rows), bool)
    for reason, known in reasons.items():
        if count := np.count_nonzero(known & new):
            notes.append(f"Test rows that {reason}, and are left out of the score: {count:,}.")
        new &= ~known
        if not new.any():
            raise InputError(f"All the test rows {reason}, so none can be scored. Use others, or leave out --test.")
    split = np.arange(len(data)), np.flatnonzero(new)
    return Design([split], f"a fixed test set of {counted(len(split[1]), 'row')}", rows, places[codes], labels, notes)


def _copied(training: Rows, test: Rows) -> Array:
    alike = training.numbers.shape[1:] == test.numbers.shape[1:]  # images may differ in size
    copies = find_copies(stacked([training, test])).groups if alike else None
    return np.zeros(len(test), bool) if copies is None else np.isin(copies[len(training) :], copies[: len(training)])


def _shared(known: Data | None, later: Data | None, count: int) -> Array:
    if known is None or later is None:
        return np.zeros(count, bool)
    values = pd.unique(np.asarray(known, object))
    return label_codes(values[values != ""], later) != UNSEEN
