"""Checks of users' parameters, each with one plain message."""

from collections.abc import Callable, Collection
from numbers import Integral, Real

import numpy as np

from nearwise.errors import InputError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, wanted: str = "above 0", test: Callable = lambda v: v > 0) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)) or not test(value):
        raise InputError(f"{name} must be a number {wanted}, not {value!r}.")
    return float(value)
