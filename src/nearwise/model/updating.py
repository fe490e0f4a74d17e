"""Add rows and classes to the default model, or take classes out of it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.data import cells
from nearwise.data.copies import equal_features
from nearwise.data.encoder import Encoder
from nearwise.data.images import shrunk
from nearwise.data.labels import encode_labels, respelled
from nearwise.data.rows import Rows, stacked
from nearwise.data.training import TrainingData
from nearwise.data.values import UNSEEN, label_codes, whole_number
from nearwise.errors import InputError
from nearwise.kernel.classifier import LearnedKernelClassifier
from nearwise.model.fitted import Fitted
from nearwise.model.inputs import Inputs
from nearwise.types import Array, Data, is_sparse
from nearwise.words import listing


def joined_labels(classes: Array, y: Data, n_rows: int) -> tuple[Array, Array, Array]:
    """The classes with any new ones, each old class's place among them, and the codes of `y`."""
    given, codes = respelled(*encode_labels(y, n_rows, least=1))
    known = label_codes(classes, given)
    new = given[known == UNSEEN].tolist()
    numbers = [whole_number(cells.text(label)) for label in new]
    if classes.dtype.kind in "iuf" and None not in numbers:
        everything = np.array([*classes.tolist(), *numbers])
    else:
        everything = np.array([*classes.astype(str), *map(cells.text, new)]) if new else classes
    joined, places = np.unique(everything, return_inverse=True)
    known[known == UNSEEN] = len(classes) + np.arange(len(new))
    return joined, places[: len(classes)], places[known][codes]


def with_rows(
    old: TrainingData, source: Array, new: TrainingData, new_source: Array
) -> tuple[TrainingData, Array, int]:
    """Both sets, which have the same classes. A new row takes the place of an old one with the same features.

    Also returns each row's source, and how many rows at the start are all the old ones, unchanged; or else 0.
    """
    later = replace(new.rows, numbers=shrunk(new.rows.numbers)) if new.rows.schema.images else new.rows
    rows, codes = stacked([old.rows, later]), np.r_[old.codes, new.codes]
    same = equal_features(rows)
    again = np.isin(same[len(old) :] * len(codes) + new.codes, same[: len(old)] * len(codes) + old.codes)
    corrected = np.isin(same[: len(old)], same[len(old) :][~again])
    kept = np.flatnonzero(~np.r_[corrected, again])
    groups = None
    if old.groups is not None or new.groups is not None:
        first, second = (np.arange(len(each)) if each.groups is None else each.groups for each in (old, new))
        groups = np.r_[first, first.max() + 1 + second]
    source = np.r_[source, np.where(new_source < 0, -1, source.max() + 1 + new_source)]
    both = TrainingData(rows, new.classes, codes, groups, extras=source < 0)
    return both if len(kept) == len(both) else both.subset(kept), source[kept], 0 if corrected.any() else len(old)


def refitted_folds(
    estimator: LearnedKernelClassifier, inputs: Inputs, data: TrainingData
) -> Iterator[tuple[Fitted, Array]]:
    """The model as it is tuned, fitted again without some rows."""
    seen = 0
    for train, test in data.fair_folds(5):
        if seen < 1000:
            part = inputs.take(train)
            trial = copy(estimator).refit(part.views, data.subset(train, features=False))
            yield Fitted(trial, "views", landmarks=partial(lambda rows: rows.space.X, part)), test
        seen += len(test)


def without_classes(data: TrainingData, classes: Data) -> tuple[TrainingData, Array]:
    """The user's own rows of the other classes, with nothing that only those classes brought; and their places."""
    names = np.ravel(np.asarray(classes, object))
    codes = label_codes(data.classes, names)
    if (codes == UNSEEN).any():
        raise InputError(f"The model has no class {listing(names[codes == UNSEEN])}. It has {listing(data.classes)}.")
    kept = np.flatnonzero(~np.isin(data.codes, codes) & (True if data.extras is None else ~data.extras))
    if len(np.unique(data.codes[kept])) < 2:
        raise InputError("A model needs at least two classes, and fewer would be left.")
    data = data.subset(kept)
    return replace(data, rows=_with_own_values(data.rows), extras=None), kept


def _with_own_values(rows: Rows) -> Rows:
    """The schema keeps only the values that these rows have, and the n-grams are left to be learnt again."""
    categories, columns = rows.categories.copy(), {}
    for column, codes in zip(rows.schema.of_kind("category"), categories.T, strict=True):
        used = np.unique(codes[codes != UNSEEN])
        columns[column.name] = replace(column, values=tuple(column.values[code] for code in used) or ("",))
        codes[:] = pd.Index(used).get_indexer(codes)
    schema = replace(rows.schema, columns=tuple(columns.get(each.name, each) for each in rows.schema.columns))
    encoded = {encoder: vectors for encoder, vectors in rows.encoded.items() if not encoder.vocabulary}
    return replace(rows, schema=schema, categories=categories, encoded=encoded)


def with_wider_terms(rows: Rows, encoders: Sequence[Encoder]) -> Rows:
    """Old rows under encoders whose vocabulary has grown. They have none of the new terms."""
    pairs = zip(encoders, rows.encoded.values(), strict=True)
    wider = {
        each: sparse.csr_array((X.data, X.indices, X.indptr), (len(rows), each.width)) if is_sparse(X) else X
        for each, X in pairs
    }
    return replace(rows, encoded=wider)


def newcomers_weights(data: TrainingData, added: list[str]) -> Array | None:
    """A class that was added from a few examples is not rare for that, so its probability is raised."""
    sizes = np.bincount(data.codes)
    weights = np.where(np.isin(data.classes.astype(str), added), np.maximum(np.median(sizes) / sizes, 1), 1)
    return weights if weights.max() > 1.5 else None
