"""One transformer from any raw rows to numbers, with a scaling that suits them."""

import tempfile
from collections.abc import Callable, Sequence
from copy import copy
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearwise.arrays import reciprocal, spans, unit_rows
from nearwise.data.encoder import Encoder
from nearwise.data.images import as_grey
from nearwise.data.rows import Rows
from nearwise.errors import InputError
from nearwise.estimator import check_choice
from nearwise.features.cells import log_normalised, principal_components, variable_genes
from nearwise.features.columns import TableReader, column_summary, fill_gaps, has_gaps
from nearwise.features.encoders.table import encoded_by, title, with_encoders, with_new_terms
from nearwise.features.faces import Eigenfaces, GradientHistograms
from nearwise.features.scaling import Ranges, are_counts, is_flat, share_a_unit, tame_ranges, tamed, untamed
from nearwise.features.tfidf import inverse_frequencies, sublinear, weighted_counts, weighted_ngrams
from nearwise.pairwise.tiles import sparse_moments
from nearwise.pairwise.validation import as_matrix
from nearwise.types import Array, Data, Matrix, Sparse, is_sparse
from nearwise.words import listing

DESCRIPTORS = {"gradients": GradientHistograms, "eigenfaces": Eigenfaces}
SCALINGS = {
    "none": "features kept as they are",
    "shared": "features kept in their shared unit",
    "standard": "features standardised",
    "tfidf": "counts weighted by TF-IDF",
    "cells": "counts log-normalised, as principal components of the most variable genes",
    "gradients": "images described by gradient histograms",
    "eigenfaces": "images described by eigenfaces",
}


