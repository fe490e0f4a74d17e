"""One value that was typed in several ways: `clay`, `Clay`, `CLAY`, `clay.`"""

import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

from nearwise.features.columns import plain_spelling

_SHORTEST_WORD = 3


def unify(values: pd.Categorical, name: str, notes: list[str]) -> pd.Categorical:
    """Give each word its most frequent spelling. In codes such as `Aa` and `hId`, letter case tells values apart."""
    spellings = defaultdict(list)
    counts = np.bincount(values.codes + 1, minlength=len(values.categories) + 1)[1:]
    for spelling in values.categories[np.argsort(-counts, kind="stable")]:
        spellings[plain_spelling(spelling)].append(spelling)
    usual: dict[str, str] = {}
    for word, (first, *others) in spellings.items():
        typed = {word, word.upper(), word.capitalize(), word.title()}
        is_word = sum(map(str.isalpha, word)) >= _SHORTEST_WORD
        forms = {unicodedata.normalize("NFKC", each).rstrip(".") for each in (first, *others)} if others else set()
        if others and any(map(str.isalpha, word)) and (len(forms) == 1 or (is_word and forms <= typed)):
            usual |= dict.fromkeys(others, first)
    if not usual:
        return values
    stray, kept = next(iter(usual.items()))
    notes.append(
        f"in {name!r}, {stray!r} read as {kept!r}" + f" and {len(usual) - 1:,} more like it" * (len(usual) > 1)
    )
    return pd.Categorical(pd.Series(values).astype(object).replace(usual))
