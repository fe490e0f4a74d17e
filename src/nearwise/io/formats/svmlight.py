"""The svmlight (libsvm) format. Unlike scikit-learn's reader, this takes text labels or none."""

import numpy as np

from nearwise.data.table import Arrays
from nearwise.errors import InputError
from nearwise.io.source import Request
from nearwise.limits import check_width
from nearwise.types import Array


def read_svmlight(request: Request) -> Arrays:
    from scipy.sparse import csr_matrix

    labels, rows = [], []
    with request.open_text() as file:
        for number, line in enumerate(file, 1):
            if tokens := line.partition("#")[0].split():
                labels.append(None if ":" in tokens[0] else tokens.pop(0))
                rows.append(_entries(tokens, number))
    if not rows:
        raise InputError("it has no rows of data.")
    indices, values = np.concatenate(rows).T
    check_width(indices.max(initial=0))

    schema = request.schema
    lowest = int(indices.min(initial=1))
    base = lowest if schema is None or schema.index_base is None else schema.index_base
    if lowest < base:
        raise InputError("it has a feature 0, but the model's training file counted features from 1.")
    width = int(indices.max(initial=0)) + 1 - base
    starts = np.cumsum([0, *map(len, rows)])
    X = csr_matrix((values.copy(), indices.astype(np.int32) - base, starts), shape=(len(rows), width))
    X.sort_indices()
    X.eliminate_zeros()
    notes = [f"svmlight, features counted from {base}"]
    if schema is not None:
        if width > schema.n_features:
            notes.append(f"left out features beyond the model's {schema.n_features:,}")
        X.resize(len(rows), schema.n_features)
    y = np.array(labels, dtype=object) if request.choices.labelled and any(labels) else None
    return Arrays(X, y, index_base=base, notes=notes)


def _entries(tokens: list[str], line: int) -> Array:
    """One (index, value) pair in each row."""
    entries: dict[float, float] = {}
    for token in tokens:
        index, _, value = token.partition(":")
        if index == "qid":
            continue
        try:
            position, number = float(index), float(value)
            valid = index.isdecimal() and position not in entries and abs(number) != np.inf
        except ValueError:
            valid = False
        if not valid:
            raise InputError(f"line {line}: {token[:60]!r} is not a new index with a number, as in 7:0.5.")
        entries[position] = number
    return np.array([list(entries), list(entries.values())]).T
