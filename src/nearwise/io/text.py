"""Open a text file, gzipped or not, in whichever encoding it has."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager

from charset_normalizer import from_bytes

from nearwise.errors import InputError
from nearwise.io.source import Request

SAMPLE_BYTES = 2**16
# A table has few words to judge by: with more code pages on offer, even UTF-8 is mistaken for one of them.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251"]


@contextmanager
def open_text(request: Request) -> Iterator[io.TextIOWrapper]:
    with gzip.open(request.path) if request.gzipped else request.path.open("rb") as file:
        encoding = _known(request.encoding or _encoding(file))
        try:
            with io.TextIOWrapper(file, encoding) as text:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
        except UnicodeError as error:
            raise InputError(f"it is not {encoding} text. Name its encoding with --encoding.") from error


def _known(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Examples are utf-8 and cp1252.") from None


def _encoding(file: io.BufferedIOBase) -> str:
    sample = file.read(SAMPLE_BYTES)
    while not sample[-1:].isascii() and (more := file.read(4)):  # end on a whole character
        sample += more
    file.seek(0)
    match = from_bytes(sample, cp_isolation=ENCODINGS).best()
    if match is None:
        raise InputError("it is not text in a common encoding. If it is text, name that with --encoding.")
    return match.encoding
