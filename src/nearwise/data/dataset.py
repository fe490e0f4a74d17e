"""Rows whose columns have their kinds, with their labels and whatever names them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from nearwise.data.schema import Schema
from nearwise.types import Array, Matrix
from nearwise.words import counted


@dataclass
class Dataset:
    """Rows that were read from a file, with their labels and the kind of each column.

    `read_dataset` makes one. `fit_model` and `compare` take it in place of `X` and `y`.

    Parameters
    ----------
    X : ndarray, CSR matrix or DataFrame
        The features. In a DataFrame, nominal columns are categories. Grey images are a 3-D array, and
        colour ones have a last axis of red, green and blue bytes.
    y : ndarray or None
        The labels, as text or integers. None if there are none.
    name : str
        The file's name, without its suffix.
    schema : Schema
        Each column's kind and values.
    summary : str
        One line that says what was read and what was assumed.
    id_columns : list of Series, default=[]
        The columns that name the rows. They are not features.
    groups : ndarray, optional
        The column that the `groups` of `read_dataset` named.
    test : Dataset, optional
        The `test/` part of a folder that is split into parts.
    notes : list of str, default=[]
        The parts of the `summary` that say which columns and rows were set aside or changed.
    absent : ndarray, optional
        For later cells: whether the file lacks each of the model's genes.

    Attributes
    ----------
    ids : Series or None
        The first of `id_columns`, or None if there is none.

    Examples
    --------
    >>> from nearwise import read_dataset
    >>> data = read_dataset("iris")
    >>> data.name, data.X.shape, data.y[:2].tolist()
    ('iris', (150, 4), ['setosa', 'setosa'])
    """

    X: Matrix | pd.DataFrame
    y: Array | None
    name: str
    schema: Schema
    summary: str
    id_columns: list[pd.Series] = field(default_factory=list)
    groups: Array | None = None
    test: "Dataset | None" = None
    notes: list[str] = field(default_factory=list)
    absent: Array | None = None

    @property
    def ids(self) -> pd.Series | None:
        """The first column that names the rows, or None if there is none."""
        return self.id_columns[0] if self.id_columns else None


@dataclass(frozen=True)
class Choices:
    """What the user says of a table's columns, by their names or their numbers from 1."""

    label: str | None = None
    labelled: bool = True
    ignore: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    groups: str | None = None
    text: tuple[str, ...] = ()
    keep_all: bool = False  # every column is a feature, even one that looks like an id


def summarise(name: str, schema: Schema, n_rows: int, n_classes: int, notes: Iterable[str]) -> str:
    features = counted(schema.n_features, "pixel" if schema.images else "gene" if schema.cells else "feature")
    words = {"category": ("nominal", "nominal"), "date": ("date",), "text": ("text",), "photo": ("photo",)}
    if kinds := [counted(len(found), *word) for kind, word in words.items() if (found := schema.of_kind(kind))]:
        features += f" ({', '.join(kinds)})"
    classes = counted(n_classes, "class", "classes") if n_classes else "no labels"
    if n_classes and schema.label is not None:
        classes += f" in {schema.label!r}"
    rows = counted(n_rows, "image" if schema.images else "row")
    return "; ".join([f"{name}: {rows}, {features}, {classes}", *notes])
