"""Encoded rows on disk, by their content, so that a second command on the same data starts at once."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np
from platformdirs import user_cache_dir

from nearwise.arrays import spans
from nearwise.progress import announce
from nearwise.types import Array

MOST_BYTES = 2**30
_LEAST_ROWS = 32  # a query or two is not worth the disk


def stored(identity: str, items: Array, encode: Callable[[Array], Array], step: str, batch: int) -> Array:
    """`encode(items)`, with each distinct item encoded at most once. A cache that cannot be used is left out."""
    if len(items) < _LEAST_ROWS:
        return encode(items)
    keys = [_key(identity, item) for item in items]
    vectors = _read(keys)
    missing = list({key: place for place, key in enumerate(keys) if key not in vectors}.values())
    if items.ndim == 1:  # texts of like length share batches best
        missing.sort(key=lambda place: len(items[place]))
    for cut in spans(len(missing), batch):
        announce(step, cut.start, len(missing))
        found = encode(items[missing[cut]]).astype(np.float32)
        new = {keys[place]: vector.tobytes() for place, vector in zip(missing[cut], found, strict=True)}
        _write(new)
        vectors |= new
    return np.frombuffer(bytearray().join(vectors[key] for key in keys), np.float32).reshape(len(keys), -1)


def _key(identity: str, item: str | Array) -> bytes:
    content = item.encode(errors="replace") if isinstance(item, str) else repr(item.shape).encode() + item.tobytes()
    return blake2b(identity.encode() + b"\0" + content, digest_size=16).digest()


def _open() -> sqlite3.Connection:
    folder = Path(os.environ.get("NEARWISE_CACHE") or user_cache_dir("nearwise"))
    folder.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(folder / "encoded.sqlite")
    database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
    return database


def _read(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    with suppress(OSError, sqlite3.Error), closing(_open()) as database:
        for part in (keys[cut] for cut in spans(len(keys), 500)):
            found.update(database.execute(f"SELECT * FROM vectors WHERE key IN ({','.join('?' * len(part))})", part))
    return found


def _write(vectors: dict[bytes, bytes]) -> None:
    """The oldest rows make room."""
    with suppress(OSError, sqlite3.Error), closing(_open()) as database, database:
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())
        pages, free, size = (
            database.execute(f"PRAGMA {n}").fetchone()[0] for n in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * size > MOST_BYTES:
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT (3 * MIN(rowid) + MAX(rowid)) / 4 FROM vectors)"
            )
