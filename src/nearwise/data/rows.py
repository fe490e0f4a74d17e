"""Features as plain arrays, one for each kind. A table is converted once, and every fold takes its rows from these."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from nearwise.data import cells
from nearwise.data.converter import Converter
from nearwise.data.dataset import Choices, Dataset
from nearwise.data.dates import to_seconds
from nearwise.data.encoder import Encoder
from nearwise.data.frames import to_texts
from nearwise.data.groups import group_names
from nearwise.data.images import as_colour, shrunk
from nearwise.data.learning import learn
from nearwise.data.matrices import with_genes_matched
from nearwise.data.photos import as_images, photos_in
from nearwise.data.schema import NUMERIC, Schema
from nearwise.data.table import Table, frame_table, in_memory, whole
from nearwise.data.values import UNSEEN
from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix, Sparse, is_sparse


@dataclass(frozen=True, eq=False)
class Rows:
    schema: Schema
    numbers: Matrix  # numbers, vectors and dates as seconds, with NaN for gaps; or a stack of images
    categories: Array  # rows x nominal columns: each value's place in its column's values, or UNSEEN
    texts: Array  # rows x text columns
    encoded: Mapping[Encoder, Matrix] = field(default_factory=dict)  # each encoder's vectors of the texts or images
    id_columns: Mapping[str, Array] = field(default_factory=dict)  # as text, with "" for a row that has none
    groups: Array | None = None  # the names of the groups that the user gave, in the same form
    gradients: Array | None = None  # of images: their gradient histograms, once those are computed
    # By column: the photos of a table, and the values of a wordy category as typed. A model keeps neither.
    sources: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Schema, X: Matrix | pd.DataFrame) -> "Rows":
        """From features that the schema has typed already."""
        if not isinstance(X, pd.DataFrame):
            X = as_colour(X) if X.ndim == 4 else X
            return cls(schema, X, np.empty((X.shape[0], 0), np.int32), np.empty((X.shape[0], 0), object))
        if X.columns.tolist() != schema.feature_names:
            raise InputError("The data set's columns were changed after reading. Pass its X and y instead.")
        kinds = np.array(schema.feature_kinds)
        categories = np.empty((len(X), np.count_nonzero(kinds == "category")), np.int32)
        for place, column in enumerate(schema.of_kind("category")):
            codes, spellings = pd.factorize(X[column.name])
            categories[:, place] = pd.Index(column.values, object).get_indexer([*spellings, ""])[codes]
        texts = X.loc[:, kinds == "text"].to_numpy(object) if "text" in kinds else np.empty((len(X), 0), object)
        sources = {column.name: X[column.name].to_numpy(object) for column in schema.of_kind("photo")}
        sources |= {column.name: to_texts(X[column.name]) for column in schema.features if column.wordy}
        numbers = _numbers(X if schema.is_numeric else X.loc[:, np.isin(kinds, NUMERIC)])
        return cls(schema, numbers, categories, texts, sources=sources)

    @classmethod
    def of_dataset(cls, dataset: Dataset, groups: Data | None = None) -> "Rows":
        """With the ids and groups. More `groups` may come beside the data set."""
        rows = cls.of(dataset.schema, dataset.X)
        id_columns = {str(ids.name): ids.to_numpy(object) for ids in dataset.id_columns}
        return replace(rows, id_columns=id_columns, groups=group_names(len(rows), dataset.groups, groups))

    @classmethod
    def of_matrix(cls, X: Matrix) -> "Rows":
        return cls.of(Schema(X.shape[1]), X)

    @classmethod
    def of_texts(cls, schema: Schema, texts: Sequence[str]) -> "Rows":
        """For a schema that has only text. Any columns after the first stay empty."""
        table = np.full((len(texts), len(schema.features)), "", object)
        table[:, 0] = texts
        return cls(schema, np.empty((len(texts), 0)), np.empty((len(texts), 0), np.int32), table)

    @property
    def ids(self) -> Array | None:
        """The first column that names the rows."""
        return next(iter(self.id_columns.values()), None)

    def described(self) -> dict[str, Array]:
        """The columns by which a person knows the rows."""
        columns = {} if self.ids is None else {"id": self.ids}
        if self.texts.size:
            columns["text"] = np.array([" ".join(filter(None, parts)) for parts in self.texts], object)
        return columns

    def __len__(self) -> int:
        return len(self.categories)

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(
            self.schema,
            self.numbers[rows],
            self.categories[rows],
            self.texts[rows],
            {encoder: vectors[rows] for encoder, vectors in self.encoded.items()},
            {name: ids[rows] for name, ids in self.id_columns.items()},
            None if self.groups is None else self.groups[rows],
            None if self.gradients is None else self.gradients[rows],
            {name: values[rows] for name, values in self.sources.items()},
        )

    def words_in(self, name: str) -> Array:
        """The cells of a text column, or of a wordy category."""
        if name in self.sources:
            return self.sources[name]
        texts, categories = ([column.name for column in self.schema.of_kind(kind)] for kind in ("text", "category"))
        if name in texts:
            return self.texts[:, texts.index(name)]
        place = categories.index(name)
        return np.array([*self.schema.of_kind("category")[place].values, ""], object)[self.categories[:, place]]

    def as_new_to(self, training: "Rows", among: Array | slice) -> "Rows":
        """Without the category values and n-grams that `training[among]` lacks, as a model reads later rows.

        The schema and the vocabulary were made from all rows, so they know more of held-out rows than of later ones.
        """
        categories = self.categories.copy()
        for column, known in zip(categories.T, training.categories[among].T, strict=True):
            column[~np.isin(column, known)] = UNSEEN
        encoded = {
            encoder: _in_used_columns(vectors, training.encoded[encoder][among]) if is_sparse(vectors) else vectors
            for encoder, vectors in self.encoded.items()
        }
        return replace(self, categories=categories, encoded=encoded)

    def related_to(self, others: "Rows") -> Array:
        """Whether each row shares a group or an id with any of the others."""
        pairs = [(ids, others.id_columns.get(name)) for name, ids in self.id_columns.items()]
        related = np.zeros(len(self), bool)
        for own, theirs in [(self.groups, others.groups), *pairs]:
            if own is not None and theirs is not None:
                related |= pd.Index(own).isin(theirs) & (own != "")
        return related

    def table(self, categorical: bool = True) -> Matrix | pd.DataFrame:
        """In the form of `Dataset.X`; without `categorical`, nominal columns are plain text."""
        schema = self.schema
        if not schema.columns or is_sparse(self.numbers) or (schema.is_numeric and not schema.named):
            return self.numbers.copy()
        names, kinds = np.array(schema.feature_names, object), np.array(schema.feature_kinds)
        frame = pd.DataFrame(self.numbers, columns=names[np.isin(kinds, NUMERIC)], copy=True)
        for column in schema.of_kind("date"):
            frame[column.name] = pd.to_datetime(frame[column.name].round(3), unit="s")
        others = dict(zip(names[kinds == "text"], self.texts.T, strict=True))
        others |= {name: self.sources.get(name, np.full(len(self), None)) for name in names[kinds == "photo"]}
        for column, codes in zip(schema.of_kind("category"), self.categories.T, strict=True):
            values = pd.Categorical.from_codes(codes, column.values)
            values = values.remove_categories("") if "" in column.values else values
            others[column.name] = values if categorical else np.asarray(values)
        frame = pd.concat([frame, pd.DataFrame(others, index=frame.index)], axis=1)[names]
        return frame if schema.named else frame.set_axis(range(len(names)), axis=1)


def _numbers(frame: pd.DataFrame) -> Array:
    dtypes = frame.dtypes.tolist()
    if dated := [place for place, dtype in enumerate(dtypes) if dtype.kind in "mM"]:
        frame = frame.copy(deep=False)
        for place in dated:
            frame.isetitem(place, to_seconds(frame.iloc[:, place]))
    values = frame.to_numpy() if dtypes else np.empty((len(frame), 0))
    values = values if values.dtype.kind in "fiub" else frame.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "f" and (infinite := np.isinf(values).any(axis=0)).any():
        raise InputError(f"Column {frame.columns[infinite.argmax()]!r} holds an infinite value. Correct or empty it.")
    return values


def _in_used_columns(counts: Sparse, training: Sparse) -> Sparse:
    used = np.bincount(training.indices, minlength=counts.shape[1]) > 0
    counts = counts.copy()
    counts.data *= used[counts.indices]
    counts.eliminate_zeros()
    return counts


def stacked(parts: Sequence[Rows]) -> Rows:
    """One after the other, under the first one's schema. Images of unlike sizes are all shrunk to one."""

    def names(columns: Iterable[Array | None]) -> Array:
        pairs = zip(parts, columns, strict=True)
        return np.concatenate([np.full(len(part), "", object) if own is None else own for part, own in pairs])

    numbers = [part.numbers for part in parts]
    if parts[0].schema.images and len({each.shape[1:] for each in numbers}) > 1:
        numbers = [shrunk(each) for each in numbers]
    shared = [encoder for encoder in parts[0].encoded if all(encoder in part.encoded for part in parts)]
    id_names = dict.fromkeys(name for part in parts for name in part.id_columns)
    shared_sources = [name for name in parts[0].sources if all(name in part.sources for part in parts)]
    gradients = [part.gradients for part in parts if part.gradients is not None]
    return Rows(
        parts[0].schema,
        _joined(numbers),
        _joined([part.categories for part in parts]),
        _joined([part.texts for part in parts]),
        {encoder: _joined([part.encoded[encoder] for part in parts]) for encoder in shared},
        {name: names(part.id_columns.get(name) for part in parts) for name in id_names},
        None if all(part.groups is None for part in parts) else names(part.groups for part in parts),
        _joined(gradients) if len(gradients) == len(parts) else None,
        {name: _joined([part.sources[name] for part in parts]) for name in shared_sources},
    )


