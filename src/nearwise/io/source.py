"""What a format is asked for. It returns a `Table` of cells, or `Arrays`, which are features and labels already."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from nearwise.data.dataset import Choices
from nearwise.data.schema import Schema
from nearwise.errors import InputError
from nearwise.types import Array
from nearwise.words import listing

CHUNK_CELLS = 4_000_000
_SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class Request:
    """A file and the caller's options. `schema` is given when the rows are later ones, for a model."""

    path: Path  # of the content, which for an archive is unpacked
    choices: Choices = field(default_factory=Choices)
    encoding: str | None = None
    schema: Schema | None = None
    transpose: bool = False
    faces: bool = False
    folder: Path = Path()  # where the user's file lies
    classes: Array | None = None  # the model's, where the later rows need not have labels

    @cached_property
    def _sample(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_SAMPLE_BYTES)

    @cached_property
    def codec(self) -> str:
        import chardet

        name = self.encoding or chardet.detect(self._sample)["encoding"] or "utf-8"
        try:
            codec = codecs.lookup(name).name
        except LookupError:
            raise InputError(f"{name!r} is not an encoding. Examples are utf-8 and cp1252.") from None
        return "utf-8" if codec == "ascii" else codec  # the rest of the file may need more

    @property
    def codec_note(self) -> str:
        """A code page can be misjudged, so it comes with a word that shows it."""
        if self.codec.startswith("utf"):
            return self.codec
        words = re.findall(r"[^\s,;|]*[^\x00-\x7f][^\s,;|]*", self._sample[:50_000].decode(self.codec, "ignore"))
        if not words:
            return self.codec
        shown = listing(word[:20] for word in list(dict.fromkeys(words))[:3])
        return f"{self.codec}, as in {shown} (--encoding names another)"

    @contextmanager
    def open_text(self) -> Iterator[io.TextIOWrapper]:
        try:
            with self.path.open(encoding=self.codec) as text:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
        except UnicodeError as error:
            raise InputError(
                f"it is not {self.codec} text. If it is text, name its encoding with --encoding."
            ) from error
