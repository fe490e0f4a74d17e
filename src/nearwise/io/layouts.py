"""Tables as people lay them out: with blank rows, with a row for each feature, or with their labels in another."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.dataset import Choices
from nearwise.data.frames import id_series
from nearwise.data.label_column import TOTALS
from nearwise.data.numbers import to_numbers
from nearwise.data.schema import Schema
from nearwise.data.table import Arrays, Table, column_names, whole
from nearwise.data.values import UNSEEN, Vocabulary
from nearwise.errors import InputError, NoRowsError
from nearwise.types import Array
from nearwise.words import counted, listing


def blank_rows(frame: pd.DataFrame) -> Array:
    """The places of the rows in which no cell holds anything."""
    blank = np.arange(len(frame))
    for j, dtype in enumerate(frame.dtypes):  # a column of numbers usually settles it at once
        if dtype.kind in "iufb" and blank.size:
            blank = blank[pd.isna(frame[j].to_numpy())[blank]]
    for j in reversed(frame.columns) if blank.size else ():
        column = frame[j].iloc[blank]
        blank = blank[(column.isna() | column.astype(object).map(lambda cell: not str(cell).strip())).to_numpy(bool)]
        if not blank.size:
            break
    return blank


def filled(table: Table) -> Table:
    """For learning: without its blank rows, and refused if it has no other or ends in totals."""

    def frames(verbatim: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        (frame,) = table.frames(verbatim, None)
        if (blank := blank_rows(frame)).size:
            frame = frame.drop(index=frame.index[blank])
        if not len(frame):
            raise NoRowsError("it has no rows of data.")
        _refuse_totals(frame, table)
        yield frame

    return replace(table, frames=frames)


def _refuse_totals(frame: pd.DataFrame, table: Table) -> None:
    if frame.shape[1] == 1:
        return
    first, last = frame[0], cells.text(frame[0].iloc[-1])
    if last.lower().rstrip(":") in TOTALS and (first == first.iloc[-1]).sum() == 1 < len(frame):
        raise InputError(f"{table.place} {frame.index[-1]} starts with {last!r}. Remove this row of totals.")


def without_padding(table: Table, has_ids: bool) -> Table:
    """For predicting: a blank row keeps its line, so that answers stay in step with rows.

    Those that a spreadsheet leaves at the end are no rows, and nor is any among rows that have ids.
    """

    def frames(verbatim: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        waiting: list[pd.DataFrame] = []
        for frame in table.frames(verbatim, n_rows):
            blank = blank_rows(frame)
            end = np.setdiff1d(np.arange(len(frame)), blank).max(initial=-1) + 1
            if end:
                _refuse_totals(frame.iloc[:end], table)
                yield from waiting
                yield frame.drop(index=frame.index[blank]) if has_ids else frame.iloc[:end]
                waiting = []
            waiting += [frame.iloc[end:]] if end < len(frame) and not has_ids else []

    return replace(table, frames=frames)


def transposed(table: Table) -> Table:
    """The first column names the features, unless it holds measurements, and the header names the samples."""
    (frame,) = filled(table).frames((), None)
    frame = frame.drop(columns=list(table.blank))
    first = [cells.text(cell) for cell in frame.iloc[:, 0].fillna("")]
    named = not cells.mostly_numbers(first) or (table.header and not cells.has_fractions(first))
    body = frame.iloc[:, 1:] if named else frame
    samples = [table.names[j] for j in body.columns]
    turned = pd.DataFrame(body.to_numpy().T)
    names = first if named else [""] * len(first)
    if table.header:
        turned, names = pd.concat([pd.Series(samples), turned], axis=1, ignore_index=True), ["sample", *names]
    turned.index = body.columns + 1
    return Table(
        column_names(names), whole(turned), named, index=[0] if table.header else [], decimal=table.decimal,
        place="column", transposed=True, notes=[*table.notes, "transposed"],
    )  # fmt: skip


def as_cells(table: Table, schema: Schema) -> Arrays:
    """For a model of cells: a table of counts may list other genes than it has, as any file of cells may."""
    known = {name.casefold() for name in schema.feature_names}
    genes = [j for j, name in enumerate(table.names) if name.casefold() in known]
    label = roles.find_column(table.names, schema.label or "")
    (frame,) = filled(table).frames(() if label is None else [label], None)
    counts = [to_numbers(frame[j], table.names[j], table.decimal, table.place) for j in genes]
    ids = [id_series(frame, table, j) for j in (0,) if j not in (label, *genes) and frame[j].is_unique]
    return Arrays(
        np.nan_to_num(np.column_stack(counts)),
        None if label is None else frame[label].to_numpy(object),
        schema.label,
        ids,
        genes=tuple(table.names[j] for j in genes),
        notes=table.notes,
    )


def with_labels(table: Table, sheet: Table, choices: Choices, source: str) -> Table:
    """Add the label, groups and ids from a sample sheet, joined on the column in which both name the samples."""
    (facts,) = filled(sheet).frames(range(len(sheet.names)), None)
    mine, theirs = _keys(table, sheet, facts, source)
    others = [j for j in range(len(sheet.names)) if j != theirs and j not in sheet.blank]
    groups = None if choices.groups is None else roles.find_column(sheet.names, choices.groups)
    label = _label_of(sheet, facts, [j for j in others if j != groups], choices.label)
    ids = [j for j in roles.named_like_ids(sheet.names, sheet.header, others) if j not in (label, groups)]
    ids = [j for j in ids if roles.is_named_id(sheet.names[j], sheet.header, facts[j])]
    added, width = [*ids, *([] if groups is None else [groups]), label], len(table.names)
    if theirs is not None and len(twice := facts[theirs][facts[theirs].duplicated()]):
        raise InputError(f"{source} names {listing(twice)} more than once.")
    samples = Vocabulary([] if theirs is None else map(cells.text, facts[theirs]))

    def frames(verbatim: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        start = 0
        for frame in table.frames({j for j in (*verbatim, mine) if j is not None and j < width}, n_rows):
            places = np.arange(start, start + len(frame)) if mine is None else samples.codes(frame[mine])
            if mine is not None and (places == UNSEEN).any():
                raise InputError(f"{source} has no line for {listing(frame[mine][places == UNSEEN])}.")
            start += len(frame)
            if mine is None and (start > len(facts) or (n_rows is None and start < len(facts))):
                raise InputError(f"{source} has {counted(len(facts), 'label')}, which is not one for each row.")
            yield pd.concat([frame, facts[added].iloc[places].set_axis(frame.index)], axis=1, ignore_index=True)

    how = "in the rows' order" if mine is None else f"joined on {table.names[mine]!r}"
    return replace(
        table,
        names=column_names([*table.names, *(sheet.names[j] if sheet.header else "label" for j in added)]),
        frames=frames,
        index=[*table.index, *([] if mine is None else [mine]), *range(width, width + len(ids))],
        unused=[*table.unused, *(j for j, name in enumerate(table.names) if name.lower() in roles.LABEL_NAMES)],
        label=width + len(added) - 1,
        open_end=False,
        notes=[*table.notes, f"labels from {source}, {how}"],
    )


def photos_with_labels(listed: Table, sheet: Table, choices: Choices, source: str) -> Table:
    """A sheet may name each image by its path, by its file's name, or by that without the suffix."""
    (files,), (facts,) = listed.frames((), None), filled(sheet).frames(range(len(sheet.names)), None)
    paths: dict[str, str | None] = {}
    for path in files[0]:
        for key in {path, PurePosixPath(path).name, PurePosixPath(path).stem}:
            paths[key] = None if key in paths else path  # a name that two files share names neither

    def found(cell: object) -> str | None:
        name = cells.text(cell).replace("\\", "/").removeprefix("./")
        return paths.get(name) or paths.get(PurePosixPath(name).name)

    matched = {j: facts[j].map(found) for j in facts.columns}
    key = max(matched, key=lambda j: matched[j].nunique())
    if matched[key].isna().all():
        raise InputError(f"no column of {source} names its images, such as {files[0].iloc[0]!r}.")
    lines = facts.copy()
    lines[key] = matched[key]
    lines = lines.dropna(subset=key)
    unlisted = len(files) - lines[key].nunique()
    notes = [f"set aside as having no label: {counted(unlisted, 'image')}"] if unlisted else []
    listed = replace(listed, frames=whole(files[files[0].isin(lines[key])]), notes=notes)
    table = with_labels(listed, replace(sheet, frames=whole(lines)), choices, source)
    return replace(table, index=[j for j in table.index if j])


