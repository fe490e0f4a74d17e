"""A study on disk: what was planned, and each method's outcome on each fold, so that no work is done twice."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from nearwise.errors import InputError
from nearwise.hubness.diagnosis import Diagnosis
from nearwise.io.atomic import write_text
from nearwise.io.modelfile import is_model_file
from nearwise.study.plan import Task
from nearwise.study.records import Fold, Outcome, Plan
from nearwise.study.signatures import signature
from nearwise.training.methods import METHODS
from nearwise.types import Json

FORMAT, VERSION = "nearwise study", 3
# Each result, and what shows that a file of its name is ours
_RESULTS = {
    "report.html": "(?s).*Made by nearwise",
    "scores.csv": "dataset,method,fold,accuracy,",
    "scores.md": r"\| (method|dataset) \|",
    "scores.tex": r"\\begin\{tabular\}.*\s+(\\toprule\s+)?(method|dataset) &",
    "model.nw": "",
}
_PLAN, _PARTS, _LOCK = "study.json", "folds", ".nearwise.lock"
_WAY_OUT = "Choose another folder with --out, or replace its results with --overwrite."
_SAME_AS_IN_VERSION_1 = ("knn", "hw", "hfnn", "dwhfnn", "nhbnn", "hiknn")


class Folder:
    def __init__(self, path: str | os.PathLike[str], inputs: Iterable[str | Path] = ()) -> None:
        self.path, self.inputs = Path(path), [Path(each).resolve() for each in inputs]
        self._lock = FileLock(self.path / _LOCK, timeout=0)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. The lock ends with the process, however that ends."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another study is running in {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            yield
        finally:
            self._lock.release()

    def claim(self, tasks: Sequence[Task], overwrite: bool) -> list[Plan]:
        """Make this the folder of some tasks. Results for other data are neither reused nor, unasked, replaced."""
        plans = [replace(task.plan(), fingerprint=task.fingerprint()) for task in tasks]
        parts = [
            path for path in self.path.glob(f"{_PARTS}/*") if re.fullmatch(r"\d+-(\d+|diagnosis)\.json", path.name)
        ]
        results = [path for name in _RESULTS if (path := self.path / name).exists()]
        self._check_ours(results, parts)
        if (self.path / _PLAN).exists() and not overwrite:
            self._check_same(tasks, plans)
            parts = []
            results = results if self.plans() != plans else []
        try:
            for path in (*parts, *results):  # before the plan changes, so that a stop leaves none under a wrong one
                path.unlink()
            (self.path / _PARTS).mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        self._write(_PLAN, {"format": FORMAT, "version": VERSION, "datasets": [asdict(plan) for plan in plans]})
        return plans

    def _check_ours(self, results: list[Path], parts: list[Path]) -> None:
        if inputs := [path for path in results if path.resolve() in self.inputs]:
            raise InputError(f"{inputs[0]} is also an input. Choose another folder with --out.")
        plan = self.path / _PLAN
        foreign = [path for path in results if not is_ours(path)]
        if not plan.exists():
            foreign += results + parts
        elif self._read(_PLAN).get("format") != FORMAT:
            foreign.append(plan)
        if foreign:
            raise InputError(f"{foreign[0]} exists, and is not part of a study. Choose another folder with --out.")

    def _check_same(self, tasks: Sequence[Task], plans: Sequence[Plan]) -> None:
        stored, version_1 = self.plans(), self._read(_PLAN)["version"] == 1
        if version_1 and len(stored) == len(tasks):  # its fingerprints covered the methods too
            plans = [
                replace(plan, fingerprint=task.fingerprint(*zip(old.methods, old.methods, strict=True)))
                for task, plan, old in zip(tasks, plans, stored, strict=True)
            ]
        if [(plan.name, plan.fingerprint) for plan in stored] != [(plan.name, plan.fingerprint) for plan in plans]:
            raise InputError(f"{self.path} holds a study of other data or settings. {_WAY_OUT}")
        for number, plan in enumerate(stored if version_1 else []):
            for place, fold in ((place, self.fold(number, place)) for place in range(plan.folds)):
                if fold is not None:
                    same = {name: each for name, each in fold.methods.items() if name in _SAME_AS_IN_VERSION_1}
                    signed = {
                        name: replace(each, signature=signature((name, "accuracy"))) for name, each in same.items()
                    }
                    self.put_fold(number, place, replace(fold, methods=fold.methods | signed))

    def plans(self) -> list[Plan]:
        document = self._read(_PLAN)
        if document.get("format") != FORMAT or "datasets" not in document:
            raise InputError(f"{self.path} holds no readable study. {_WAY_OUT}")
        if document.get("version") not in range(1, VERSION + 1):
            raise InputError(f"{self.path} was written by a newer nearwise. Upgrade to read it.")
        plans = [Plan(**entry) for entry in document["datasets"]]
        if document["version"] < 3:  # those did not say which titles were the user's own
            plans = [replace(plan, named={name: name for name in plan.methods if name in METHODS}) for plan in plans]
        return plans

    def fold(self, dataset: int, place: int) -> Fold | None:
        """A fold's stored outcomes. If they cannot be read, they are simply computed again."""
        stored = self._read(f"{_PARTS}/{dataset}-{place}.json")
        try:
            methods = {name: Outcome(**each) for name, each in stored["methods"].items()}
            return Fold(stored["training_rows"], stored["truth"], methods)
        except (KeyError, TypeError):
            return None

    def put_fold(self, dataset: int, place: int, fold: Fold) -> None:
        methods = {name: vars(outcome) for name, outcome in fold.methods.items()}
        self._write(f"{_PARTS}/{dataset}-{place}.json", vars(fold) | {"methods": methods})

    def diagnosis(self, dataset: int) -> Diagnosis | None:
        stored = self._read(f"{_PARTS}/{dataset}-diagnosis.json")
        return Diagnosis.from_dict(stored) if stored else None

    def put_diagnosis(self, dataset: int, diagnosis: Diagnosis) -> None:
        self._write(f"{_PARTS}/{dataset}-diagnosis.json", diagnosis.to_dict())

    def _read(self, name: str | Path) -> Json:
        try:
            content = json.loads((self.path / name).read_bytes())
        except (OSError, ValueError):
            return {}
        return content if isinstance(content, dict) else {}

    def _write(self, name: str, content: Json) -> None:
        write_text(self.path / name, json.dumps(content, default=str))


def is_ours(path: Path) -> bool:
    """Whether a file that has the name of a result is one."""
    if path.suffix == ".nw":
        return is_model_file(path)
    return path.is_file() and re.match(_RESULTS[path.name], path.read_text("utf-8", "replace")) is not None


def free_path(path: Path, overwrite: bool) -> Path:
    """`path` in a folder that then exists; with a number added if a file is there and must stay."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    if not path.exists() or (overwrite and is_ours(path)):
        return path
    return next(other for number in count(2) if not (other := path.with_stem(f"{path.stem}-{number}")).exists())
