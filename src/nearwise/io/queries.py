"""Fit a table's columns to those that a model was trained on."""

from collections.abc import Iterator
from dataclasses import replace

from nearwise.errors import InputError
from nearwise.io import cells, roles
from nearwise.io.dataset import Dataset, Layout, listing, summarise
from nearwise.io.source import Request, Table, chunk_rows
from nearwise.io.tables import feature_matrix, filled_frames, id_series


def table_queries(table: Table, request: Request, layout: Layout) -> Iterator[Dataset]:
    if layout.images:
        raise InputError("the model reads images, and this is a table.")
    names = table.names
    label = None if request.label is None else roles.chosen_column(names, request.label)
    by_name = table.header and layout.header and layout.columns is not None
    ignored = {roles.chosen_column(names, name) for name in request.ignore}
    features, label, ids = _by_name(table, layout, label) if by_name else _by_position(table, layout, label, ignored)
    nominal = {j for j, name in zip(features, layout.columns or (), strict=False) if name in layout.nominal}

    notes = [*table.notes, f"columns matched by {'name' if by_name else 'position'}"]
    if unused := sorted(set(range(len(names))) - {*features, label, ids, *table.blank}):
        notes.append(f"not used: {listing(names[j] for j in unused)}")
    shown = replace(layout, label=None if label is None else names[label])
    verbatim = {j for j in (label, ids, *nominal) if j is not None}
    for frame in filled_frames(table, verbatim, chunk_rows(len(names))):
        values = {
            j: cells.to_categories(frame[j])
            if j in nominal
            else cells.to_numbers(frame[j], names[j], table.decimal, table.place)
            for j in features
        }
        classes = None if label is None else cells.to_categories(frame[label])
        y = None if classes is None or classes.isna().any() else cells.to_labels(classes, layout.text_labels)
        yield Dataset(
            X=feature_matrix(frame, values, layout),
            y=y,
            name=request.name,
            ids=None if ids is None else id_series(frame, table, ids),
            layout=layout,
            summary=summarise(request.name, shown, len(frame), y, notes),
        )


def _by_name(table: Table, layout: Layout, label: int | None) -> tuple[list[int], int | None, int | None]:
    exact = {name: j for j, name in enumerate(table.names)}
    wanted = [cells.text(name) for name in layout.columns or ()]
    # A column that one feature names exactly cannot stand for another in a different letter case.
    loose = {name.casefold(): exact[name] for name in sorted(exact.keys() - set(wanted))}
    found = [exact[name] if name in exact else loose.pop(name.casefold(), None) for name in wanted]
    if missing := [name for name, j in zip(wanted, found, strict=True) if j is None]:
        raise InputError(f"it lacks columns that the model needs: {listing(missing)}.")
    features = [j for j in found if j is not None]
    label, ids = _named_roles(table, layout, label, sorted(set(exact.values()) - set(features)))
    return features, label, next(iter(ids), None)


def _by_position(
    table: Table, layout: Layout, label: int | None, ignored: set[int]
) -> tuple[list[int], int | None, int | None]:
    columns = [j for j in range(len(table.names)) if j not in ignored]
    while len(columns) > layout.n_features and columns[-1] in table.blank:
        columns.pop()
    ids: list[int] = []
    if table.header and len(columns) > layout.n_features:
        label, ids = _named_roles(table, layout, label, columns)
        as_trained = dict(zip(columns, layout.roles, strict=True)) if len(columns) == len(layout.roles) else {}
        if label is not None and len(columns) == layout.n_features + 1:
            ids = []  # every other column is needed, whatever its name
        elif label is None and (learnt := [j for j in ids if as_trained.get(j) == "x"]):
            raise InputError(
                f"{table.names[learnt[0]]!r} looks like an id, but in training that place held a feature. "
                "Name the label with --label, or leave that column out with --ignore."
            )
    columns = [j for j in columns if j != label and j not in ids]
    order = list(zip(columns, _column_roles(len(columns), layout, label is not None), strict=True))
    label = next((j for j, role in order if role == "y"), label)
    ids += [j for j, role in order if role == "i"]
    return [j for j, role in order if role == "x"], label, next(iter(ids), None)


def _column_roles(width: int, layout: Layout, label_found: bool) -> str:
    """The roles of so many unnamed columns: as in the training file, or features and then the label."""
    features = "x" * layout.n_features
    orders = [features, layout.roles.replace("y", "")]
    if not label_found:
        orders += [layout.roles or features + "y", layout.roles.replace("i", "").replace("-", "")]
    fitting = list(dict.fromkeys(order for order in orders if len(order) == width))
    if not fitting:
        raise InputError(f"it has {width:,} columns, and the model needs {layout.n_features:,} features.")
    if len(fitting) > 1 and layout.header:
        raise InputError("it has no header to tell whether the extra column is a label or an id. Add one.")
    return fitting[0]


def _named_roles(table: Table, layout: Layout, label: int | None, among: list[int]) -> tuple[int | None, list[int]]:
    """The label and the id columns, as far as the header names them."""

    def as_in_training(name: str | None) -> list[int]:
        found = None if name is None or not layout.header else roles.find_column(table.names, name)
        return [j for j in among if j == found]

    if label is None:
        declared = [j for j in among if j == table.label]
        known = as_in_training(layout.label) or declared
        label = known[0] if known else roles.named_label(table.names, among)
    ids = [*as_in_training(layout.id_column), *table.index, *roles.named_like_ids(table.names, True, among)]
    return label, [j for j in ids if j != label]
