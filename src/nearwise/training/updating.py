"""An update is an edit of the rows that a model keeps. The model is then trained on those, as any other is."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nearwise.data import edits
from nearwise.data.categories import recoded, with_used_values, with_values_of
from nearwise.data.corrections import Corrections, corrections_in
from nearwise.data.dataset import Dataset
from nearwise.data.edits import Edit
from nearwise.data.images import shrunk
from nearwise.data.rows import Rows, later_dataset
from nearwise.data.table import Table, in_memory
from nearwise.data.training import TrainingData, labels_of
from nearwise.errors import InputError
from nearwise.features.encoders.table import encoded_by, with_ngrams, with_terms_of
from nearwise.features.views import Features
from nearwise.runtime.blend import Blend
from nearwise.runtime.predictor import Predictor
from nearwise.training.keeping import Kept, kept_by
from nearwise.training.trained import Start, Tuning
from nearwise.training.unlabelled import without_labelled
from nearwise.types import Array, Data
from nearwise.words import counted, listing

_MOST_CHANGED = 0.25  # of the rows that a large model was tuned on; after more, it is tuned anew
_WILD, _USUAL_ROWS = 10, 500  # a scaled value is wild if it is this many times the largest of so many old rows
_TYPO_SIMILARITY, _MOST_TYPOS = 0.8, 50  # by difflib's ratio; more new classes at once are not looked through


class Wishes(NamedTuple):
    """What the user asks for. Classes are forgotten first, then renamed, and then the rows come in."""

    X: Data | Dataset | Corrections | None = None
    y: Data | None = None
    groups: Data | None = None
    rename: Mapping[object, object] | None = None
    forget: Data | None = None


@dataclass
class Changes:
    """What an update did. Its `str` says so in words."""

    added: int = 0
    corrected: int = 0
    unchanged: int = 0  # rows that the model had already, with the same label
    removed: int = 0
    renamed: int = 0  # classes
    new_classes: list = field(default_factory=list)
    gone_classes: list = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def count(self, edit: Edit) -> TrainingData:
        self.added += edit.added
        self.corrected += edit.corrected
        self.unchanged += edit.unchanged
        self.removed += edit.removed
        self.notes += edit.notes
        return edit.data

    def __str__(self) -> str:
        sentences = []
        if self.added or self.corrected or self.unchanged:
            known = f"; {self.unchanged:,} changed nothing" if self.unchanged else ""
            sentences.append(f"Added {counted(self.added, 'row')} and corrected {self.corrected:,}{known}.")
        if self.removed:
            sentences.append(f"Removed {counted(self.removed, 'row')}.")
        if self.renamed:
            sentences.append(f"Renamed {counted(self.renamed, 'class', 'classes')}.")
        for words, classes in (("New classes", self.new_classes), ("Classes that are gone", self.gone_classes)):
            if classes:
                sentences.append(f"{words}: {listing(classes)}.")
        return " ".join([*sentences, *self.notes]) or "Nothing changed."


class Revision(NamedTuple):
    kept: Kept
    changes: Changes
    start: Start | None  # None if all is to be chosen anew


def renamed_in_place(
    predictor: Predictor, tuning: Tuning | None, wishes: Wishes
) -> tuple[Predictor, Tuning | None, Changes] | None:
    """Members name their outputs, so new names alone need no training. None if there is more to do.

    There is more if classes merge, or if the rows are texts, among which a class's name is an example.
    """
    blend, examples = predictor.scorer, predictor.examples
    if wishes.rename is None or wishes.X is not None or wishes.forget is not None or examples is None:
        return None
    classes, places = edits.renamed_classes(predictor.classes, wishes.rename)
    if len(classes) < len(places) or (predictor.features.schema.is_text and examples.whole):
        return None
    assert isinstance(blend, Blend)
    if tuning is not None:
        trials = [each and each.renamed(blend.classes, classes[places]) for each in tuning.trials]
        tuning = replace(tuning, trials=trials)
    changes = Changes(
        renamed=len(wishes.rename),
        new_classes=_missing(classes, blend.classes),
        gone_classes=_missing(blend.classes, classes),
    )
    examples = replace(examples, codes=places[examples.codes])
    return (
        replace(
            predictor,
            scorer=blend.renamed(classes, places),
            decision=predictor.decision.renamed(places),
            examples=examples,
        ),
        tuning,
        changes,
    )


def revised(predictor: Predictor, tuning: Tuning | None, wishes: Wishes) -> Revision:
    (before, unlabelled), changes = kept_by(predictor), Changes()
    data = before
    if wishes.forget is not None:
        data = changes.count(edits.without_classes(data, wishes.forget))
        if unlabelled is not None:
            changes.notes.append(f"The {len(unlabelled):,} unlabelled rows went too, since some may be of that class.")
        unlabelled = None
    if wishes.rename is not None:
        data = changes.count(edits.renamed(data, wishes.rename))
        changes.renamed = len(wishes.rename)
    classes_before_rows = data.classes
    if wishes.X is not None:
        data = _with_news(data, predictor.features, wishes, changes)
    if len(data.classes) < 2:
        raise InputError(edits.TOO_FEW_CLASSES)
    changes.new_classes, changes.gone_classes = (
        _missing(data.classes, before.classes),
        _missing(before.classes, data.classes),
    )
    changes.notes += _likely_typos(_missing(data.classes, classes_before_rows), classes_before_rows, data.classes)

    rows = with_used_values(data.rows)
    if unlabelled is not None:
        unlabelled = without_labelled(recoded(unlabelled, rows.schema), rows)
    data, start = replace(data, rows=rows), None
    if tuning is not None and wishes.forget is None:
        only_added = not changes.corrected and wishes.rename is None and unlabelled is None
        tuning = replace(tuning, n_changed=tuning.n_changed + changes.added + changes.corrected)
        start = _start(predictor, tuning, before, data, only_added)
    rows = with_ngrams(rows) if start is None else _under_grown_vocabulary(before, data, predictor.features)
    return Revision(Kept(replace(data, rows=rows), unlabelled), changes, start)


def _with_news(data: TrainingData, features: Features, wishes: Wishes, changes: Changes) -> TrainingData:
    """With the new rows, or the new labels for known ones."""
    X, schema = wishes.X, data.rows.schema
    if not isinstance(X, Dataset | Corrections) and isinstance(table := in_memory(X), Table):
        X = corrections_in(table, schema, data.rows.id_columns, y=wishes.y) or X
    if not isinstance(X, Corrections):
        dataset = with_values_of(later_dataset(X, schema, "Model"))
        y = labels_of(dataset) if wishes.y is None and isinstance(X, Dataset) else wishes.y
        return changes.count(_with_rows(data, features, Rows.of_dataset(dataset, wishes.groups), y))
    places, labels = X.of_known_rows(data.rows, data.numbers, data.labels)
    data = changes.count(edits.relabelled(data, places, labels) if len(places) else Edit(data.with_groups()))
    if new := X.of_new_rows(data.rows):
        data = changes.count(_with_rows(data, features, *new))
    if not changes.corrected and not changes.added:
        changes.notes.append(f"New labels are read from the column {X.label_column!r}.")
    return data


def _with_rows(data: TrainingData, features: Features, rows: Rows, y: Data) -> Edit:
    known = {name.casefold(): name for name in data.rows.id_columns}
    rows = replace(rows, id_columns={known.get(name.casefold(), name): ids for name, ids in rows.id_columns.items()})
    rows = encoded_by(rows, list(data.rows.encoded))
    if rows.schema.images:
        rows = replace(rows, numbers=shrunk(rows.numbers))
    edit = edits.with_rows(replace(data, rows=recoded(data.rows, rows.schema)), rows, y, partial(_distances, features))
    if data.rows.groups is not None and rows.groups is None and edit.added:
        return edit._replace(notes=(*edit.notes, "The new rows name no groups, so each counts as a group of its own."))
    return edit


def _distances(features: Features, first: Rows, second: Rows) -> Array:
    pairs = zip(*(features.views(recoded(rows, features.schema)) for rows in (first, second)), strict=True)
    return np.sqrt([((one - other) ** 2).sum(axis=1) for one, other in pairs])


def _missing(classes: Array, among: Array) -> list:
    """They are compared as text, since one new label can turn all classes from numbers into text."""
    return classes[~np.isin(classes.astype(str), among.astype(str))].tolist()


def _likely_typos(new: list, old: Array, present: Array) -> list[str]:
    """Names that differ only in their digits, such as person11 and person12, are meant to."""
    spellings = {str(name).casefold(): name for name in np.intersect1d(old.astype(str), present.astype(str)).tolist()}
    notes = []
    for name in map(str, new if len(new) <= _MOST_TYPOS else []):
        stem = re.sub(r"\d", "", name.casefold())
        if not stem:
            continue
        for close in difflib.get_close_matches(name.casefold(), spellings, 1, _TYPO_SIMILARITY):
            if re.sub(r"\d", "", close) != stem:
                meant = spellings[close]
                notes.append(f"Is {name!r} a typo of {meant!r}? To merge them, rename the one to the other.")
    return notes


def _start(
    predictor: Predictor, tuning: Tuning, before: TrainingData, data: TrainingData, only_added: bool
) -> Start | None:
    """The tuning is kept while it suits the rows: they have not changed much, and bring no new kind of value."""
    features, blend = predictor.features, predictor.scorer
    assert isinstance(blend, Blend)
    if tuning.n_changed > _MOST_CHANGED * tuning.n_rows or data.rows.schema != features.schema:
        return None
    added = ~np.isin(data.numbers, before.numbers)
    if added.any() and _has_wild_values(features, before.rows, data.rows.take(np.flatnonzero(added))):
        return None
    changed = added if data.copies is None else np.isin(data.copies, data.copies[added])
    return Start(features, blend, tuning, before.numbers, data.numbers[changed] if only_added else None)


def _has_wild_values(features: Features, old: Rows, new: Rows) -> bool:
    if not old.numbers.shape[1] or old.schema.images:
        return False
    usual = old.take(slice(None, None, len(old) // _USUAL_ROWS + 1))
    return bool(abs(features.own_view(new)).max() > _WILD * abs(features.own_view(usual)).max())


def _under_grown_vocabulary(before: TrainingData, data: TrainingData, features: Features) -> Rows:
    """The known n-grams keep their places, so that the members' weights still apply to them."""
    if not any(each.vocabulary for each in features.encoders):
        return data.rows
    new = np.ones(len(data), bool)
    new[: len(before)] = (data.rows.texts[: len(before)] != before.rows.texts).any(axis=1)
    return encoded_by(
        data.rows, [with_terms_of(each, data.rows.take(np.flatnonzero(new))) for each in features.encoders]
    )
