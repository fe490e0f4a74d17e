"""Predict the rows of a file, chunk by chunk."""

import os
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nearwise.arrays import spans
from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows
from nearwise.data.values import UNSEEN, label_codes
from nearwise.errors import InputError
from nearwise.features.encoders.table import encoded_by
from nearwise.io.read import read_queries
from nearwise.model.answers import SET_SEPARATOR
from nearwise.model.model import Model
from nearwise.types import Json


@dataclass
class FilePrediction:
    """Iterating yields tables as `Model.answer` gives them, after the file's id column if it has one.

    Afterwards `summary` says what was read, `accuracy` covers the rows that had a label, and `outcome` tells
    refusals from errors. `explain` adds the column `because`.
    """

    model: Model
    path: str | os.PathLike[str]
    top: int = 1
    label: str | None = None
    encoding: str | None = None
    ignore: tuple[str, ...] = ()
    transpose: bool = False
    precision: float | None = None
    coverage: float | None = None
    explain: bool = False
    summary: str = ""
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def right(self) -> int:
        return self.counts["right"]

    @property
    def labelled(self) -> int:
        return self.counts["labelled"]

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
        self.counts.clear()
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
            table = pd.concat([self._answers(rows.take(cut)) for cut in cuts], ignore_index=True)
            if chunk.schema.faces:
                table = table.astype({"prediction": object}).mask(chunk.id_columns[1] == "", axis=0)
                table["prediction"] = table["prediction"].fillna("no face")
            self._count(table, chunk)
            if self.coverage is not None:
                table["set"] = table["set"].map(lambda names: SET_SEPARATOR.join(map(str, names)), na_action="ignore")
            for ids in chunk.id_columns[: 2 if chunk.schema.faces else 1][::-1]:
                table.insert(0, ids.name, ids, allow_duplicates=True)
            self.summary = chunk.summary
            yield table

    def _answers(self, rows: Rows) -> pd.DataFrame:
        rows = encoded_by(rows, self.model.preprocessor_.encoders_)
        table = self.model.answer(rows, self.top, self.precision, self.coverage)
        if self.explain:
            reasons = self.model.explain(rows).sort_values("contribution", ascending=False, kind="stable")
            reasons = reasons.groupby("query").head(3)
            table["because"] = (
                pd.Series(map(_reason, reasons.to_dict("records")), reasons["query"]).groupby(level=0).agg("; ".join)
            )
        return table

    def _count(self, table: pd.DataFrame, chunk: Dataset) -> None:
        model, counts = self.model, self.counts
        counts.update(rows=len(table), refused=int((table["prediction"] == model.unknown_).sum()))
        if chunk.y is None:
            return
        table, labels = table[~pd.isna(chunk.y)], chunk.y[~pd.isna(chunk.y)]
        codes = label_codes(model.classes_, labels)
        if chunk.schema.images and (codes == UNSEEN).all():  # the names of image files need not be labels
            return
        right, refused = model.correct(table["prediction"], labels), (table["prediction"] == model.unknown_).to_numpy()
        counts.update(labelled=len(table), right=int(right.sum()), strangers=int(np.sum(codes == UNSEEN)))
        counts.update(wrong=int(np.sum(~right & ~refused)), right_answers=int(np.sum(right & ~refused)))
        if self.coverage is not None:
            pairs = zip(codes, table["set"], strict=True)
            counts.update(
                covered=sum(
                    code != UNSEEN and isinstance(names, list) and model.classes_[code] in names
                    for code, names in pairs
                )
            )

    @property
    def outcome(self) -> list[str]:
        """What became of the rows, in words."""
        counts, lines = self.counts, []
        answered = counts["right_answers"] + counts["wrong"]
        calibration = self.model.calibration_
        if self.precision is not None and calibration and calibration.least_confidence(self.precision) > 1:
            lines.append(
                f"A precision of {100 * self.precision:g}% is out of reach: no confidence gave it on held-out rows."
            )
        if self.precision is not None or counts["refused"]:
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
