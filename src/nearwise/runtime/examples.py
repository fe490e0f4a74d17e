"""The training rows that the default model keeps, to explain its answers and to take updates."""

from dataclasses import dataclass, replace

import numpy as np

from nearwise.arrays import evenly
from nearwise.data.images import shrunk
from nearwise.data.rows import Rows
from nearwise.features.columns import has_gaps
from nearwise.features.views import Features
from nearwise.pairwise.space import Space
from nearwise.runtime.inputs import Inputs
from nearwise.runtime.record import Record
from nearwise.types import Array, Matrix, is_sparse


@dataclass(frozen=True, eq=False)
class StoredRows(Record):
    """`Rows`, in the form that a model file holds."""

    numbers: Matrix  # with 0 for a gap, since a model file holds only finite numbers; images are small and grey
    gaps: Array  # their places among the values
    categories: Array
    texts: list[list[str]]  # of each text column
    vectors: list[Array]  # of each encoder but the n-grams, which are counted again
    id_columns: dict[str, list[str]]
    groups: list[str] | None

    @classmethod
    def of(cls, rows: Rows) -> "StoredRows":
        numbers = shrunk(rows.numbers) if rows.schema.images else rows.numbers
        numbers = numbers.copy() if is_sparse(numbers) else np.array(numbers, order="C")
        gaps = np.flatnonzero(np.isnan(_values(numbers))) if has_gaps(numbers) else np.zeros(0, int)
        _values(numbers)[gaps] = 0
        return cls(
            numbers,
            gaps,
            rows.categories,
            rows.texts.T.tolist(),
            [vectors for vectors in rows.encoded.values() if not is_sparse(vectors)],
            {name: ids.tolist() for name, ids in rows.id_columns.items()},
            None if rows.groups is None else rows.groups.tolist(),
        )

    def restored(self, features: Features) -> Rows:
        """Without their n-grams."""
        numbers = self.numbers
        if len(self.gaps):
            numbers = numbers.copy()
            _values(numbers)[self.gaps] = np.nan
        encoders = [each for each in features.encoders if not each.vocabulary]
        return Rows(
            features.schema,
            numbers,
            self.categories,
            np.array(self.texts, object).reshape(len(self.texts), len(self.categories)).T,
            dict(zip(encoders, self.vectors, strict=True)),
            {name: np.array(ids, object) for name, ids in self.id_columns.items()},
            None if self.groups is None else np.array(self.groups, object),
        )


def _values(X: Matrix) -> Array:
    return X.data if is_sparse(X) else X.reshape(-1)


@dataclass(frozen=True, eq=False)
class Examples(Record):
    rows: StoredRows
    codes: Array  # each row's place among the model's classes
    numbers: Array
    origins: Array
    trained: Array  # False for later copies, and for unlabelled rows that got no clear label
    whole: bool  # if not, they are only a sample

    def inputs(self, features: Features, most: int | None = None) -> Inputs:
        """The rows that trained, or at most so many of them."""
        return Inputs(self._trained(features, most), features)

    def space(self, features: Features | None, most: int | None = None) -> Space:
        assert features is not None
        return Inputs(self._trained(features, most), features.for_joining).space

    def _trained(self, features: Features, most: int | None) -> Rows:
        rows, places = self.rows.restored(features), evenly(np.flatnonzero(self.trained), most)
        return rows if len(places) == len(rows) else rows.take(places)

    def described(self, places: Array) -> dict[str, Array]:
        """The columns that name some of them in an explanation. An added row has the number −1."""
        texts = np.array([[column[place] for column in self.rows.texts] for place in places], object)
        id_columns = {
            name: np.array([ids[place] for place in places], object) for name, ids in self.rows.id_columns.items()
        }
        named = replace(Rows.of_matrix(np.empty((len(places), 0))), texts=texts, id_columns=id_columns)
        return {"row": np.maximum(self.numbers[places], -1), **named.described()}
