"""Counts of word and letter n-grams, for text in any script."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from nearwise.data.encoder import Encoder
from nearwise.types import Array, Sparse

MOST_TERMS = 2**18
# Letters with their marks, as Indic scripts need; or one other sign, such as an emoji
_WORD = re.compile(r"[\w\u0300-\u036f\u0900-\u0dff\u0e00-\u0eff]+|[^\w\s.,;:'\"()-]")


def _terms(text: str) -> Iterator[str]:
    """Words and their pairs, marked with a tab, and runs of two to five letters within a word."""
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    for word in words:
        yield from _parts(word)
    yield from (f"\t{first} {second}" for first, second in pairwise(words))


@lru_cache(2**14)
def _parts(word: str) -> list[str]:
    padded = f" {word} "
    # A script without spaces makes long words, in which one letter says as much as a syllable does elsewhere.
    sizes = range(1, 4) if word[0] >= "\u2e80" else range(2, 6)
    return [
        f"\t{word[:40]}",
        *(padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1)),
    ]


def learn_ngrams(texts: Array) -> tuple[Encoder, Sparse]:
    """The terms of all texts, and their counts."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=_terms, max_features=MOST_TERMS, dtype=np.float64)
    counts = counter.fit_transform([*texts, "-?"])[:-1]  # the vocabulary must not be empty
    terms = tuple(counter.get_feature_names_out().tolist())
    return Encoder("ngrams", len(terms), vocabulary=terms), sparse.csr_array(counts).sorted_indices()


def count_ngrams(encoder: Encoder, texts: Array) -> Sparse:
    found = [[place for term in _terms(text) if (place := encoder.places.get(term)) is not None] for text in texts]
    starts = np.cumsum([0, *map(len, found)])
    columns = np.fromiter((place for places in found for place in places), np.int32, starts[-1])
    counts = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(found), encoder.width))
    counts.sum_duplicates()
    return counts
