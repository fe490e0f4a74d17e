"""Predict the rows of a file, chunk by chunk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from nearwise.errors import InputError
from nearwise.io.dataset import Layout
from nearwise.io.read import read_queries
from nearwise.model.model import Model
from nearwise.pairwise.executor import spans
from nearwise.prototypes.base import take_rows


@dataclass
class FilePrediction:
    """Iterating yields tables as `Model.answer` gives them, after the file's id column if it has one.

    Afterwards `summary` says what was read, and `accuracy` covers the chunks in which every row had a label.
    """

    model: Any
    path: str | os.PathLike[str]
    top: int = 1
    label: str | None = None
    encoding: str | None = None
    ignore: tuple[str, ...] = ()
    summary: str = ""
    right: int = 0
    labelled: int = 0

    @property
    def accuracy(self) -> float | None:
        return self.right / self.labelled if self.labelled else None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        model = self.model
        if not isinstance(model, Model):
            raise InputError(
                f"This is a bare {type(model).__name__}, which knows nothing of files. "
                "Save a model from fit_model, which also takes an estimator as its method."
            )
        layout = replace(Layout(**model.layout_), text_labels=model.classes_.dtype.kind in "UO")
        rows = 0
        self.right = self.labelled = 0
        for chunk in read_queries(self.path, layout, label=self.label, encoding=self.encoding, ignore=self.ignore):
            count = chunk.X.shape[0]
            named = hasattr(model.preprocessor_, "feature_names_in_")
            X = chunk.X.set_axis(range(chunk.X.shape[1]), axis=1) if hasattr(chunk.X, "iloc") and not named else chunk.X
            cuts = spans(count, 2**24 // len(model.classes_))
            table = pd.concat([model.answer(take_rows(X, cut), self.top) for cut in cuts], ignore_index=True)
            # Names of image files are labels only if they name people that the model knows.
            if chunk.y is not None and not (layout.images and not set(chunk.y) & set(model.classes_.astype(str))):
                self.right += int(model.correct(table["prediction"], chunk.y).sum())
                self.labelled += count
            if chunk.ids is not None:
                table.insert(0, chunk.ids.name, chunk.ids, allow_duplicates=True)
            rows += count
            self.summary = chunk.summary if rows == count else f"{chunk.name}: {rows:,} rows, read in chunks"
            yield table
