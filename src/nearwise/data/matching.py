"""Find, in a later table, the columns that a model was trained on."""

from typing import NamedTuple

from nearwise.data import cells, roles
from nearwise.data.dataset import Choices
from nearwise.data.kinds import kind_of
from nearwise.data.schema import FEATURES, Column, Schema
from nearwise.data.table import Table
from nearwise.errors import InputError
from nearwise.words import listing


class Match(NamedTuple):
    features: dict[int, Column]  # by place in the table, in the model's order
    label: int | None
    ids: list[int]
    groups: int | None
    by_name: bool


def match_columns(table: Table, schema: Schema, choices: Choices) -> Match:
    """By name wherever both sides have names, and otherwise by position."""
    label = None if choices.label is None else roles.chosen_column(table.names, choices.label)
    if table.text and schema.feature_kinds == ["text"]:  # the format has no names of its own
        return Match(dict.fromkeys(table.text, schema.features[0]), table.label, [*table.index], None, False)
    if table.header and schema.named:
        features = _by_name(table.names, schema)
        others = [j for j in range(len(table.names)) if j not in features]
        label, ids = _named_roles(table, schema, label, others)
        groups = (roles.find_column(table.names, column.name) for column in schema.of_kind("group"))
        chosen = None if choices.groups is None else roles.chosen_column(table.names, choices.groups)
        return Match(features, label, ids, next(groups, None) if chosen is None else chosen, True)
    ignored = {roles.chosen_column(table.names, name) for name in choices.ignore}
    return _by_position(table, schema, label, ignored)


def _by_name(names: list[str], schema: Schema) -> dict[int, Column]:
    if names == schema.feature_names and len(names) == len(schema.features):
        return dict(enumerate(schema.features))
    exact = {name: j for j, name in enumerate(names)}
    wanted = [
        part
        for column in schema.features
        for part in ([column] if column.kind != "vector" or column.parts[0] not in exact else _spread(column))
    ]
    # A column that one feature names exactly cannot stand for another that is spelt a little differently.
    loose = {_loose(name): exact[name] for name in sorted(exact.keys() - {column.name for column in wanted})}
    found = [exact[each.name] if each.name in exact else loose.pop(_loose(each.name), None) for each in wanted]
    if missing := [column.name for column, j in zip(wanted, found, strict=True) if j is None]:
        raise InputError(f"it lacks columns that the model needs: {listing(missing)}.")
    return {j: column for j, column in zip(found, wanted, strict=True) if j is not None}


def _loose(name: str) -> str:
    number = cells.number(name, ".")  # such as a wavelength, 400 or 400.0
    return " ".join(cells.text(name).casefold().split()) if number is None else repr(number)


def _spread(vector: Column) -> list[Column]:
    return [Column(part, "number") for part in vector.parts]


def _by_position(table: Table, schema: Schema, label: int | None, ignored: set[int]) -> Match:
    places = [j for j in range(len(table.names)) if j not in ignored]
    trained = list(schema.columns) or [Column(f"column {j + 1}", "number") for j in range(schema.n_features)]
    if len(places) >= schema.n_features > len(schema.features):
        trained = [part for each in trained for part in (_spread(each) if each.kind == "vector" else [each])]
    elif not schema.columns and len(places) < min(schema.n_features, 4):  # the whole row may stand in one cell
        frame = next(table.frames((), 9))
        if any(kind_of(frame[j]) == "vector" for j in places):
            trained = [Column("features", "vector", width=schema.n_features)]
    count = sum(column.kind in FEATURES for column in trained)
    while len(places) > count and places[-1] in table.blank:
        places.pop()
    ids: list[int] = []
    if table.header and len(places) > count:
        label, ids = _named_roles(table, schema, label, places)
        as_trained = dict(zip(places, trained, strict=True)) if len(places) == len(trained) else {}
        if label is not None and len(places) == count + 1:
            ids = []  # every other column is needed, whatever its name
        elif label is None and (learnt := [j for j in ids if j in as_trained and as_trained[j].kind in FEATURES]):
            raise InputError(
                f"{table.names[learnt[0]]!r} looks like an id, but in training that place held a feature. "
                "Name the label with --label, or leave that column out with --ignore."
            )
    places = [j for j in places if j != label and j not in ids]
    order = dict(zip(places, _order(len(places), trained, schema.named, label is not None), strict=True))

    def of_kind(*kinds: str) -> list[int]:
        return [j for j, column in order.items() if column.kind in kinds]

    if not table.header and sorted(column.kind for column in order.values()) == ["label", "text"]:
        order = _text_and_label(table, order)
    features = {j: order[j] for j in of_kind(*FEATURES)}
    label = next(iter(of_kind("label")), label)
    return Match(features, label, ids + of_kind("id"), next(iter(of_kind("group")), None), False)


def _text_and_label(table: Table, order: dict[int, Column]) -> dict[int, Column]:
    """Either may stand first. They change places if the supposed labels are the longer and the more varied."""
    head = next(table.frames(list(order), 200))
    label, text = sorted(order, key=lambda j: order[j].kind)
    lengths = {j: head[j].dropna().astype(str).str.len().mean() for j in order}
    if lengths[label] > lengths[text] and head[label].nunique() >= head[text].nunique():
        return {text: order[label], label: order[text]}
    return order


def _order(width: int, trained: list[Column], named: bool, label_found: bool) -> list[Column]:
    """What so many unnamed columns are: those of the training file, or the features with or without a label."""

    def only(*kinds: str) -> list[Column]:
        return [column for column in trained if column.kind in kinds]

    features = only(*FEATURES)
    orders = [features, only(*FEATURES, "id", "group", "unused")]
    if not label_found:
        label = [] if only("label") else [Column("label", "label")]
        orders += [trained + label, only(*FEATURES, "label") + label]
    fitting = {tuple(column.kind for column in order): order for order in orders if len(order) == width}
    if not fitting:
        raise InputError(f"it has {width:,} columns, and the model needs {len(features):,} features.")
    if len(fitting) > 1 and named:
        raise InputError("it has no header to tell whether the extra column is a label or an id. Add one.")
    return next(iter(fitting.values()))


def _named_roles(table: Table, schema: Schema, label: int | None, among: list[int]) -> tuple[int | None, list[int]]:
    """The label and the id columns, as far as the header names them."""

    def as_in_training(*names: str | None) -> list[int]:
        found = (roles.find_column(table.names, name) for name in names if name)
        return [j for j in found if j is not None and j in among]

    if label is None:
        known = as_in_training(schema.label) or [j for j in among if j == table.label]
        label = known[0] if known else roles.named_label(table.names, among)
    trained = [column.name for column in schema.of_kind("id") if schema.named]
    ids = [
        *as_in_training(*trained[:1]),
        *table.index,
        *as_in_training(*trained),
        *roles.named_like_ids(table.names, True, among),
    ]
    return label, [j for j in dict.fromkeys(ids) if j != label]
