"""One transformer from any raw rows to numbers, with a scaling that suits them."""

from collections.abc import Sequence
from itertools import chain
from typing import Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearwise.data.rows import Rows, training_rows
from nearwise.data.schema import Schema
from nearwise.errors import InputError
from nearwise.features.encoders.table import with_encoders
from nearwise.features.fitting import fit_features
from nearwise.features.reader import TableReader
from nearwise.features.views import IMAGE_SCALINGS, Features
from nearwise.types import Array, Data, Matrix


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

    def __init__(self, scaling: str = "auto") -> None:
        self.scaling = scaling

    def fit(self, X: Data | Rows, y: Data | None = None) -> Self:
        """Learn the categories and the scaling from training rows."""
        self._reset()
        rows = training_rows(X)
        if self.scaling not in IMAGE_SCALINGS:
            rows = with_encoders(rows)[0]
        return self.adopt(fit_features(rows, self.scaling))

    def adopt(self, features: Features) -> Self:
        """Take features that are fitted already."""
        self.features_ = features
        self._note_columns(features.schema)
        return self

    def transform(self, X: Data | Rows) -> Matrix:
        """The rows as numbers. Rows that need no change are not copied."""
        rows = self._later_rows(X)
        return self.features_.numbers(rows)

    def inverse_transform(self, X: Matrix) -> Data:
        """Rows in the raw units, with the likeliest value of each nominal column."""
        check_is_fitted(self)
        return self.features_.inverse(X)

    @property
    def schema_(self) -> Schema:  # type: ignore[override]
        return self.features_.schema

    @property
    def scaling_(self) -> str:
        return self.features_.scaling

    @property
    def summary(self) -> str:
        """The scaling, in a few words."""
        return self.features_.summary

    @property
    def reversible(self) -> bool:
        """Whether `inverse_transform` works."""
        return self.features_.reversible

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """The names of the number columns, and then one such as "colour_red" for each value of a nominal one."""
        check_is_fitted(self)
        if input_features is not None:
            self._check_names(input_features)
        own = self.features_.own_names(input_features)
        encoders = self.features_.for_joining.encoders
        names = [
            [term.strip("\t") for term in each.vocabulary]
            or [f"{each.column or each.kind}{j}" for j in range(each.width)]
            for each in encoders
        ]
        stands_alone = self.schema_.images and encoders and encoders[0].source
        return np.array([*([] if stands_alone else own), *chain(*names)], object)

    def _check_names(self, names: Sequence[str]) -> None:
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to number of features ({self.n_features_in_}).")
        if self.schema_.named and list(map(str, names)) != self.schema_.feature_names:
            raise InputError("input_features is not equal to feature_names_in_.")
