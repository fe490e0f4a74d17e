"""JSON and JSON Lines: a record for each row. Nested fields become columns such as `user.name`."""

import json
from typing import Any

import pandas as pd

from nearwise.data import cells
from nearwise.data.table import Table, column_names, whole
from nearwise.errors import InputError
from nearwise.io.formats.texts import labelled_texts
from nearwise.io.source import Request


def read_json(request: Request) -> Table:
    with request.open_text() as file:
        text = file.read()
    try:
        return _table(json.loads(text), "JSON")
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise _damaged(error.lineno, error) from error
    records: dict[int, object] = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records |= {number: json.loads(line)} if line.strip() else {}
        except json.JSONDecodeError as error:
            raise _damaged(number, error) from error
    return _records(list(records.values()), "JSON Lines", list(records))


def _damaged(line: int, error: json.JSONDecodeError) -> InputError:
    return InputError(f"line {line} is not sound JSON ({error.msg.lower()}). Correct it, if the file is not cut off.")


def _table(content: Any, note: str) -> Table:
    """A list of rows, which may lie under a key; a list for each column; or a list of texts for each class."""
    if not isinstance(content, dict):
        return _records(content if isinstance(content, list) else [content], note)
    if isinstance(content.get("data"), list) and "columns" in content:  # as pandas' orient="split" has it
        return _records([dict(zip(content["columns"], row, strict=True)) for row in content["data"]], note)
    lists = {key: own for key, own in content.items() if isinstance(own, list) and own}
    tables = [
        key for key, own in lists.items() if isinstance(own[0], dict) or (isinstance(own[0], list) and _differ(lists))
    ]
    if len(tables) > 1:
        raise InputError(f"it holds several lists of records, such as {tables[0]!r} and {tables[1]!r}. Save one alone.")
    if tables:
        return _records(lists[tables[0]], f"{note}, under {tables[0]!r}")
    if len(lists) == len(content) > 1 and _are_texts_by_class(lists):
        pairs = [(text, name) for name, texts in lists.items() for text in texts]
        return labelled_texts([text for text, _ in pairs], [name for _, name in pairs], f"{note}, by class")
    if content and (len(lists) == len(content) or all(isinstance(own, dict) for own in content.values())):
        by_column = lists or all(key.isdecimal() for key in next(iter(content.values())))
        return _records(pd.DataFrame(content).to_dict("records") if by_column else list(content.values()), note)
    return _records([content], note)


def _differ(lists: dict[str, list]) -> bool:
    return len({len(own) for own in lists.values()}) > 1


def _are_texts_by_class(lists: dict[str, list]) -> bool:
    """Columns would be equally long, and that of the labels would repeat."""
    if not all(isinstance(text, str) for own in lists.values() for text in own):
        return False
    return _differ(lists) or all(len(set(own)) == len(own) for own in lists.values())


def _records(records: list, note: str, lines: list[int] | None = None) -> Table:
    header = bool(records) and all(isinstance(record, dict) for record in records)
    if header and (keys := _intent_keys(records[0])):
        pairs = [(text, record[keys[1]]) for record in records for text in record.get(keys[0], [])]
        return labelled_texts([text for text, _ in pairs], [name for _, name in pairs], f"{note}, by intent")
    if header:
        frame = pd.DataFrame([_flat(record) for record in records], dtype=object)
    else:
        frame = pd.DataFrame([row if isinstance(row, list) else [row] for row in records] or {0: []}, dtype=object)
    names = column_names(map(cells.text, frame.columns) if header else [""] * frame.shape[1])
    frame = frame.set_axis(range(len(names)), axis=1).set_axis(lines or range(1, len(frame) + 1))
    return Table(names, whole(frame), header, decimal=".", place="line" if lines else "record", notes=[note])


def _intent_keys(record: dict) -> tuple[str, str] | None:
    """A chatbot's file has a record for each intent: the keys of its list of examples, and of its name."""
    examples = [key for key in ("patterns", "examples", "utterances") if isinstance(record.get(key), list)]
    names = [key for key in ("tag", "intent", "name") if key in record]
    return (examples[0], names[0]) if examples and names else None


def _flat(record: dict, prefix: str = "") -> dict:
    """pandas' own flattening would move the nested fields behind the label, and turn long ids into floats."""
    flat: dict = {}
    for key, value in record.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
