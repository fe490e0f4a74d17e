"""Digests that say whether stored results still hold: one of the data and splits, and one of each method."""

import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np
import pandas as pd

import nearwise
from nearwise.arrays import spans
from nearwise.types import Matrix, is_sparse

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(head: object, tables: Iterable[Matrix | pd.DataFrame], tail: Iterable[object] = ()) -> str:
    found = hashlib.sha256(repr(head).encode())
    for table in tables:
        for piece in _pieces(table):
            found.update(piece)
    for each in tail:
        found.update(repr(each).encode())
    return found.hexdigest()


def _pieces(X: Matrix | pd.DataFrame) -> Iterator[bytes]:
    yield repr(X.shape).encode()
    if isinstance(X, pd.DataFrame):
        for name, column in X.items():
            numeric = column.dtype.kind in "fiub"
            yield repr((name, None if numeric else column.astype(object).where(column.notna(), None).tolist())).encode()
            yield from _pieces(column.to_numpy(np.float64, na_value=np.nan) if numeric else np.zeros(0))
    elif is_sparse(X):
        for part in (X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)):
            yield from _pieces(part)
    else:
        yield X.dtype.str.encode()
        for cut in spans(len(X), 2**20 * len(X) // max(X.size, 1)):
            yield X[cut].tobytes()


def signature(method: object) -> str:
    """Changes with a method's settings, with the user's code that it runs, and with the version of a library's."""
    return digest((nearwise.__version__, _described(method, set())), ())[:24]


def _described(value: object, open_ones: set[int]) -> object:
    """A value in full. The `repr` of an estimator or an array leaves parts out, and that of a function its code."""
    if id(value) in open_ones:
        return "itself"

    def each(values: Iterable[object]) -> list[object]:
        return [_described(item, open_ones | {id(value)}) for item in values]

    if isinstance(value, type | FunctionType | ModuleType) and (library := _library(value)):
        return library, getattr(value, "__qualname__", value.__name__)
    match value:
        case type():
            members = {
                name: item
                for name, item in vars(value).items()
                if not re.fullmatch(r"_abc_impl|__(doc|firstlineno|dict|weakref|slotnames|annotations)__", name)
            }
            return value.__qualname__, each([members, value.__bases__])
        case FunctionType():
            used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            # A helper in another of the user's files is reached as module.name.
            reached = [
                getattr(item, name, None)
                for item in used.values()
                if isinstance(item, ModuleType) and not _library(item)
                for name in _names(value.__code__)
            ]
            return each([value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, used, reached])
        case CodeType():
            return value.co_code, value.co_names, each(value.co_consts)
        case MethodType() | staticmethod() | classmethod():
            return each([value.__func__])
        case property():
            return each([value.fget])
        case partial():
            return each([value.func, value.args, value.keywords])
        case np.ndarray() | pd.DataFrame() if getattr(value, "dtype", None) != np.dtype(object) and value.ndim:
            return digest("", [value])
        case Mapping():
            return each(value.items())
        case list() | tuple() | np.ndarray():
            return each(np.ravel(value) if isinstance(value, np.ndarray) else value)
        case set() | frozenset():
            return sorted(map(repr, each(value)))
    if callable(parameters := getattr(value, "get_params", None)):
        return each([type(value), parameters(deep=False)])
    if type(value).__repr__ is object.__repr__ and not _library(type(value)):
        return each([type(value), getattr(value, "__dict__", None)])
    return re.sub(r" at 0x\w+", "", repr(value))


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return sorted({*code.co_names, *inner})


def _library(value: type | FunctionType | ModuleType) -> str | None:
    """The name and version of the installed package that defines it; None for the user's own code."""
    top = (value.__name__ if isinstance(value, ModuleType) else value.__module__ or "").partition(".")[0]
    module = sys.modules.get(top)
    file = getattr(module, "__file__", None) or ""
    installed = (
        top == "nearwise" or top in sys.stdlib_module_names or (top != "__main__" and file.startswith(_INSTALLED))
    )
    return f"{top} {getattr(module, '__version__', '')}" if installed else None
