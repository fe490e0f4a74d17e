"""Fitted objects as JSON and plain arrays, and back.

An estimator is stored as its kind, its parameters and its attributes that end in `_`; a record as its kind and its
fields. Those names are the format: renaming one needs a new version, and a step in `migrations`.
"""

import io
import math
import re
import zipfile
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from nearwise.io.kinds import estimator_class, record_class
from nearwise.types import Array, Json, is_sparse

VERSION = 3
_ATTRIBUTE = re.compile(r"[A-Za-z]\w*_")


class Foreign(Exception):
    """A value that a model file cannot hold."""


def describe(value: Any, arrays: list[Array]) -> Any:
    """JSON for a value. Anything but a list or a plain value is an object whose first key names its type."""

    def each(values: Any) -> list[Any]:
        return [item if type(item) is str else describe(item, arrays) for item in values]

    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if is_sparse(value):
        value = value.tocsr()
        return {"csr": each([value.data, value.indices, value.indptr, value.shape])}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": each(value.tolist())}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    kind = type(value).__name__
    if is_dataclass(value) and type(value) is record_class(kind):
        given = {each.name: item for each in fields(value) if (item := getattr(value, each.name)) is not each.default}
        return {"record": [kind, {name: describe(item, arrays) for name, item in given.items()}]}
    if type(value) is not estimator_class(kind):
        raise Foreign(kind)
    return _estimator(value, arrays)


def _estimator(value: Any, arrays: list[Array]) -> Json:
    params = value.get_params(deep=False)
    # Splitters and generators are code. They matter only to a new fit, which then gets a plain stand-in.
    if "cv" in params and not isinstance(params["cv"], int | np.integer):
        params["cv"] = getattr(params["cv"], "n_splits", 5)
    if not isinstance(params.get("random_state"), int | np.integer | None):
        params["random_state"] = None
    state = {name: item for name, item in vars(value).items() if _ATTRIBUTE.fullmatch(name)}
    parts = ({name: describe(item, arrays) for name, item in part.items()} for part in (params, state))
    return {"estimator": [type(value).__name__, *parts]}


class Reader:
    def __init__(self, archive: zipfile.ZipFile, version: int) -> None:
        self.archive, self.version, self.unread = archive, version, set(archive.namelist())

    def restore(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item if type(item) is str else self.restore(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag == "array":
            self.unread.remove(name := f"{content}.npy")  # one read each, or a small file could fill memory
            return _read_array(self.archive.read(name))
        if tag == "record":
            return self._record(content[0], self._each(content[1]))
        if tag == "estimator":
            return self._estimator(content[0], self._each(content[1]), self._each(content[2]))
        builders: dict[str, Callable[[Any], object]] = {
            "float": float,
            "tuple": tuple,
            "dict": dict,
            "csr": _csr,
            "objects": lambda items: np.array(items, object),
        }
        return builders[tag](self.restore(content))

    def _each(self, values: Json) -> Json:
        return {name: self.restore(item) for name, item in values.items()}

    def _record(self, kind: str, state: Json) -> object:
        if self._is_retired(kind):
            return SimpleNamespace(**state)
        if (build := record_class(kind)) is None:
            raise ValueError(f"it holds an unknown kind of {kind!r}")
        return build(**state)

    def _estimator(self, kind: str, params: Json, state: Json) -> object:
        if self._is_retired(kind):
            return SimpleNamespace(**state)
        if (build := estimator_class(kind)) is None or not all(map(_ATTRIBUTE.fullmatch, state)):
            raise ValueError(f"it holds an unknown kind of {kind!r}")
        estimator = build(**params)
        vars(estimator).update(self._migrated(kind, state))
        return estimator

    def _is_retired(self, kind: str) -> bool:
        if self.version == VERSION:
            return False
        from nearwise.io.migrations.version2 import RETIRED

        return kind in RETIRED

    def _migrated(self, kind: str, state: Json) -> Json:
        if self.version == VERSION:
            return state
        # These need scikit-learn, which a current default model does without.
        from nearwise.io.migrations.version1 import from_version_1
        from nearwise.io.migrations.version2 import from_version_2

        if self.version == 1:
            from_version_1(kind, state)
        return from_version_2(kind, state)


def _read_array(data: bytes) -> Array:
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    if dtype.kind not in "biufUSMm" or not dtype.itemsize:
        raise ValueError(f"it holds an array of {dtype}")
    array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape).astype(dtype.newbyteorder("="))
    if dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("it holds numbers that are not finite")
    return array


def _csr(parts: list[Any]) -> sparse.csr_array:
    matrix = sparse.csr_array(tuple(parts[:3]), parts[3])
    matrix.check_format(full_check=True)  # compiled loops trust the indices
    return matrix