def _joined(pieces: list[Matrix]) -> Matrix:
    """Sparse or dense, as the first piece is."""
    if is_sparse(pieces[0]):
        return sparse.vstack([sparse.csr_array(piece) for piece in pieces], format="csr")
    return np.concatenate([piece.toarray() if is_sparse(piece) else piece for piece in pieces])


def as_dataset(X: Data, keep_all: bool = False, y: Data | None = None) -> Dataset:
    """Training rows in any form, under the schema that suits them and any labels."""
    if isinstance(X, Dataset):
        return X
    source = in_memory(X)
    if isinstance(source, Table):
        with _errors_of_x():
            labels = y if isinstance(y, pd.Series) else pd.Series(y) if np.asarray(y, object).ndim == 1 else None
            return _photos_as_images(learn(source, Choices(labelled=False, keep_all=keep_all), labels=labels), True)
    schema = Schema(math.prod(source.shape[1:3]), images=source.ndim > 2, colour=source.ndim == 4)
    return Dataset(source, None, "The data", schema, "")


def _photos_as_images(dataset: Dataset, colour: bool) -> Dataset:
    if not dataset.schema.is_photos:
        return dataset
    from nearwise.data.pixels import stack_of

    return as_images(dataset, stack_of(photos_in(dataset), colour))


