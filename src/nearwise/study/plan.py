"""What a study will do with each data set: its splits, its methods, and what is worth a note."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.errors import InputError
from nearwise.estimator import check_choice, check_count, takes_precomputed
from nearwise.features.copies import find_duplicates, joined_groups
from nearwise.features.preprocessor import SCALINGS
from nearwise.io.dataset import Dataset, listing
from nearwise.labels import Split, draw_per_class, encode_groups, encode_labels, generator, stratified_folds
from nearwise.model.methods import METHODS, Shape, usual_methods
from nearwise.model.training import as_rows
from nearwise.pairwise.executor import spans
from nearwise.types import Data

_TEST_ROWS = 1500  # small sets repeat their folds until this many rows have been tested, at most three times


@dataclass(frozen=True)
class Protocol:
    folds: int = 5
    repeats: int | None = None
    per_class: int | None = None
    scaling: str = "auto"
    approximate: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("folds", self.folds, 2)
        check_count("seed", self.seed, 0)
        for name in ("repeats", "per_class"):
            check_count(name, 1 if getattr(self, name) is None else getattr(self, name))
        check_choice("scaling", self.scaling, ("auto", *SCALINGS))


def named_methods(methods: Any) -> dict[str, Any] | None:
    """{name: a method's name or an estimator}, from a mapping, a list or one of those."""
    if methods is None:
        return None
    if not isinstance(methods, Mapping):
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        methods = {each if isinstance(each, str) else type(each).__name__: each for each in listed}
        if len(methods) < len(listed):
            raise InputError("Two methods have the same name. List each once, or name them in a dict.")
    if not methods:
        raise InputError("There are no methods to compare.")
    for method in methods.values():
        if isinstance(method, str) or not hasattr(method, "fit"):
            check_choice("method", method, METHODS)
        elif takes_precomputed(method):
            raise InputError("A study splits and scales rows of features, so a method cannot take precomputed input.")
    return {str(name): method for name, method in methods.items()}


def unpack(name: str, data: Any) -> tuple[Data, Data, Data]:
    """Rows, labels and groups, from a `Dataset`, (X, y) or (X, y, groups)."""
    if isinstance(data, Dataset):
        if data.y is None:
            where = "Put each person's images in a subfolder, or begin each file's name with the person's"
            raise InputError(f"{name} has no labels. {where if data.layout.images else 'Name them with --label'}.")
        data = data.X, data.y, data.groups
    if not isinstance(data, Sequence) or len(data) not in (2, 3):
        raise InputError(f"{name} must be (X, y), (X, y, groups) or what read_dataset gives.")
    return as_rows(data[0]), data[1], data[2] if len(data) == 3 else None


class Task:
    """One data set in a study. With a fixed test set, the test rows of its one split are rows of that."""

    def __init__(self, name: str, data: Any, test: Any, methods: dict[str, Any] | None, protocol: Protocol) -> None:
        self.name, self.protocol, self.notes = name, protocol, list[str]()
        self.layout = asdict(data.layout) if isinstance(data, Dataset) else None
        self.X, y, groups = unpack(name, data)
        self.classes, self.codes = encode_labels(y, self.X.shape[0])
        groups = encode_groups(groups, len(self.codes))
        copies = find_duplicates(self.X)
        self.user_groups = groups
        self.groups = joined_groups(groups, copies.groups)
        if copies.repeats:
            fate = (
                "they look like chance, and are split freely"
                if copies.groups is None
                else "copies stay on one side of a split"
            )
            self.notes.append(f"Rows that repeat another exactly: {copies.repeats:,}; {fate}.")
        if len(few := self.classes[np.bincount(self.codes) <= 2]):
            self.notes.append(f"Classes with one or two rows can hardly be learnt or tested: {listing(map(str, few))}.")
        self.test_X = self.X
        self.test_codes = self.codes
        self.labels = self.classes.astype(str).tolist()
        self.splits, self.design = self._splits(groups is not None) if test is None else self._fixed(test)
        self.fixed = test is not None
        self.methods = methods or self._usual_methods()

    def _usual_methods(self) -> dict[str, Any]:
        width = self.X.shape[1] if self.X.ndim == 2 else 1000
        run, costly = usual_methods(Shape(len(self.codes), width, len(self.classes)))
        if costly:
            self.notes.append(f"Left out as too costly at this size, unless asked for by name: {', '.join(costly)}.")
        return {name: name for name in run}

    def _fixed(self, test: Any) -> tuple[list[Split], str]:
        if self.protocol.per_class:
            raise InputError("Give a test set or a count of rows for each class, not both.")
        self.test_X, y, _ = unpack(f"The test set of {self.name}", test)
        classes, codes = encode_labels(y, self.test_X.shape[0], least=1)
        numeric = classes.dtype.kind in "iufb" and self.classes.dtype.kind in "iufb"
        known = dict(zip(self.classes.tolist(), self.labels, strict=True)) if numeric else {}  # 1.0 is the class 1
        names = [known.get(label, str(label)) for label in classes.tolist()]
        if unseen := [label for label in names if label not in set(self.labels)]:
            self.notes.append(f"Test classes with no training rows count as errors: {listing(unseen)}.")
        self.labels += unseen
        place = {label: code for code, label in enumerate(self.labels)}
        self.test_codes = np.array([place[label] for label in names])[codes]
        return [(np.arange(len(self.codes)), np.arange(len(codes)))], f"a fixed test set of {len(codes):,} rows"

    def _splits(self, grouped: bool) -> tuple[list[Split], str]:
        protocol = self.protocol
        rng = generator(self.protocol.seed)
        codes = self.codes
        if count := protocol.per_class:
            splits = self._usable(draw_per_class(codes, count, rng, self.groups) for _ in range(protocol.repeats or 10))
            return splits, f"{len(splits)} random splits with {count} training rows for each class"
        # A class's only row, and its copies, always train. A user's groups are never overruled.
        lone = np.flatnonzero((np.bincount(codes)[codes] == 1) & (not grouped))
        if self.groups is not None:
            lone = np.flatnonzero(np.isin(self.groups, self.groups[lone]))
        repeats = protocol.repeats or min(3, -(-_TEST_ROWS // len(codes)))
        splits = self._usable(
            (np.union1d(train, lone), np.setdiff1d(test, lone))
            for _ in range(repeats)
            for train, test in stratified_folds(codes, protocol.folds, rng, self.groups)
        )
        repeated = repeats > 1 and len(splits) == repeats * protocol.folds
        size = f"{repeats} x {protocol.folds}" if repeated else len(splits)
        return splits, f"{size} stratified folds" + " of whole groups" * grouped

    def _usable(self, splits: Iterable[Split]) -> list[Split]:
        return [(train, test) for train, test in splits if len(test) and np.ptp(self.codes[train])]

    def fingerprint(self) -> str:
        """Changes with anything that could change a score."""
        digest = hashlib.sha256(repr((self.protocol, self.labels)).encode())
        for X in (self.X, self.test_X) if self.fixed else (self.X,):
            _feed(digest, X)
        for values in (self.codes, self.test_codes, *(part for split in self.splits for part in split)):
            _feed(digest, values.astype(np.int64))
        _feed(digest, np.zeros(0) if self.groups is None else self.groups.astype(np.int64))
        for name, method in self.methods.items():
            digest.update(repr((name, _settings(method))).encode())
        return digest.hexdigest()


def _feed(digest: Any, X: Data) -> None:
    digest.update(repr(X.shape).encode())
    if hasattr(X, "iloc"):
        for name, column in X.items():
            numeric = column.dtype.kind in "fiub"
            digest.update(
                repr((name, None if numeric else column.astype(object).where(column.notna(), None).tolist())).encode()
            )
            _feed(digest, column.to_numpy(np.float64, na_value=np.nan) if numeric else np.zeros(0))
    elif sparse.issparse(X):
        for part in (X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)):
            _feed(digest, part)
    else:
        digest.update(X.dtype.str.encode())
        for cut in spans(len(X), 2**20 * len(X) // max(X.size, 1)):
            digest.update(X[cut].tobytes())


def _settings(value: Any) -> Any:
    """A value in full. The `repr` of an estimator or an array leaves parts out."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__, _settings(value.get_params(deep=False))
    if isinstance(value, Mapping):
        return [(key, _settings(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | np.ndarray):
        return [_settings(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)]
    return getattr(value, "__qualname__", value)


def tasks_for(datasets: Any, test: Any, methods: Any, protocol: Protocol) -> list[Task]:
    named = by_name(datasets)
    if test is not None and not isinstance(test, Mapping):
        if len(named) > 1:
            raise InputError("With several data sets, give the test sets by name, in a dict.")
        test = dict.fromkeys(named, test)
    if test and (unknown := set(test) - set(named)):
        raise InputError(f"There is a test set, but no data set, named {listing(map(str, unknown))}.")
    return [
        Task(str(name), data, (test or {}).get(name), named_methods(methods), protocol) for name, data in named.items()
    ]


def by_name(datasets: Any) -> Mapping[Any, Any]:
    if isinstance(datasets, Mapping) and datasets:
        return datasets
    listed = [datasets] if isinstance(datasets, Dataset) else datasets
    if not isinstance(listed, list) or not listed or not all(isinstance(each, Dataset) for each in listed):
        raise InputError("Give the data sets as {name: (X, y)}, or as a list of what read_dataset gives.")
    named: dict[str, Dataset] = {}
    for data in listed:
        names = (data.name + f" ({number})" * (number > 1) for number in range(1, len(listed) + 1))
        named[next(name for name in names if name not in named)] = data
    return named
