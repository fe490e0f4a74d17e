"""Find an encoder's weights in a folder or on the Hugging Face hub, and check that they are the same ones."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from nearwise.data.encoder import Encoder
from nearwise.errors import InputError, import_extra
from nearwise.progress import announce
from nearwise.types import Json

SETTINGS = ("config.json", "preprocessor_config.json", "sentence_bert_config.json", "1_Pooling/config.json")


class Unreachable(InputError):
    """The weights are not on this machine, and cannot be fetched."""


def locate(source: str, revision: str, weights: str, others: Sequence[str], extra: str) -> Path:
    """The folder that holds a model's files. Only the named ones are fetched, so never code or pickles."""
    if Path(source).is_dir():
        return Path(source)
    if source.count("/") > 1 or source.startswith((".", "/", "~")) or Path(source).is_absolute():
        raise Unreachable(f"The encoder's folder {source} does not exist. Put its weights there.")
    hub = import_extra("huggingface_hub", extra)
    options = {"revision": revision or None, "allow_patterns": [weights, *others, *SETTINGS]}
    with suppress(Exception):  # it is not in the hub's cache yet
        if any((folder := Path(hub.snapshot_download(source, local_files_only=True, **options))).glob(weights)):
            return folder
    announce(f"Fetching the weights of {source}, once")
    try:
        hub.utils.disable_progress_bars()
        return Path(hub.snapshot_download(source, **options))
    except Exception as error:  # its client raises many types
        cause = " ".join(str(error).split())[:120]
        raise Unreachable(
            f"Cannot fetch the encoder {source} ({cause}). Check its name and the network, or name its folder."
        ) from error


def identity(source: str, folder: Path, weights: str) -> Json:
    """The fields of an `Encoder` that name its weights."""
    local = Path(source).is_dir()
    return {
        "source": str(folder.resolve()) if local else source,
        "revision": "" if local else folder.name,
        "checksum": _checksum(source, folder, weights),
    }


def verify(encoder: Encoder, folder: Path, weights: str) -> None:
    if _checksum(encoder.source, folder, weights) != encoder.checksum:
        raise InputError(f"The weights of {encoder.source} are not those that the model was fitted with. Restore them.")


def _checksum(source: str, folder: Path, weights: str) -> str:
    if not (files := sorted(folder.glob(weights))):
        raise InputError(f"The encoder {source} has no {weights}.")
    return _digest(tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in files))


@cache
def _digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    found = hashlib.sha256()
    for path, _, _ in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: found)
    return found.hexdigest()


def setting(folder: Path, file: str) -> Json:
    return json.loads((folder / file).read_bytes()) if (folder / file).is_file() else {}
