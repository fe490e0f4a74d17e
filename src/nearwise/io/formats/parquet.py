"""Parquet, read with pyarrow: one file, or the parts of a table in a folder."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.table import Table, column_names
from nearwise.errors import import_extra
from nearwise.io.source import Request
from nearwise.types import Json
from nearwise.words import counted


def read_parquet(request: Request, parts: list[Path] | None = None) -> Table:
    datasets = import_extra("pyarrow.dataset", "parquet")
    # Folders such as site=3 hold a column's value in their names.
    folders = {} if parts is None else {"partitioning": "hive", "partition_base_dir": str(request.path)}
    data = datasets.dataset([str(path) for path in parts or [request.path]], format="parquet", **folders)
    names, saved = data.schema.names, data.schema.pandas_metadata or {}
    declared = {each["field_name"] for each in saved.get("columns", []) if each["pandas_type"] == "categorical"}

    def frames(_: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        start = 1
        for batch in [data.to_table()] if n_rows is None else data.to_batches(batch_size=n_rows):
            columns = (column.to_pandas(integer_object_nulls=True) for column in batch.columns)
            frame = pd.concat(columns, axis=1, ignore_index=True)
            frame.index += start
            start += len(frame)
            if len(frame) or n_rows is None:
                yield frame

    in_files = next(data.get_fragments()).physical_schema.names
    from_folders = [j for j, name in enumerate(names) if name not in in_files]
    return Table(
        column_names(map(cells.text, names)),
        frames,
        nominal=[j for j, name in enumerate(names) if name in declared],
        index=[j for j, name in enumerate(names) if name in saved.get("index_columns", [])],
        label=_last_saved(names, saved) if from_folders else None,
        notes=["Parquet" if parts is None else f"Parquet, {counted(len(parts), 'file')}"],
    )


def _last_saved(names: list[str], saved: Json) -> int | None:
    """A column from the folders' names stands last, but that does not make it the label."""
    if any(name.lower() in roles.LABEL_NAMES for name in names):
        return None
    order = [
        each["field_name"] for each in saved.get("columns", []) if each["field_name"] not in saved["index_columns"]
    ]
    return names.index(order[-1]) if order and order[-1] in names else None
