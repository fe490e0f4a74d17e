"""Orange's three lines of header: the names, their types, and their roles."""

from collections.abc import Sequence
from typing import NamedTuple

_NOMINAL = ("d", "discrete")
_TYPES = (*_NOMINAL, "c", "continuous", "s", "string", "text", "t", "time", "")
_FLAGS = ("c", "class", "m", "meta", "i", "ignore", "w", "weight")


class Roles(NamedTuple):
    nominal: list[int]
    unused: list[int]
    label: int | None


def orange_roles(rows: Sequence[Sequence[str]]) -> Roles | None:
    """What the second and third rows declare, if they are such a header."""
    if len(rows) < 4 or len(rows[1]) > len(rows[0]):
        return None
    types = [cell.strip() for cell in rows[1]]
    flags = [[word for word in cell.split() if "=" not in word] for cell in rows[2]]
    if not all(word in _FLAGS for words in flags for word in words) or not any(types):
        return None
    if not all(kind in _TYPES or " " in kind for kind in types):  # a type may be a list of the values
        return None
    if all(len(word) == 1 for words in flags for word in words) and all(flags) and flags:
        return None  # single letters in every column are data
    nominal = [j for j, kind in enumerate(types) if kind in _NOMINAL or " " in kind]
    label = next((j for j, words in enumerate(flags) if {"c", "class"} & set(words)), None)
    return Roles(nominal, [j for j, words in enumerate(flags) if words and j != label], label)
