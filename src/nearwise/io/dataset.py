"""What a reader returns: the rows, and what a model must remember to read more like them."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from nearwise.types import Array, Data


@dataclass(frozen=True)
class Layout:
    """How the training rows were laid out. It holds only JSON values, to be saved with a model."""

    n_features: int = 0
    columns: tuple[str, ...] | None = None
    nominal: tuple[str, ...] = ()
    label: str | None = None
    images: bool = False
    header: bool = True  # without one, the column names are our own and only positions count
    roles: str = ""  # a letter for each column of the file: x feature, y label, i id, - unused
    id_column: str | None = None
    text_labels: bool = False  # if so, the label "1" stays text in a file that holds no other
    index_base: int | None = None  # of svmlight features

    def __post_init__(self) -> None:
        for field in ("columns", "nominal"):  # JSON gives lists back
            if (names := getattr(self, field)) is not None:
                object.__setattr__(self, field, tuple(names))


@dataclass
class Dataset:
    """Rows read from a file.

    `X` is an array, a CSR matrix, or a DataFrame whose nominal columns are categories; images are a 3-D
    array. `y` holds text or integers. `summary` says in one line what was read and what was assumed.
    """

    X: Data
    y: Array | None
    name: str
    ids: pd.Series | None
    layout: Layout
    summary: str
    groups: Array | None = None


def summarise(name: str, layout: Layout, n_rows: int, y: Array | pd.Categorical | None, notes: Iterable[str]) -> str:
    features = _count(layout.n_features, "pixel" if layout.images else "feature")
    if layout.nominal:
        features += f" ({len(layout.nominal):,} nominal)"
    classes = "no labels" if y is None else _count(len(pd.unique(y)), "class", "classes")
    if y is not None and layout.label is not None:
        classes += f" in {layout.label!r}"
    rows = _count(n_rows, "image" if layout.images else "row")
    return "; ".join([f"{name}: {rows}, {features}, {classes}", *notes])


def listing(names: Iterable[str], limit: int = 8) -> str:
    """Quote names for a message, which must stay short even if there are thousands."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def _count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
