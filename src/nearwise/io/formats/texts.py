"""Texts as their own tools keep them: one on each line, fastText's lines, Rasa's YAML, and a file for each."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from nearwise.data import cells
from nearwise.data.schema import Schema
from nearwise.data.table import Table, whole
from nearwise.data.values import UNSEEN, label_codes
from nearwise.errors import InputError
from nearwise.io.folders import split_of, subfolders_of, visible_files
from nearwise.io.layouts import without_padding
from nearwise.io.source import Request
from nearwise.types import Array

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml", "")
_ENTITY = re.compile(r"\[([^\]]+)\](?:\([^)]*\)|\{[^}]*\}|\[[^\]]*\])")  # Rasa's "[Paris](city)"
_HEAD_LINES = 200


def labelled_texts(texts: Sequence[str], labels: Sequence[str], note: str, places: Sequence[int] = ()) -> Table:
    frame = pd.DataFrame({0: texts, 1: labels}, places or range(1, len(texts) + 1), dtype=object)
    return Table(["text", "label"], whole(frame), label=1, text=[0], place="line" if places else "text", notes=[note])


def read_fasttext(request: Request) -> Table:
    with request.open_text() as file:
        lines = {number: line for number, line in enumerate(file, 1) if line.strip()}
    texts = [FASTTEXT_LABEL.sub("", line) for line in lines.values()]
    labels = ["|".join(sorted(FASTTEXT_LABEL.findall(line))) for line in lines.values()]
    return labelled_texts(texts, labels, f"fastText's lines in {request.codec_note}", list(lines))


def read_rasa(request: Request) -> Table:
    import yaml

    with request.open_text() as file:
        # This loader builds only text, lists and dicts. So it runs no code, and an intent called "no" stays one.
        content = yaml.load(file, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    blocks = content.get("nlu") if isinstance(content, dict) else None
    intents = [each for each in blocks or [] if isinstance(each, dict) and "intent" in each]
    pairs = [(_ENTITY.sub(r"\1", text), each["intent"]) for each in intents for text in _examples(each.get("examples"))]
    if not pairs:
        raise InputError("it is YAML, but has no intents with examples under 'nlu', as Rasa's files do.")
    return labelled_texts([text for text, _ in pairs], [intent for _, intent in pairs], "Rasa's YAML")


def _examples(examples: object) -> list[str]:
    if isinstance(examples, list):
        return [each["text"] if isinstance(each, dict) else each for each in examples]
    return [line.strip()[1:] for line in str(examples or "").splitlines() if line.strip().startswith("-")]


def is_text_file(path: Path) -> bool:
    return path.suffix.lower() in TEXT_SUFFIXES and not re.match(r"(?i)readme|licen[cs]e", path.name)


def read_text_files(request: Request) -> Table:
    """A text in each file, and a subfolder for each class. Of train/ and test/, later rows are the latter."""
    folder, split = request.path, split_of(request.path, is_text_file)
    if split is not None:
        folder = split.train if request.schema is None else split.test
    files = [file for file in visible_files(folder) if is_text_file(file)]
    names = [file.relative_to(folder).as_posix() for file in files]
    labels = subfolders_of(names)
    if not any(labels):
        labels = [Path(name).parent.name for name in names]
    frame = pd.DataFrame({0: names, 1: [_content(request, file) for file in files], 2: labels}, dtype=object)
    return Table(
        ["file", "text", "label"], whole(frame.set_axis(frame.index + 1)), index=[0], text=[1], label=2, place="file",
        notes=["text files" if split is None else f"the text files in {folder.name}/"],
    )  # fmt: skip


def _content(request: Request, file: Path) -> str:
    try:
        with replace(request, path=file).open_text() as text:
            return text.read()
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from error


def has_labelled_lines(request: Request, schema: Schema, classes: Array | None) -> bool:
    """For a model of one text column: whether a plain text file is laid out as a training file, and is no mere list."""
    with request.open_text() as file:
        lines = list(islice((line for line in file if line.strip()), _HEAD_LINES))
    kinds = [column.kind for column in schema.columns]
    for separator in "\t,;|":
        rows = list(
            csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL)
        )
        if not rows or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows[:-1]):
            continue
        if schema.features[0].name.casefold() in (cells.text(cell).casefold() for cell in rows[0]):
            return True
        columns = zip(*(row for row in rows if len(row) == len(rows[0])), strict=True)
        if len(rows[0]) <= max(len(kinds), 2) and any(_are_classes(column, classes) for column in columns):
            return True
    return False


def _are_classes(column: Sequence[str], classes: Array | None) -> bool:
    return classes is not None and 2 * (label_codes(classes, column) != UNSEEN).sum() > len(column)


def read_lines(request: Request, name: str) -> Table:
    """Each line is one text, but for a first one that is only the `name` of the model's column."""

    def frames(_: Collection[int], n_rows: int | None) -> Iterator[pd.DataFrame]:
        with request.open_text() as file:
            lines = enumerate(file, 1)
            texts = (pair for pair in lines if pair[0] > 1 or cells.text(pair[1]).casefold() != name.casefold())
            while chunk := dict(islice(texts, n_rows)):
                yield pd.Series(chunk, dtype=object).to_frame()

    table = Table([name], frames, text=[0], place="line", notes=[f"a text on each line, in {request.codec_note}"])
    return without_padding(table, has_ids=False)
