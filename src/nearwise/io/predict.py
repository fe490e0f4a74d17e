"""Predict the rows of a file, chunk by chunk."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows
from nearwise.data.values import UNSEEN, label_codes
from nearwise.errors import NoRowsError
from nearwise.io.modelfile import predictor_of
from nearwise.io.read import read_queries
from nearwise.runtime.answers import SET_SEPARATOR
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.predictor import Predictor
from nearwise.types import Json

if TYPE_CHECKING:
    from nearwise.training.model import Model

_NO_FACE = "no face"


@dataclass
class FilePrediction:
    """The answers of a model for the rows of a file, chunk by chunk.

    Iterating reads the file, and yields DataFrames as `Model.answer` gives them, with the file's id column first if
    it has one. Delimited text, Parquet and `.npy` are read in chunks, so they need not fit in memory. Columns are
    matched to the training columns by name, or by position if there are no names. Read `summary`, `accuracy` and
    `outcome` after the iteration.

    Parameters
    ----------
    model : Model
        A fitted `Model`. A bare estimator is refused, since it knows nothing of columns.
    path : str or path-like
        Anything that `read_dataset` reads, with or without labels.
    top : int, default=1
        How many classes to give for each row, the likeliest first.
    label : str, optional
        The column or the file that holds the true labels, if they are not where they were in training.
    encoding : str, optional
        The text's encoding, if it is misjudged.
    ignore : tuple of str, default=()
        Columns to leave out.
    transpose : bool, default=False
        Whether the file has a row for each feature, and a column for each sample.
    precision : float, optional
        The share of answers that should be right, such as 0.99. Rows that are too doubtful for it are refused.
    coverage : float, optional
        Adds the column `set`: classes that include the true one for about this share of rows.
    explain : bool, default=False
        Whether to add the column `because`: up to three training rows or prototypes that did most for the answer.
    reject : float, optional
        The share of known-class rows to turn away as unfamiliar, in place of the model's own.
    summary : str, default=""
        One line that says what was read. The iteration sets it, so leave it out.
    counts : Counter, optional
        Tallies such as "rows", "refused", "right" and "wrong". The iteration sets them, so leave them out.

    Attributes
    ----------
    labelled : int
        The count of rows that had a label.
    right : int
        How many of those were answered right.
    accuracy : float or None
        Their ratio, or None if no row had a label.
    outcome : list of str
        What became of the rows, in sentences that tell refusals from errors.

    Examples
    --------
    >>> from nearwise import fit_model, read_dataset
    >>> model = fit_model(read_dataset("iris"), method="knn")
    >>> prediction = FilePrediction(model, "iris")
    >>> table = pd.concat(prediction)
    >>> table.columns.tolist(), prediction.labelled, prediction.accuracy > 0.9
    (['prediction', 'confidence'], 150, True)
    """

    model: "Model | Predictor"
    path: str | os.PathLike[str]
    top: int = 1
    label: str | None = None
    encoding: str | None = None
    ignore: tuple[str, ...] = ()
    transpose: bool = False
    precision: float | None = None
    coverage: float | None = None
    explain: bool = False
    reject: float | None = None
    summary: str = ""
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def right(self) -> int:
        """How many of the rows that had a label were answered right."""
        return self.counts["right"]

    @property
    def labelled(self) -> int:
        """The count of rows that had a label."""
        return self.counts["labelled"]

    @property
    def accuracy(self) -> float | None:
        """The share of right answers among the rows that had a label, or None if none had."""
        return self.right / self.labelled if self.labelled else None

    def __iter__(self) -> Iterator[pd.DataFrame]:
        model = predictor_of(self.model)
        self.counts.clear()
        try:
            yield from map(self._table, self._chunks(model))
        except NoRowsError:
            self.summary = f"{self.path}: no rows"
            yield self._answers(model, model.blank())[:0]

    def _chunks(self, model: Predictor) -> Iterator[Dataset]:
        return read_queries(
            self.path,
            model.features.schema,
            label=self.label,
            encoding=self.encoding,
            ignore=self.ignore,
            transpose=self.transpose,
            classes=model.classes,
        )

    def _table(self, chunk: Dataset) -> pd.DataFrame:
        if isinstance(self.model, Predictor):
            model, rows = self.model, Rows.of(self.model.features.schema, chunk.X)
        else:
            model, rows = self.model.reader_of(chunk)
        self.summary = chunk.summary
        if model is not predictor_of(self.model):
            self.summary += f"; fitted again on the other genes. {model.decision.verdict}"
        answers = (self._answers(model, model.inputs(rows.take(cut))) for cut in model.batches(len(rows)))
        table = pd.concat(answers, ignore_index=True)
        boxes = [ids for ids in chunk.id_columns if chunk.schema.faces and ids.name == "box"]
        for box in boxes:
            table = table.astype({"prediction": object}).mask(box == "", axis=0)
            table["prediction"] = table["prediction"].fillna(_NO_FACE)
        self._count(table, chunk)
        if self.coverage is not None:
            table["set"] = table["set"].map(lambda names: SET_SEPARATOR.join(map(str, names)), na_action="ignore")
        for ids in [*boxes, *chunk.id_columns[:1]]:
            table.insert(0, ids.name, ids, allow_duplicates=True)
        return table

    def _answers(self, model: Predictor, inputs: Inputs) -> pd.DataFrame:
        table = model.answer(inputs, self.top, self.precision, self.coverage, self.reject)
        if self.explain:
            reasons = model.explain(inputs).sort_values("contribution", ascending=False, kind="stable")
            reasons = reasons.groupby("query").head(3)
            table["because"] = (
                pd.Series(map(_reason, reasons.to_dict("records")), reasons["query"]).groupby(level=0).agg("; ".join)
            )
        return table

    def _count(self, table: pd.DataFrame, chunk: Dataset) -> None:
        model, counts = predictor_of(self.model), self.counts
        refusals = [model.unknown, _NO_FACE] if chunk.schema.faces else [model.unknown]
        counts.update(rows=len(table), refused=int(table["prediction"].isin(refusals).sum()))
        if chunk.y is None:
            return
        table, labels = table[~pd.isna(chunk.y)], chunk.y[~pd.isna(chunk.y)]
        codes = label_codes(model.classes, labels)
        if chunk.schema.images and (codes == UNSEEN).all():  # the names of image files need not be labels
            return
        right, refused = model.correct(table["prediction"], labels), table["prediction"].isin(refusals).to_numpy()
        counts.update(labelled=len(table), right=int(right.sum()), strangers=int(np.sum(codes == UNSEEN)))
        counts.update(wrong=int(np.sum(~right & ~refused)), right_answers=int(np.sum(right & ~refused)))
        if self.coverage is not None:
            pairs = zip(codes, table["set"], strict=True)
            counts.update(
                covered=sum(
                    code != UNSEEN and isinstance(names, list) and model.classes[code] in names for code, names in pairs
                )
            )

    @property
    def outcome(self) -> list[str]:
        """What became of the rows, in words."""
        counts, lines = self.counts, []
        answered = counts["right_answers"] + counts["wrong"]
        if self.precision is not None and (shortfall := predictor_of(self.model).decision.shortfall(self.precision)):
            lines.append(shortfall)
        if counts["rows"] and (self.precision is not None or counts["refused"]):
            lines.append(
                f"Answered {1 - counts['refused'] / counts['rows']:.1%} of the rows, and refused {counts['refused']:,}."
            )
        if self.accuracy is not None:
            lines.append(f"Accuracy: {self.accuracy:.2%} ({self.right:,} of {self.labelled:,})")
        if 0 < answered < self.labelled:
            refusals = self.labelled - self.right - counts["wrong"]
            lines.append(
                f"Of the answers, {counts['right_answers'] / answered:.2%} were right. "
                f"Errors: {counts['wrong']:,}. Refusals of known classes: {refusals:,}."
            )
        if self.coverage is not None and self.labelled:
            lines.append(f"The sets hold the label for {counts['covered'] / self.labelled:.1%} of the rows.")
        if counts["strangers"]:
            lines.append(f"Rows whose label is no class of the model: {counts['strangers']:,}.")
        return lines


def _reason(line: Json) -> str:
    number = f"row {line['row']}" if "row" in line else f"prototype {line['prototype']}"
    name = line.get("id") or ("an added example" if line.get("row") == -1 else number)
    words = f": {textwrap.shorten(line['text'], 80, placeholder=' ...')}" if "text" in line else ""
    return f"{name} ({line['label']}){words}"
