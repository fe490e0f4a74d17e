"""Fitted features: plain arrays that turn raw rows into views. A view is one set of numbers that describes a row."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from nearwise.arrays import spans, unit_rows
from nearwise.data.encoder import Encoder
from nearwise.data.images import as_grey
from nearwise.data.rows import Rows
from nearwise.data.schema import ENCODED, Schema
from nearwise.errors import InputError
from nearwise.features.cells import log_normalised
from nearwise.features.columns import fill_gaps, has_gaps
from nearwise.features.encoders.table import encoded_by, title
from nearwise.features.flags import Categories, with_flags, without_flags
from nearwise.features.gaps import gap_shares
from nearwise.features.gradients import CELLS, ORIENTATIONS, SIDE, gradient_histograms
from nearwise.features.scaling import tamed, untamed
from nearwise.features.tfidf import weighted_counts, weighted_ngrams
from nearwise.limits import check_width
from nearwise.types import Array, Data, Matrix, is_sparse
from nearwise.words import listing

IMAGE_SCALINGS = ("gradients", "eigenfaces")
SCALINGS = {
    "none": "features kept as they are",
    "shared": "features kept in their shared unit",
    "standard": "features standardised",
    "tfidf": "counts weighted by TF-IDF",
    "cells": "counts log-normalised, as principal components of the most variable genes",
    "gradients": "images described by gradient histograms",
    "eigenfaces": "images described by eigenfaces",
}


class Transformer(Protocol):
    def transform(self, X: Data) -> Array: ...

    def get_feature_names_out(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Features:
    """`fit_features` makes one, and `Preprocessor` is its form for scikit-learn."""

    schema: Schema
    scaling: str
    categories: Categories
    encoders: list[Encoder]
    term_weights: list[Array]  # for each encoder: the inverse document frequency of its n-grams, if it has any
    mean: Array = field(default_factory=partial(np.zeros, 0))  # empty for sparse rows, which are not centred
    scale: Array = field(default_factory=partial(np.zeros, 0))
    floor: Array = field(default_factory=partial(np.zeros, 0))  # each column's least value, if that is negative
    wild_columns: Array = field(default_factory=partial(np.zeros, 0, int))
    tame_ranges: Array = field(default_factory=partial(np.zeros, (3, 0)))  # low, high and span of each of those
    genes: Array | None = None  # of cells: the variable genes, and their principal components
    components: Array | None = None
    eigenfaces: Transformer | None = None
    date_ranges: Array | None = None  # the first and the last of each date column
    most_gaps: float | None = None  # the largest share of gaps in a training row
    same_within: float | None = None  # the encoder's own limit for two rows of one class

    def views(self, rows: Rows) -> list[Matrix]:
        """Each set of features on its own: those of the table or the images, and then each encoder's."""
        encoded = encoded_by(rows, self.encoders).encoded
        blocks = [
            weighted_ngrams(encoded[each], weights, each.word_terms) if each.vocabulary else encoded[each]
            for each, weights in zip(self.encoders, self.term_weights, strict=True)
        ]
        return [self.own_view(rows), *blocks] if rows.numbers.shape[1] or self.categories else blocks

    def numbers(self, rows: Rows) -> Matrix:
        return self.joined(self.views(rows))

    @cached_property
    def leading(self) -> list[int]:
        """The places of the encoders that stand for the others: the first of the texts, and of each photo column."""
        if self.schema.images:
            return list(range(1 if self.encoders and self.encoders[0].source else len(self.encoders)))
        firsts = {each.column: place for place, each in reversed(list(enumerate(self.encoders)))}
        columns = [None, *(column.name for column in self.schema.of_kind("photo"))]
        return [firsts[column] for column in columns if column in firsts]

    @cached_property
    def for_joining(self) -> "Features":
        """Without the encoders that `joined` would leave out."""
        encoders = [self.encoders[place] for place in self.leading]
        return replace(self, encoders=encoders, term_weights=[self.term_weights[place] for place in self.leading])

    def blank(self, rows: Rows) -> Array:
        """Whether each row is empty, or mostly empty and emptier than any training row. Filled gaps look typical."""
        if self.most_gaps is None:
            return np.zeros(len(rows), bool)
        if self.scaling in ("tfidf", "cells"):
            return np.asarray(abs(rows.numbers).sum(axis=1)).ravel() == 0
        shares = gap_shares(rows)
        if is_sparse(rows.numbers):
            return shares > self.most_gaps
        return (shares == 1) | (shares > max(self.most_gaps, 0.5))

    def joined(self, views: list[Matrix]) -> Matrix:
        """One matrix, for methods that cannot weigh the views. A pretrained encoder stands for the others."""
        if len(views) == 1:
            return views[0]
        own, blocks = views[: -len(self.encoders)], [views[place - len(self.encoders)] for place in self.leading]
        if self.schema.images:
            return blocks[0] if self.encoders[0].source else np.hstack(views)
        weight = np.sqrt(max(1, len(self.schema.features) - 1))  # each counts as much as all other columns
        parts = [*own, *(block * weight for block in blocks)] if own else blocks
        if len(parts) == 1:
            return parts[0]
        return sparse.hstack([*map(sparse.csr_array, parts)], "csr") if any(map(is_sparse, parts)) else np.hstack(parts)

    def with_terms_of(self, rows: Rows) -> Self:
        """For rows whose vocabulary has grown. Known n-grams keep their weights, and new ones count as the rarest."""
        weights = [
            np.pad(own, (0, encoder.width - len(own)), "maximum") if len(own) else own
            for encoder, own in zip(rows.encoded, self.term_weights, strict=True)
        ]
        return replace(self, encoders=list(rows.encoded), term_weights=weights)

    def own_view(self, rows: Rows) -> Matrix:
        if self.eigenfaces is not None:
            return np.asarray(self.eigenfaces.transform(as_grey(rows.numbers)))
        if self.schema.images:
            return gradients_of(rows)
        X = with_flags(rows, self.categories)
        if self.components is not None:
            return log_normalised(X)[:, self.genes] @ self.components.T - self.components @ self.mean
        if self.scaling == "tfidf":
            return unit_rows(weighted_counts(X, self.scale))
        centred = len(self.mean) > 0
        if centred and is_sparse(X):
            X = X.toarray()
        elif not centred and not is_sparse(X):
            X = sparse.csr_array(X.astype(np.float64))
        if not isinstance(X, np.memmap) or (self.scaling == "none" and not has_gaps(X)):
            return self._scaled(X)
        # Mapped rows may not fit in memory, so neither may their scaled form.
        with tempfile.TemporaryFile() as file:
            out = np.memmap(file, np.float64, "w+", shape=X.shape)
        for cut in spans(len(X), 2**18 // X.shape[1] + 1):
            out[cut] = self._scaled(X[cut])
        return out

    def tamed(self, X: Matrix, change: Callable[..., Array] = tamed) -> Matrix:
        if not len(self.wild_columns):
            return X
        X = X.astype(np.result_type(X.dtype, np.float32))
        if is_sparse(X):
            X.data = change(X.data, *self.tame_ranges)
        else:
            X[:, self.wild_columns] = change(X[:, self.wild_columns], *self.tame_ranges)
        return X

    def _scaled(self, X: Matrix) -> Matrix:
        if self.date_ranges is not None:  # a later date is read as the last one, or every later row would lie far out
            dates, X = list(self.schema.date_places.values()), X.astype(np.float64)
            X[:, dates] = np.clip(X[:, dates], *self.date_ranges)
        X = fill_gaps(self.tamed(X), self.mean)
        if self.scaling != "standard":
            return X
        if is_sparse(X):
            return sparse.csr_array(X.multiply(self.scale))
        X = X - self.mean
        X *= self.scale
        return X

    def positive(self, rows: Rows) -> Matrix:
        """For estimators of counts: the rows unscaled, with each column that had negative values moved up."""
        if not len(self.floor) or self.encoders:
            return abs(self.numbers(rows))
        return np.maximum(fill_gaps(with_flags(rows, self.categories), self.mean) - self.floor, 0)

    @property
    def reversible(self) -> bool:
        return self.scaling in ("none", "shared", "standard") and not self.schema.n_encoded

    def inverse(self, X: Matrix) -> Data:
        """Rows in the raw units, with the likeliest value of each nominal column."""
        if not self.reversible:
            raise InputError(f"Rows cannot be brought back from {SCALINGS[self.scaling]}, or from texts and photos.")
        X = X if is_sparse(X) else np.asarray(X)
        if self.scaling == "standard" and len(self.mean):
            X = X / self.scale + self.mean
        elif self.scaling == "standard":
            X = sparse.csr_array(X).multiply(1 / self.scale).tocsr()
        return without_flags(self.tamed(X, untamed), self.categories, self.schema)

    @property
    def summary(self) -> str:
        """The scaling and the encoders, in a few words."""
        parts = [] if 0 < self.schema.n_encoded == self.schema.n_features else [SCALINGS[self.scaling]]
        if len(self.wild_columns):
            where = f" in {listing(self.own_names()[self.wild_columns], 3)}" if len(self.mean) else ""
            parts.append(f"wild values{where} drawn in")
        if self.encoders:
            parts.append(f"encoded by {' and by '.join(dict.fromkeys(map(title, self.encoders)))}")
        return ", ".join(parts)

    def own_names(self, columns: Sequence[str] | None = None) -> Array:
        """The names in the first view: the number columns, and then one such as "colour_red" for each flag."""
        if self.eigenfaces is not None:
            return self.eigenfaces.get_feature_names_out()
        if self.schema.images:
            return np.array([f"gradienthistograms{j}" for j in range(CELLS**2 * ORIENTATIONS)], object)
        if self.components is not None:
            return np.array([f"component{j}" for j in range(len(self.components))], object)
        schema = self.schema
        if columns is None:
            columns = schema.feature_names if schema.named else [f"x{j}" for j in range(schema.n_features)]
        names = [
            name for name, kind in zip(columns, schema.feature_kinds or columns, strict=True) if kind not in ENCODED
        ]
        pairs = list(zip(names, self.categories or [None] * len(names), strict=True))
        flags = [f"{name}_{value}" for name, values in pairs for value in values or ()]
        return np.array([name for name, values in pairs if values is None] + flags, object)


def blank_row(schema: Schema, encoders: Sequence[Encoder]) -> Rows:
    """One row of zeros, first values and empty texts. It comes encoded, so that no weights are fetched for it."""
    # The schema and the encoders may come from a damaged file.
    check_width(max(schema.n_features, *(sum(each.width for each in parts) for parts in (schema.columns, encoders))))
    n_categories, n_texts = (len(schema.of_kind(kind)) for kind in ("category", "text"))
    shape = (SIDE, SIDE) if schema.images else (schema.n_features - n_categories - schema.n_encoded,)
    encoded = {
        each: sparse.csr_array((1, each.width)) if each.vocabulary else np.zeros((1, each.width)) for each in encoders
    }
    return Rows(
        schema, np.zeros((1, *shape)), np.zeros((1, n_categories), int), np.full((1, n_texts), "", object), encoded
    )


def gradients_of(rows: Rows) -> Array:
    return gradient_histograms(as_grey(rows.numbers)) if rows.gradients is None else rows.gradients