def _keys(table: Table, sheet: Table, facts: pd.DataFrame, source: str) -> tuple[int | None, int | None]:
    """The pair of columns that share most names. A sheet that is only labels has none, and follows the rows' order."""
    if len(sheet.names) == 1:
        return None, None
    candidates = list(
        dict.fromkeys([*table.index, *roles.named_like_ids(table.names, table.header, range(len(table.names))), 0])
    )
    head = next(table.frames(candidates, 200))
    shared = {
        (mine, theirs): len(set(Vocabulary(map(cells.text, facts[theirs].dropna())).codes(head[mine])) - {UNSEEN})
        for mine in candidates
        for theirs in facts.columns
        if facts[theirs].nunique() > len(facts) / 2
    }
    if not shared or 2 * max(shared.values()) < min(len(head), len(facts)):
        raise InputError(
            f"no column of {source} names its rows. Both need the samples' names; "
            "if those stand in the header, add --transpose."
        )
    return max(shared, key=lambda pair: shared[pair])


def _label_of(sheet: Table, facts: pd.DataFrame, among: Sequence[int], wanted: str | None) -> int:
    if wanted is not None:
        return roles.chosen_column(sheet.names, wanted)
    if (named := roles.named_label(sheet.names, among)) is not None:
        return named
    ids = roles.named_like_ids(sheet.names, sheet.header, among)
    fitting = [j for j in among if j not in ids and not roles.why_not_label(cells.to_categories(facts[j]))]
    if len(fitting) != 1:
        names = listing(sheet.names[j] for j in fitting or among)
        raise InputError(f"the label may be {names}. Choose one with --label FILE:COLUMN.")
    return fitting[0]
