"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from nearwise.data import cells, roles
from nearwise.data.table import Arrays, Table, column_names, whole
from nearwise.errors import InputError
from nearwise.io.source import Request
from nearwise.limits import check_filled

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_VALUE = re.compile(rf"""\s*({_QUOTED}|(?:[^,'"\s][^,]*)?)\s*(,|$)""")
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_ENTRY = re.compile(rf"""\s*([0-9]{{1,9}})\s+({_QUOTED}|[^,'"\s][^,]*)\s*(?:,|$)""")
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|(?:^|\s)%.*")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_GAPS = ("?", "<null>", "")

Cell: TypeAlias = float | str | None
Lines: TypeAlias = Iterator[tuple[int, str]]


@dataclass
class Attribute:
    name: str
    numeric: bool
    values: dict[str, None] | None = None  # of a nominal attribute, in order

    @property
    def omitted(self) -> Cell:
        """What a sparse row means by leaving the attribute out."""
        return 0.0 if self.numeric else next(iter(self.values or ()), None)

    def parse(self, token: str) -> Cell:
        if token in _GAPS:
            return math.nan if self.numeric else None
        value = _unquote(token)
        if self.numeric:
            try:
                if not math.isinf(number := float(value)):
                    return number
            except ValueError:
                pass
        elif self.values is None or value in self.values:
            return value
        expected = "a finite number" if self.numeric else "among the declared values"
        raise InputError(f"in column {self.name!r}, {value[:60]!r} is not {expected}.")


def read_arff(request: Request) -> Table | Arrays:
    rows: dict[int, dict[int, Cell]] = {}
    sparse = False
    with request.open_text() as file:
        lines = ((number, text) for number, line in enumerate(file, 1) if (text := _without_comment(line)))
        attributes, output = _read_header(lines)
        for number, line in lines:
            sparse |= line.startswith("{")
            try:
                rows[number] = {j: attributes[j].parse(token) for j, token in _tokens(line, len(attributes))}
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
        notes = [f"{'sparse ARFF' if sparse else 'ARFF'}, {request.codec_note}"]

    names = column_names(cells.text(attribute.name) for attribute in attributes)
    label = _declared_label(attributes, names, output)
    if label is None and attributes[-1].values is not None and request.schema is None:
        label = len(names) - 1
    if sparse and (arrays := _as_sparse(rows, attributes, names, label, request)):
        arrays.notes = notes
        return arrays
    check_filled(len(rows), len(names))
    columns = {j: [row.get(j, a.omitted) for row in rows.values()] for j, a in enumerate(attributes)}
    frame = pd.DataFrame(columns, index=list(rows))
    nominal = {j for j, attribute in enumerate(attributes) if attribute.values is not None}
    return Table(names, whole(frame), nominal=nominal, label=label, exact=True, place="line", notes=notes)


def _declared_label(attributes: list[Attribute], names: list[str], output: str | None) -> int | None:
    if output is not None:
        return roles.chosen_column(names, output)
    # Weka's text filter puts the class first, and "class" may then be one of the words.
    if names[0] == "@@class@@" or (
        attributes[0].values
        and len(names) > 1
        and all(a.numeric for a in attributes[1:])
        and names[-1].lower() not in roles.LABEL_NAMES
    ):
        return 0
    return roles.named_label(names, range(len(names)))


def _read_header(lines: Lines) -> tuple[list[Attribute], str | None]:
    """The attributes, and the one that KEEL names as the output."""
    attributes, output = [], None
    for number, line in lines:
        keyword, rest = [*line.split(maxsplit=1), ""][:2]
        try:
            match keyword.lower():
                case "@attribute":
                    attributes.append(_attribute(rest))
                case "@output" | "@outputs":
                    output = _unquote(rest)
                case "@data" if attributes and not rest:
                    return attributes, output
                case "@relation" | "@input" | "@inputs":
                    pass
                case _:
                    raise InputError(f"expected @attribute lines and then @data, found {line[:60]!r}.")
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    raise InputError("it has no @data line.")


def _attribute(declaration: str) -> Attribute:
    found = _ATTRIBUTE.fullmatch(declaration)
    name, kind = (_unquote(found[1]), found[2]) if found else ("", "")
    if kind.startswith("{") and kind.endswith("}"):
        return Attribute(name, False, dict.fromkeys(map(_unquote, _split(kind[1:-1]))))
    if known := re.match(r"(?i)(?:(numeric|real|integer)|string|date)\b", kind):
        return Attribute(name, known[1] is not None)
    raise InputError(f"{declaration[:60]!r} is not a numeric, nominal, string or date attribute.")


def _tokens(line: str, width: int) -> list[tuple[int, str]]:
    if not line.startswith("{"):
        tokens = _split(line)
        if len(tokens) == 1 and width > 1:
            tokens = re.findall(rf"{_QUOTED}|\S+", line)
        if len(tokens) != width:
            raise InputError(f"it has {len(tokens)} values for {width} attributes.")
        return list(enumerate(tokens))
    entries, inside, position = [], line[1:-1].strip(), 0
    while found := _ENTRY.match(inside, position):
        entries.append((int(found[1]), found[2].strip()))
        position = found.end()
    if position < len(inside) or not line.endswith("}"):
        raise InputError("a sparse row must look like {0 1.5, 3 yes}.")
    if len({j for j, _ in entries if j < width}) < len(entries):
        raise InputError(f"an index repeats or is above {width - 1}, that of the last attribute.")
    return entries


def _split(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return [token.strip() for token in text.split(",")]
    tokens, position = [], 0
    while found := _VALUE.match(text, position):
        tokens.append(found[1].strip())
        if not found[2]:
            return tokens
        position = found.end()
    raise InputError(f"the quotes in {text[position:][:60]!r} do not enclose a value.")


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _without_comment(line: str) -> str:
    return (_QUOTED_OR_COMMENT.sub(r"\1", line) if "%" in line else line).strip()


def _as_sparse(
    rows: dict[int, dict[int, Cell]],
    attributes: list[Attribute],
    names: list[str],
    label: int | None,
    request: Request,
) -> Arrays | None:
    """A CSR matrix, unless features that are not numbers, or options about columns, call for a table."""
    from scipy.sparse import csr_matrix

    schema = request.schema
    if request.choices.ignore or request.choices.nominal or request.choices.groups or (schema and schema.named):
        return None
    if request.choices.label is not None:
        label = roles.chosen_column(names, request.choices.label)
    elif not request.choices.labelled or (schema and schema.n_features == len(names)):
        label = None
    elif label is None:
        label = len(names) - 1
    features = [j for j in range(len(names)) if j != label]
    if not all(attributes[j].numeric or list(attributes[j].values or ()) == ["0", "1"] for j in features):
        return None

    entries = [(i, j, cell) for i, row in enumerate(rows.values()) for j, cell in row.items() if j != label]
    i, j, values = np.array(entries, dtype=float).reshape(-1, 3).T
    X = csr_matrix((values, (i.astype(int), j.astype(int))), shape=(len(rows), len(names)))[:, features]
    if label is None:
        return Arrays(X)
    y = [row.get(label, attributes[label].omitted) for row in rows.values()]
    return Arrays(X, np.array(y, dtype=object), names[label])
