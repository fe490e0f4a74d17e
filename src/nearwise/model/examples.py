"""The training rows that the default model keeps, to explain its answers and to take updates."""

from dataclasses import dataclass, replace

import numpy as np

from nearwise.data.images import shrunk
from nearwise.data.rows import Rows
from nearwise.data.training import TrainingData
from nearwise.features.columns import has_gaps
from nearwise.features.encoders.table import encoded_by
from nearwise.features.preprocessor import Preprocessor
from nearwise.types import Array, Matrix, is_sparse

MOST_BYTES = 2**27
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Examples:
    numbers: Matrix  # with 0 for a gap, since a model file holds only finite numbers
    gaps: Array
    categories: Array
    texts: list[list[str]]
    vectors: list[Array | None]  # of each encoder; n-grams are counted again
    ids: list[str] | None
    codes: Array
    groups: Array | None
    source: Array  # each one's number among the user's rows; −1 for an extra, such as a class's name
    whole: bool = True  # if not, they are only a sample

    @classmethod
    def of(cls, data: TrainingData, source: Array) -> "Examples":
        rows = data.rows
        numbers = shrunk(rows.numbers) if rows.schema.images else rows.numbers
        vectors = [None if is_sparse(each) else each for each in rows.encoded.values()]
        size = sum((each.data if is_sparse(each) else each).nbytes for each in (numbers, *vectors) if each is not None)
        if size > MOST_BYTES and len(data) > _SAMPLE:
            some = np.arange(0, len(data), -(-len(data) // _SAMPLE))
            return replace(
                cls.of(replace(data, rows=rows.take(some), codes=data.codes[some], groups=None), source[some]),
                whole=False,
            )
        numbers = numbers.copy() if is_sparse(numbers) else np.array(numbers, order="C")
        values = numbers.data if is_sparse(numbers) else numbers.reshape(-1)
        gaps = np.flatnonzero(np.isnan(values)) if has_gaps(numbers) else np.zeros(0, int)
        values[gaps] = 0
        ids = None if rows.ids is None else rows.ids.tolist()
        return cls(numbers, gaps, rows.categories, rows.texts.T.tolist(), vectors, ids, data.codes, data.groups, source)

    def data(self, preprocessor: Preprocessor, classes: Array) -> TrainingData:
        numbers = self.numbers
        if len(self.gaps):
            numbers = numbers.copy()
            (numbers.data if is_sparse(numbers) else numbers.reshape(-1))[self.gaps] = np.nan
        texts = np.array(self.texts, object).reshape(len(self.texts), len(self.codes)).T
        encoded = {
            each: kept for each, kept in zip(preprocessor.encoders_, self.vectors, strict=True) if kept is not None
        }
        ids = None if self.ids is None else np.array(self.ids, object)
        rows = Rows(preprocessor.schema_, numbers, self.categories, texts, encoded, ids)
        return TrainingData(
            encoded_by(rows, preprocessor.encoders_), classes, self.codes, self.groups, extras=self.source < 0
        )

    def described(self, places: Array) -> dict[str, Array]:
        """The columns that name some of them in an explanation."""
        columns = {"row": self.source[places]}
        if self.ids is not None:
            columns["id"] = np.array([self.ids[place] for place in places], object)
        if self.texts:
            columns["text"] = np.array(
                [" ".join(filter(None, (each[place] for each in self.texts))) for place in places], object
            )
        return columns
