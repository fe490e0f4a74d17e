"""Predict the rows of a file, chunk by chunk."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nearwise.arrays import spans
from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows
from nearwise.data.values import UNSEEN, label_codes
from nearwise.errors import InputError
from nearwise.io.read import read_queries
from nearwise.model.model import Model
from nearwise.types import Array


@dataclass
class FilePrediction:
    """Iterating yields tables as `Model.answer` gives them, after the file's id column if it has one.

    Afterwards `summary` says what was read, and `accuracy` covers the rows that had a label.
    """

    model: Model
    path: str | os.PathLike[str]
    top: int = 1
    label: str | None = None
    encoding: str | None = None
    ignore: tuple[str, ...] = ()
    transpose: bool = False
    summary: str = ""
    right: int = 0
    labelled: int = 0
    strangers: int = 0  # labelled rows of no class that the model knows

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
        self.right = self.labelled = self.strangers = 0
        chunks = read_queries(
            self.path,
            model.schema_,
            label=self.label,
            encoding=self.encoding,
            ignore=self.ignore,
            transpose=self.transpose,
        )
        for chunk in chunks:
            rows = Rows.of(model.schema_, chunk.X)
            cuts = spans(len(rows), 2**24 // len(model.classes_))
            table = pd.concat([model.answer(rows.take(cut), self.top) for cut in cuts], ignore_index=True)
            if chunk.schema.faces:
                table = table.astype({"prediction": object}).mask(chunk.id_columns[1] == "", axis=0)
                table["prediction"] = table["prediction"].fillna("no face")
            self._count(table["prediction"].to_numpy(), chunk)
            for ids in chunk.id_columns[: 2 if chunk.schema.faces else 1][::-1]:
                table.insert(0, ids.name, ids, allow_duplicates=True)
            self.summary = chunk.summary
            yield table

    def _count(self, answers: Array, chunk: Dataset) -> None:
        if chunk.y is None:
            return
        labelled = ~pd.isna(chunk.y)
        strange = label_codes(self.model.classes_, chunk.y[labelled]) == UNSEEN
        if chunk.schema.images and strange.all():  # the names of image files need not be labels
            return
        self.right += int(self.model.correct(answers[labelled], chunk.y[labelled]).sum())
        self.labelled += int(labelled.sum())
        self.strangers += int(np.count_nonzero(strange))
