"""What the encoders of some rows read: their texts, all as one or column by column, and their photos."""

from collections.abc import Iterator

import numpy as np

from nearwise.arrays import spans
from nearwise.data.images import as_colour
from nearwise.data.mail import own_words
from nearwise.data.rows import Rows
from nearwise.data.schema import Schema
from nearwise.types import Array

_MOST_APART = 4  # text columns that also get views of their own; each costs as much time as all of them together
_BATCH = 256  # photos of a table that are decoded at once


def text_columns(schema: Schema) -> list[str | None]:
    """None stands for all text columns as one. Each also stands alone, so that held-out rows can weigh it."""
    texts = schema.of_kind("text")
    apart = [column.name for column in texts if column.mail or 1 < len(texts) <= _MOST_APART]
    return [None, *apart] if texts else []


def ngram_columns(schema: Schema) -> list[str | None]:
    return [*text_columns(schema), *(column.name for column in schema.features if column.wordy)]


def photo_columns(schema: Schema) -> list[str | None]:
    return [None] if schema.images else [column.name for column in schema.of_kind("photo")]


def texts_of(rows: Rows, column: str | None) -> Array:
    """Read as one, the columns lose their quoted replies and signatures. Alone, each is as it was typed."""
    if column is not None:
        return rows.words_in(column)
    columns = zip(rows.schema.of_kind("text"), rows.texts.T, strict=True)
    cleaned = (map(own_words, texts) if each.mail else texts for each, texts in columns)
    return np.array(["\n".join(filter(None, parts)) for parts in zip(*cleaned, strict=True)], object)


def photo_batches(rows: Rows, column: str | None) -> Iterator[tuple[Array | slice, Array]]:
    """The places of rows that have a photo, and those photos in colour."""
    if column is None:
        yield slice(None), rows.numbers if rows.numbers.ndim == 4 else as_colour(rows.numbers)
        return
    from nearwise.data.pixels import squares_of

    photos = rows.sources[column]
    present = np.flatnonzero([photo is not None for photo in photos])
    for cut in spans(len(present), _BATCH) if len(present) else []:
        yield present[cut], squares_of(photos[present[cut]].tolist())
