"""What a study will do with each data set: its splits, its methods, and what is worth a note."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pkgutil import resolve_name
from typing import TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from nearwise.data.dataset import Dataset
from nearwise.data.rows import as_dataset, later_dataset
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.features.encoders.table import encoded_by
from nearwise.features.fitting import with_encoder
from nearwise.selection.problem import Problem
from nearwise.study.records import Plan
from nearwise.study.signatures import digest
from nearwise.study.splits import Design, Protocol, fixed, resampled
from nearwise.training.methods import METHODS, SETS, Recipe, Shape, check_method, resolve
from nearwise.types import Data, Split
from nearwise.words import listing

Labelled: TypeAlias = Dataset | Sequence[Data]  # or (X, y), or (X, y, groups)
Datasets: TypeAlias = Mapping[str, Labelled] | Dataset | list[Dataset]
AnyMethod: TypeAlias = str | BaseEstimator
Methods: TypeAlias = Mapping[str, AnyMethod] | Sequence[AnyMethod] | AnyMethod


@dataclass(eq=False)
class Task:
    """One data set in a study. The scaling and the methods are settled here, once, for every fold and the refit."""

    name: str
    dataset: Dataset
    data: TrainingData
    design: Design
    protocol: Protocol
    scaling: str
    recipes: dict[str, Recipe]
    notes: list[str]

    @property
    def splits(self) -> list[Split]:
        return self.design.splits

    def plan(self) -> Plan:
        return Plan(
            self.name,
            self.design.labels,
            list(self.recipes),
            self.design.words,
            len(self.splits),
            self.notes,
            goal=self.protocol.goal,
            named={title: each.method for title, each in self.recipes.items() if isinstance(each.method, str)},
        )

    def fingerprint(self, *more: object) -> str:
        """Changes with anything but the methods that could change a score."""
        data, design = self.data, self.design
        tables = [self.dataset.X] if design.rows is data.rows else [self.dataset.X, design.rows.table()]
        numbers = [data.codes, design.codes, *(part for split in self.splits for part in split)]
        encoders = [(each.kind, each.checksum) for each in data.rows.encoded]
        groups = np.zeros(0) if data.groups is None else data.groups.astype(np.int64)
        return digest(
            (self.protocol, design.labels),
            [*tables, *(n.astype(np.int64) for n in numbers), groups],
            [*encoders, *more],
        )


def plan_task(
    name: str, given: Labelled, test: Labelled | None, methods: Methods | None, protocol: Protocol
) -> tuple[Task, Problem]:
    """The task, and all its rows prepared as the diagnosis and the refit need them."""
    named, optional = _named_methods("usual" if methods is None else methods)
    dataset, y, groups = unpack(name, given)
    data = with_encoder(TrainingData.of(dataset, y, groups), protocol.encoder, protocol.scaling)
    notes = list(data.notes)
    if len(few := data.classes[np.bincount(data.codes) <= 2]):
        notes.append(f"Classes with one or two rows can hardly be learnt or tested: {listing(few)}.")
    if test is not None and protocol.per_class:
        raise InputError("Give a test set or a count of rows for each class, not both.")
    if test is None and not protocol.per_class:
        test = dataset.test
    if test is None:
        design = resampled(data, protocol)
    else:
        design = fixed(
            data,
            dataset if groups is None else replace(dataset, groups=np.ravel(groups)),
            _test_set(name, test, dataset),
        )
    design = design._replace(rows=encoded_by(design.rows, list(data.rows.encoded)))
    problem = Problem.of(data, protocol.scaling)
    shape = Shape.of(problem)
    if costly := [title for title in optional if not METHODS[title].affordable(shape)]:
        notes.append(f"Left out as too costly at this size, unless asked for by name: {', '.join(costly)}.")
    named = {title: method for title, method in named.items() if title not in costly}
    if not named:
        raise InputError(notes[-1])
    recipes = {title: resolve(method, shape, protocol.approximate, protocol.goal) for title, method in named.items()}
    scaling = problem.settled_scaling
    return Task(name, dataset, data, design, protocol, scaling, recipes, notes + design.notes), problem


def _named_methods(methods: Methods) -> tuple[dict[str, AnyMethod], list[str]]:
    """The methods by their titles, and those that only came with a set, which the data's size may rule out."""
    optional: list[str] = []
    if not isinstance(methods, Mapping):
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        single = [each for each in listed if not (isinstance(each, str) and each in SETS)]
        asked = {each if isinstance(each, str) else type(each).__name__: each for each in single}
        if len(asked) < len(single):
            raise InputError("Two methods have the same name. List each once, or name them in a dict.")
        of_sets = {name: name for each in listed if isinstance(each, str) for name in SETS.get(each, ())}
        methods, optional = of_sets | asked, [name for name in of_sets if name not in asked]
    if not methods:
        raise InputError("There are no methods to compare.")
    named = {
        str(name): _imported(each) if isinstance(each, str) and ":" in each else each for name, each in methods.items()
    }
    for method in named.values():
        check_method(method)
    return named, optional


def _imported(path: str) -> BaseEstimator:
    """module:name is an estimator, or a class or function that makes one."""
    try:
        found = resolve_name(path)
        return found() if isinstance(found, type) or not hasattr(found, "fit") else found
    except Exception as error:  # it is the user's own code
        raise InputError(f"Cannot make the method {path}: {type(error).__name__}: {error}") from error


def _parts(name: str, given: Labelled) -> tuple[Data, Data, Data | None]:
    if not isinstance(given, Sequence) or len(given) not in (2, 3):
        raise InputError(f"{name} must be (X, y), (X, y, groups) or what read_dataset gives.")
    return given[0], given[1], given[2] if len(given) == 3 else None


def unpack(name: str, given: Labelled) -> tuple[Dataset, Data | None, Data | None]:
    """Typed rows, and the labels and groups that came beside them."""
    if isinstance(given, Dataset):
        return given, None, None
    X, y, groups = _parts(name, given)
    return as_dataset(X), y, groups


def _test_set(name: str, given: Labelled, training: Dataset) -> Dataset:
    if isinstance(given, Dataset):
        return later_dataset(given, training.schema)
    X, y, groups = _parts(f"The test set of {name}", given)
    return replace(
        later_dataset(X, training.schema), y=np.asarray(y), groups=None if groups is None else np.ravel(groups)
    )


def tests_by_name(test: Labelled | Mapping[str, Labelled] | None, names: Sequence[str]) -> Mapping[str, Labelled]:
    if test is None:
        return {}
    if not isinstance(test, Mapping):
        if len(names) > 1:
            raise InputError("With several data sets, give the test sets by name, in a dict.")
        return {names[0]: test}
    if unknown := set(map(str, test)) - set(names):
        raise InputError(f"There is a test set, but no data set, named {listing(unknown)}.")
    return {str(name): each for name, each in test.items()}


def by_name(datasets: Datasets) -> dict[str, Labelled]:
    if isinstance(datasets, Mapping) and datasets:
        return {str(name): each for name, each in datasets.items()}
    listed = [datasets] if isinstance(datasets, Dataset) else datasets
    if not isinstance(listed, list) or not listed or not all(isinstance(each, Dataset) for each in listed):
        raise InputError("Give the data sets as {name: (X, y)}, or as a list of what read_dataset gives.")
    named: dict[str, Labelled] = {}
    for data in listed:
        numbered = (f"{data.name} ({number})" for number in count(2))
        named[data.name if data.name not in named else next(name for name in numbered if name not in named)] = data
    return named