class Preprocessor(TransformerMixin, TableReader):
    """Turn raw rows into numbers: encode nominal columns, fill gaps and scale.

    It never sees labels. A nominal column becomes one 0/1 column for each of its 256 most frequent values; a gap is
    a value of its own, and an unseen value is all 0. A missing number becomes its column's mean, or 0 in sparse rows.
    Free text becomes word and letter n-grams, and colour images keep their colour. `fit_model` and the commands put
    one in front of their estimator.

    Parameters
    ----------
    scaling : str, default="auto"
        "auto" chooses by the training rows, as each entry says.

        - "gradients": `GradientHistograms`. It is chosen for images, such as a 3-D array.
        - "eigenfaces": `Eigenfaces`, for images too. It is never chosen.
        - "cells": principal components of log-normalised gene counts. It is chosen for single cells.
        - "tfidf": sublinear TF-IDF, in rows of length 1. It is chosen for 200 or more columns of counts, mostly 0.
        - "shared": the units stay, but wild values such as 999999 are drawn in towards the others. It is chosen for
          other sparse rows, and for 16 or more columns of like range, such as embeddings and pixels.
        - "standard": wild values are drawn in, and each column gets deviation 1 and, unless it is sparse, mean 0.
          It is chosen for the rest.
        - "none": numbers stay as they are, even wild ones.

    Attributes
    ----------
    scaling_ : str
        The scaling that was used. "shared" is reported as "none" if no value was wild.
    schema_ : Schema
        Each column's kind and values.
    summary : str
        The scaling, in a few words.
    reversible : bool
        Whether `inverse_transform` works.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> Preprocessor().fit_transform([[1.0, "red"], [3.0, "blue"]]).tolist()
    [[-1.0, 0.0, 1.0], [1.0, 1.0, 0.0]]
    """

    encoders_: list[Encoder]
    genes_: Array | None

    def __init__(self, scaling: str = "auto") -> None:
        self.scaling = scaling

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Data | Rows, y: Data | None = None) -> Self:
        """Learn the categories and the scaling from training rows."""
        self._reset()
        check_choice("scaling", self.scaling, ("auto", *SCALINGS))
        rows = self._learn_columns(X)
        rows = rows if self.scaling in DESCRIPTORS else with_encoders(rows)[0]
        self.encoders_, self.genes_ = list(rows.encoded), None
        counts = [vectors for vectors in rows.encoded.values() if is_sparse(vectors)]
        self.term_weights_ = (
            np.where(counts[0].sum(axis=0) > 0, inverse_frequencies(counts[0]), 0) if counts else np.zeros(0)
        )
        self.descriptor_ = None
        self.mean_, self.scale_ = np.zeros(0), np.ones(0)
        self.wild_columns_, self.tame_ranges_ = np.zeros(0, int), np.zeros((3, 0))
        if rows.schema.images or self.scaling in DESCRIPTORS:
            self._fit_images(rows)
        elif not rows.numbers.shape[1] and not self.categories_:  # there is only text
            self.scaling_ = "none"
        elif self.scaling == "cells" or (self.scaling == "auto" and rows.schema.cells):
            self._fit_cells(log_normalised(self._with_flags(rows)))
        elif self.scaling == "tfidf" or (self.scaling == "auto" and not self.categories_ and are_counts(rows.numbers)):
            self.scaling_, self.scale_ = "tfidf", inverse_frequencies(sublinear(self._with_flags(rows)))
        elif is_sparse(rows.numbers):
            self._fit_sparse(as_matrix(fill_gaps(rows.numbers, self.mean_)))
        else:
            self._fit_dense(rows.numbers)
        return self

    def with_terms_of(self, rows: Rows) -> Self:
        """A copy that also knows the n-grams of more texts. The weights of those that it knew stay."""
        if not len(self.term_weights_):
            return self
        other = copy(self)
        other.encoders_ = [with_new_terms(each, rows) if each.vocabulary else each for each in self.encoders_]
        weights = np.pad(self.term_weights_, (0, other.encoders_[-1].width - len(self.term_weights_)))
        other.term_weights_ = np.where(weights > 0, weights, np.median(weights[weights > 0]))
        return other

    def _fit_images(self, rows: Rows) -> None:
        self.scaling_ = "gradients" if self.scaling == "auto" else self.scaling
        if self.scaling_ not in DESCRIPTORS or not rows.schema.images:
            raise InputError(f"Images, and only images, take the scalings {' and '.join(DESCRIPTORS)}.")
        self.descriptor_ = DESCRIPTORS[self.scaling_]().set_output(transform="default").fit(as_grey(rows.numbers))

    def _fit_cells(self, X: Sparse) -> None:
        self.scaling_, self.genes_ = "cells", variable_genes(X)
        self.mean_, self.components_ = principal_components(X[:, self.genes_])

    def _fit_sparse(self, X: Sparse) -> None:
        values = X.data[:, None]  # wild values are sought among all stored values, as if in one column
        if self.scaling != "none" and len(values):
            low, high = column_summary(values)[:2]
            self._find_wild(tame_ranges(values, low, high), low, high)
        self._choose(alike=True)
        if self.scaling_ == "standard":  # without centring, which would fill the matrix
            self.scale_ = reciprocal(np.sqrt(sparse_moments(self._tamed(X))[1]))

    def _fit_dense(self, X: Array) -> None:
        low, high, mean, deviation = column_summary(X)
        ranges = tame_ranges(X, low, high) if self.scaling != "none" else Ranges(low, high, high - low, high)
        flat = is_flat(ranges, len(X))
        alike = self.scaling == "shared"
        if self.scaling == "auto" and not self.categories_:
            alike = share_a_unit(ranges, mean, flat)
        if alike:  # the columns share a unit, so a value that is usual in any of them is not wild
            ones = np.ones(len(low))
            ranges = Ranges(
                ranges.low.min() * ones, ranges.high.max() * ones, ranges.span.max() * ones, ranges.distinct
            )
        self._find_wild(ranges, low, high)
        if len(wild := self.wild_columns_):
            mean[wild], deviation[wild] = column_summary(tamed(X[:, wild], *self.tame_ranges_))[2:]
        self._choose(alike)
        start = 0
        for column in self.schema_.of_kind("number", "date", "vector"):
            if column.width > 1:  # the places of a vector share one scale, which keeps its geometry
                own = slice(start, start + column.width)
                deviation[own], flat[own] = np.sqrt(np.mean(deviation[own] ** 2)), flat[own].all()
            start += column.width
        # Constant columns and 0/1 flags are not standardised: that would magnify rounding noise and rare categories.
        scale = np.where(flat, 1 / np.maximum(np.abs(mean), 1), reciprocal(deviation))
        n_flags = sum(len(values or ()) for values in self.categories_)
        self.floor_ = np.pad(np.minimum(low, 0), (0, n_flags))
        self.mean_, self.scale_ = np.pad(mean, (0, n_flags)), np.pad(scale, (0, n_flags), constant_values=1)

    def _find_wild(self, ranges: Ranges, low: Array, high: Array) -> None:
        self.wild_columns_ = np.flatnonzero((low < ranges.low) | (high > ranges.high))
        self.tame_ranges_ = np.array(ranges[:3])[:, self.wild_columns_]

    def _choose(self, alike: bool) -> None:
        self.scaling_ = self.scaling
        if self.scaling == "auto":
            self.scaling_ = "shared" if alike else "standard"
        if self.scaling_ == "shared" and not len(self.wild_columns_):
            self.scaling_ = "none"

    def transform(self, X: Data | Rows) -> Matrix:
        """The rows as numbers. Rows that need no change are not copied."""
        return self.numbers(self._later_rows(X))

    def numbers(self, rows: Rows) -> Matrix:
        """`transform`, for rows that are typed already, and whatever `set_output` says."""
        return self.joined(self.views(rows))

    def views(self, rows: Rows) -> list[Matrix]:
        """Each set of features on its own: those of the table or the images, and then each encoder's."""
        encoded = encoded_by(rows, self.encoders_).encoded
        blocks = [
            weighted_ngrams(encoded[each], self.term_weights_, each.word_terms) if each.vocabulary else encoded[each]
            for each in self.encoders_
        ]
        return [self._own_features(rows), *blocks] if rows.numbers.shape[1] or self.categories_ else blocks

    def joined(self, views: list[Matrix]) -> Matrix:
        """One matrix, for methods that cannot weigh the views. A pretrained encoder stands for the others."""
        if len(views) == 1:
            return views[0]
        own, blocks = views[: -len(self.encoders_)], views[-len(self.encoders_) :]
        if self.descriptor_ is not None:
            return blocks[0] if self.encoders_[0].source else np.hstack(views)
        if not own:
            return blocks[0]
        text = blocks[0] * np.sqrt(max(1, len(self.schema_.features) - 1))  # it counts as much as all other columns
        return sparse.hstack([sparse.csr_array(own[0]), text], "csr") if is_sparse(text) else np.hstack([own[0], text])

    def _own_features(self, rows: Rows) -> Matrix:
        if self.descriptor_ is not None:
            return np.asarray(self.descriptor_.transform(as_grey(rows.numbers)))
        X = self._with_flags(rows)
        if self.genes_ is not None:
            return log_normalised(X)[:, self.genes_] @ self.components_.T - self.components_ @ self.mean_
        if self.scaling_ == "tfidf":
            return unit_rows(weighted_counts(X, self.scale_))
        centred = len(self.mean_) > 0
        if centred and is_sparse(X):
            X = X.toarray()
        elif not centred and not is_sparse(X):
            X = sparse.csr_array(X.astype(np.float64))
        if not isinstance(X, np.memmap) or (self.scaling_ == "none" and not has_gaps(X)):
            return self._scaled(X)
        # Mapped rows may not fit in memory, so neither may their scaled form.
        with tempfile.TemporaryFile() as file:
            out = np.memmap(file, np.float64, "w+", shape=X.shape)
        for cut in spans(len(X), 2**18 // X.shape[1] + 1):
            out[cut] = self._scaled(X[cut])
        return out

    def positive(self, rows: Rows) -> Matrix:
        """For estimators of counts: the rows unscaled, with each column that had negative values moved up."""
        if not len(self.mean_) or self.encoders_ or self.genes_ is not None:
            return abs(self.numbers(rows))
        return np.maximum(fill_gaps(self._with_flags(rows), self.mean_) - self.floor_, 0)

    def _tamed(self, X: Matrix, change: Callable[..., Array] = tamed) -> Matrix:
        if not len(self.wild_columns_):
            return X
        X = X.astype(np.result_type(X.dtype, np.float32))
        if is_sparse(X):
            X.data = change(X.data, *self.tame_ranges_)
        else:
            X[:, self.wild_columns_] = change(X[:, self.wild_columns_], *self.tame_ranges_)
        return X

    def _scaled(self, X: Matrix) -> Matrix:
        X = fill_gaps(self._tamed(X), self.mean_)
        if self.scaling_ != "standard":
            return X
        if is_sparse(X):
            return sparse.csr_array(X.multiply(self.scale_))
        X = X - self.mean_
        X *= self.scale_
        return X

    @property
    def summary(self) -> str:
        """The scaling, in a few words."""
        only_text = self.schema_.features and len(self.schema_.of_kind("text")) == len(self.schema_.features)
        parts = [] if only_text else [SCALINGS[self.scaling_]]
        if len(self.wild_columns_):
            where = f" in {listing(self._own_names(None)[self.wild_columns_], 3)}" if len(self.mean_) else ""
            parts.append(f"wild values{where} drawn in")
        if self.encoders_:
            parts.append(f"encoded by {' and by '.join(map(title, self.encoders_))}")
        return ", ".join(parts)

    @property
    def settled_scaling(self) -> str:
        """The `scaling` that repeats this choice on other rows, but still looks for wild values among them."""
        return "shared" if self.scaling_ == "none" and self.scaling != "none" else self.scaling_

    @property
    def reversible(self) -> bool:
        """Whether `inverse_transform` works."""
        return self.scaling_ in ("none", "shared", "standard") and not self.schema_.of_kind("text")

    def inverse_transform(self, X: Matrix) -> Data:
        """Rows in the raw units, with the likeliest value of each nominal column."""
        check_is_fitted(self)
        if not self.reversible:
            raise InputError(f"Rows cannot be brought back from {SCALINGS[self.scaling_]}, or from text.")
        X = X if is_sparse(X) else np.asarray(X)
        if self.scaling_ == "standard":
            X = (
                X / self.scale_ + self.mean_
                if len(self.mean_)
                else sparse.csr_array(X).multiply(1 / self.scale_).tocsr()
            )
        return self._without_flags(self._tamed(X, untamed))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """The names of the number columns, and then one such as "colour_red" for each value of a nominal one."""
        check_is_fitted(self)
        first = self.encoders_[:1]
        encoded = [
            term.strip("\t")
            for each in first
            for term in each.vocabulary or (f"{each.kind}{j}" for j in range(each.width))
        ]
        own = [] if first and first[0].source and self.descriptor_ is not None else self._own_names(input_features)
        return np.array([*own, *encoded], object)

    def _own_names(self, input_features: Sequence[str] | None) -> Array:
        if self.descriptor_ is not None:
            return self.descriptor_.get_feature_names_out()
        if self.genes_ is not None:
            return np.array([f"component{j}" for j in range(len(self.components_))], object)
        names = self.schema_.feature_names if self.schema_.named else [f"x{j}" for j in range(self.n_features_in_)]
        if input_features is not None:
            if len(input_features) != len(names):
                raise InputError(f"input_features should have length equal to number of features ({len(names)}).")
            if self.schema_.named and list(map(str, input_features)) != names:
                raise InputError("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        names = [name for name, kind in zip(names, self.schema_.feature_kinds or names, strict=True) if kind != "text"]
        pairs = list(zip(names, self.categories_ or [None] * len(names), strict=True))
        flags = [f"{name}_{value}" for name, values in pairs for value in values or ()]
        return np.array([name for name, values in pairs if values is None] + flags, object)
