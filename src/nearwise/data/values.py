"""Whether two values, or two labels, are the same. No other code decides that."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

import numpy as np
import pandas as pd

from nearwise.data import cells
from nearwise.types import Array

UNSEEN = -1
_SHORTEST_WORD = 3
# Without its sign, an exponent is more likely part of a code such as 1E3.
_NUMBER = re.compile(r"[+-]?(?:\d{1,18}(?:[.,]\d*)?|\.\d+)(?:[eE][+-]\d{1,2})?", re.ASCII)


class Vocabulary:
    """The values that training had, for finding later ones among them.

    A later value is the one that it equals; or else the only one that differs just in how it was typed or saved.

    >>> Vocabulary(["01100", "Low", "AA", "Aa"]).codes(pd.Series([1100.0, "low.", "Aa", "aa"])).tolist()
    [0, 1, 3, -1]
    """

    def __init__(self, values: Iterable[object]) -> None:
        self.values = list(values)
        self._exact = {value: code for code, value in enumerate(self.values) if isinstance(value, str)}
        whole = all(type(value) is int for value in self.values)
        self._numbers = {value: code for code, value in enumerate(self.values)} if whole else None
        self._alike: list[dict[str, int]] = []

    def codes(self, column: pd.Series) -> Array:
        """Each cell's place among the values, or `UNSEEN`."""
        places, distinct = pd.factorize(column)
        return np.array([*map(self._code, distinct.tolist()), self._code("") if -1 in places else UNSEEN])[places]

    def _code(self, cell: object) -> int:
        if isinstance(cell, str) and cell in self._exact:
            return self._exact[cell]
        if type(cell) is int and self._numbers is not None:
            return self._numbers.get(cell, UNSEEN)
        if not self._alike:
            self._alike = [_by_key(map(key, self.values)) for key in _KEYS]
        found = (alike[key(cell)] for key, alike in zip(_KEYS, self._alike, strict=True) if key(cell) in alike)
        return next(found, UNSEEN)


def _by_key(keys: Iterable[str]) -> dict[str, int]:
    codes: dict[str, int] = {}
    for code, key in enumerate(keys):
        codes[key] = UNSEEN if key in codes else code
    return codes


def _spelling(cell: object) -> str:
    text = cells.text(cell)
    return "" if text in cells.TEXT_GAPS else str(whole) if (whole := whole_number(text)) is not None else text


def _loose(cell: object) -> str:
    """Without what typing or a spreadsheet varies: letter case, a final stop, zeros around a number, words for gaps."""
    plain = _plain(cells.text(cell))
    if _NUMBER.fullmatch(plain):
        return f"{Decimal(plain.replace(',', '.')).normalize():f}"
    return "" if cells.is_gap(plain) else {"true": "1", "false": "0"}.get(plain, plain)


_KEYS = (_spelling, _loose)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").lower().rstrip(".").split())


def whole_number(text: str) -> int | None:
    """The value of 1, +1, 1.0 or 1.000e+00. With a leading zero it is a code, and no number."""
    text = text.replace("−", "-")
    if not _NUMBER.fullmatch(text) or re.match(r"[+-]?0\d|.*,\d{3}$", text):
        return None
    value = Decimal(text.replace(",", "."))
    return int(value) if value == int(value) and abs(value) < 2**63 else None


def usual_spellings(spellings: list[str], counts: Array) -> dict[str, str]:
    """For each value that was typed in several ways, its most frequent spelling, by each of the others.

    In codes such as `Aa` and `hId`, letter case tells values apart.
    """
    alike = defaultdict(list)
    for place in np.argsort(-counts, kind="stable"):
        alike[_plain(_spelling(spellings[place]))].append(spellings[place])
    usual: dict[str, str] = {}
    for word, (first, *others) in alike.items():
        if not others:
            continue
        forms = {" ".join(unicodedata.normalize("NFKC", _spelling(each)).rstrip(".").split()) for each in alike[word]}
        is_word = sum(map(str.isalpha, word)) >= _SHORTEST_WORD
        if len(forms) == 1 or (is_word and forms <= {word, word.upper(), word.capitalize(), word.title()}):
            usual |= dict.fromkeys(others, first)
    return usual


def unify(values: pd.Categorical, name: str, notes: list[str]) -> pd.Categorical:
    """Give each value one spelling, and note what was changed."""
    spellings = values.categories.tolist()
    usual = usual_spellings(spellings, np.bincount(values.codes + 1, minlength=len(spellings) + 1)[1:])
    if not usual:
        return values
    stray, kept = next(iter(usual.items()))
    more = f" and {len(usual) - 1:,} more like it" if len(usual) > 1 else ""
    notes.append(f"in {name!r}, {stray!r} read as {kept!r}{more}")
    return pd.Categorical([*(usual.get(each, each) for each in spellings), None])[values.codes]


def to_labels(values: pd.Categorical, as_text: bool = False) -> Array:
    """Integers if all are whole numbers and that merges none, else text."""
    names = values.categories.tolist()
    numbers = [whole_number(name) for name in names]
    return np.array(names if as_text or None in numbers or len(set(numbers)) < len(names) else numbers)[values.codes]


def label_codes(classes: Array, labels: Iterable[object]) -> Array:
    """Each label's place among the classes, or `UNSEEN`."""
    return Vocabulary(classes.tolist()).codes(pd.Series(np.ravel(np.asarray(labels, object))))
