"""A study on disk: what was planned, and one file for each finished fold, so that it can go on after a stop."""

import json
import os
from itertools import count
from pathlib import Path
from typing import Any

from nearwise.errors import InputError
from nearwise.io.atomic import atomic_write

FORMAT, VERSION = "nearwise study", 1
RESULTS = ("report.html", "scores.csv", "scores.md", "scores.tex", "model.nw")
_PLAN, _PARTS = "study.json", "folds"
_WAY_OUT = "Choose another folder with --out, or replace its results with --overwrite."


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def claim(self, datasets: list[dict[str, Any]], overwrite: bool) -> None:
        """Make this the folder of a plan. Results of any other are neither reused nor, unasked, replaced."""
        parts = [*self.path.glob(f"{_PARTS}/[0-9]*-*.json")]
        ours = [path for name in (*RESULTS, _PLAN) if (path := self.path / name).exists()] + parts
        if ours and not overwrite:
            if not (self.path / _PLAN).exists():
                raise InputError(f"{ours[0]} exists, and is not part of a study. {_WAY_OUT}")
            if _identity(self.plan()) != _identity(datasets):
                raise InputError(f"{self.path} holds a study of other data or settings. {_WAY_OUT}")
            return
        try:
            for path in ours[::-1]:  # the folds go first, so that a stop here leaves none under a wrong plan
                path.unlink()
            (self.path / _PARTS).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        self._write(self.path / _PLAN, {"format": FORMAT, "version": VERSION, "datasets": datasets})

    def plan(self) -> list[dict[str, Any]]:
        document = self._read(self.path / _PLAN)
        if not isinstance(document, dict) or document.get("format") != FORMAT or "datasets" not in document:
            raise InputError(f"{self.path} holds no readable study. {_WAY_OUT}")
        if document.get("version") != VERSION:
            raise InputError(f"{self.path} was written by a newer nearwise. Upgrade to read it.")
        return document["datasets"]

    def get(self, dataset: int, part: int | str) -> Any:
        """A finished fold or diagnosis, or None. One that cannot be read is simply computed again."""
        return self._read(self.path / _PARTS / f"{dataset}-{part}.json")

    def put(self, dataset: int, part: int | str, content: Any) -> None:
        (self.path / _PARTS).mkdir(exist_ok=True)
        self._write(self.path / _PARTS / f"{dataset}-{part}.json", content)

    @staticmethod
    def _read(path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None

    @staticmethod
    def _write(path: Path, content: Any) -> None:
        write_text(path, json.dumps(content, default=str))


def _identity(datasets: list[dict[str, Any]]) -> list[tuple[str, str]]:
    return [(entry["name"], entry["fingerprint"]) for entry in datasets]


def free_path(path: Path, overwrite: bool) -> Path:
    """`path` in a folder that then exists; with a number added if a file is there and must stay."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return path if overwrite or not path.exists() else next(other for other in numbered if not other.exists())


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))