def training_rows(X: Data | Rows) -> Rows:
    """For an estimator that takes every column as a feature."""
    if isinstance(X, Rows):
        return X
    data = as_dataset(X, keep_all=True)
    return Rows.of(data.schema, data.X)


def later_dataset(X: Data, schema: Schema, reader: str = "the model") -> Dataset:
    """Later rows in any form, typed as the training rows were."""
    if isinstance(X, Dataset):
        if (
            X.schema.columns is schema.columns
            and X.schema.images == schema.images
            and (X.schema is schema or schema.columns)
        ):
            return X
        if X.schema.cells and schema.named:
            counts, absent = with_genes_matched(X.X, X.schema.feature_names, schema)
            return replace(X, X=counts, schema=schema, absent=absent)
        return replace(X, X=later_dataset(X.X, schema, reader).X, schema=schema)
    source = in_memory(X)
    if not isinstance(source, Table):
        if schema.colour and source.ndim == 3 and source.shape[2] in (3, 4):  # one photo
            source = source[None]
        if schema.images != (source.ndim > 2):
            wanted = "images x height x width" if schema.images else "rows x features"
            raise InputError(f"X has the shape {source.shape}, but {reader} was fitted on {wanted}.")
        if schema.images or (schema.is_numeric and source.shape[1] == schema.n_features):
            return Dataset(source, None, "X", schema, "")
        if source.shape[1] not in (schema.n_features, len(schema.columns)):
            raise InputError(
                f"X has {source.shape[1]} features, but {reader} is expecting {schema.n_features} features as input."
            )
        source = frame_table(pd.DataFrame(source.toarray() if is_sparse(source) else source))
    with _errors_of_x():
        later = Converter(_as_numbered(source, schema), schema, Choices()).in_memory()
        return replace(_photos_as_images(later, schema.colour), schema=schema) if schema.images else later


def _as_numbered(table: Table, schema: Schema) -> Table:
    """The columns 0, 1, 2 ... are names after all if the training rows had such names in some order."""
    numbers = [str(j) for j in range(len(table.names))]
    if not table.header and schema.named and set(schema.feature_names) <= set(numbers):
        return replace(table, names=numbers, header=True)
    if table.header and not schema.named and set(table.names) == set(numbers):
        frame = next(table.frames((), None)).iloc[:, np.argsort([int(name) for name in table.names])]
        return replace(table, names=numbers, frames=whole(frame.set_axis(range(len(numbers)), axis=1)))
    return table


def later_rows(X: Data | Rows, schema: Schema, reader: str = "the model") -> Rows:
    if isinstance(X, Rows):
        return X
    X = [X] if isinstance(X, str) else X
    if (
        schema.feature_kinds == ["text"]
        and isinstance(X, list)
        and X
        and all(isinstance(each, str | None) for each in X)
    ):
        # A table would take longer to make than one text takes to answer.
        return Rows.of_texts(
            schema, ["" if (text := cells.text(each or "")) in cells.TEXT_GAPS else text for each in X]
        )
    return Rows.of(schema, later_dataset(X, schema, reader).X)


@contextmanager
def _errors_of_x() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use X: {error}") from None
