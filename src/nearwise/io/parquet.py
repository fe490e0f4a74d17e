"""Parquet, read with pyarrow. A column of lists, such as embeddings, becomes one column for each place."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nearwise.errors import InputError, import_extra
from nearwise.io import cells
from nearwise.io.grid import column_names
from nearwise.io.source import Request, Table


def read_parquet(request: Request) -> Table:
    pq = import_extra("pyarrow.parquet", "parquet")
    with pq.ParquetFile(request.path) as file:
        schema = file.schema_arrow
        first = next(file.iter_batches(batch_size=1), None)
    if first is None:
        raise InputError("it has no rows of data.")
    saved_index = (schema.pandas_metadata or {}).get("index_columns", [])
    lengths = [_list_length(column) for column in first.columns]
    names: list[str] = []
    nominal, index = set(), []
    for field, length in zip(schema, lengths, strict=True):
        if field.name in saved_index:
            index.append(len(names))
        if length is None and _is_text(field.type):
            nominal.add(len(names))
        name = cells.text(field.name)
        names += [name] if length is None else [f"{name}[{k}]" for k in range(length)]

    def frames(_: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        with pq.ParquetFile(request.path) as file:
            start = 1
            for batch in [file.read()] if n_rows is None else file.iter_batches(batch_size=n_rows):
                parts = [
                    column.to_pandas() if length is None else _spread(column, name, length, start)
                    for column, name, length in zip(batch.columns, schema.names, lengths, strict=True)
                ]
                frame = pd.concat(parts, axis=1, ignore_index=True)
                frame.index += start
                start += len(frame)
                yield frame

    return Table(column_names(names), frames, nominal=nominal, index=index, notes=["Parquet"])


def _is_text(kind: Any) -> bool:
    from pyarrow import types

    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    return not any(test(kind) for test in tests)


def _list_length(column: Any) -> int | None:
    """The length of the first list, in a column of lists of numbers."""
    if not hasattr(column, "value_lengths") or _is_text(column.type.field(0).type):
        return None
    return len(column[0].as_py() or ())


def _spread(column: Any, name: str, length: int, start: int) -> pd.DataFrame:
    import pyarrow.compute as pc

    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    if (wrong := np.flatnonzero(lengths != length)).size:
        raise InputError(
            f"row {start + wrong[0]}, column {name!r}: the list has {lengths[wrong[0]]} values where the "
            f"first has {length}. Make all lists equally long."
        )
    return pd.DataFrame(np.asarray(pc.list_flatten(column)).reshape(len(column), length))
