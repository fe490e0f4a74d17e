"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from nearwise.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str], draft: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once the block has ended without an error. It keeps its mode."""
    target = Path(path).resolve()
    draft = draft or target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            with suppress(OSError):  # there is no older file, or the file system has no modes
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Wait until no other writer has this file, and yield the name for its draft. One thread may nest these.

    The draft's name is always the same, so the next writer clears away what a killed one has left.
    """
    target = Path(path).resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True)
    try:
        target.parent.stat()  # the lock would make a missing folder
        lock.acquire()
    except OSError as error:
        raise _cannot_write(path, error) from error
    try:
        yield target.with_name(f".{target.name}.part")
    finally:
        if lock.lock_counter == 1:
            with suppress(
                OSError
            ):  # Windows removes it on release; elsewhere a waiting writer notices, and starts anew
                Path(lock.lock_file).unlink()
        lock.release()


def _cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}.")


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
