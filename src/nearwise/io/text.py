"""Open a text file, gzipped or not, in whichever encoding it has."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager

from charset_normalizer import from_bytes

from nearwise.errors import InputError
from nearwise.io.source import Request

SAMPLE_BYTES = 2**16


@contextmanager
def open_text(request: Request) -> Iterator[io.TextIOWrapper]:
    with gzip.open(request.path) if request.gzipped else request.path.open("rb") as file:
        encoding = request.encoding or _encoding(file)
        try:
            with io.TextIOWrapper(file, encoding) as text:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
        except UnicodeError as error:
            raise InputError(f"it is not {encoding} text. Name its encoding with --encoding.") from error


def encoding_note(text: io.TextIOWrapper) -> str:
    return text.encoding.replace("_", "-")


def _encoding(file: io.BufferedIOBase) -> str:
    sample = file.read(SAMPLE_BYTES)
    while not sample[-1:].isascii() and (more := file.read(4)):  # end on a whole character
        sample += more
    file.seek(0)
    match = from_bytes(sample).best()
    if match is None:
        raise InputError("it does not look like text. If it is, name its encoding with --encoding.")
    return "utf-8" if match.encoding == "ascii" else match.encoding  # accents may follow the sample
