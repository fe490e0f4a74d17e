"""Near copies: texts that differ in case, numbers or names, and photos that were saved twice or shot in a burst.

They are found in the views that see surfaces, the n-grams, gradients and colours. A pretrained encoder would not
tell a second shot of one scene from another scene of the same kind.
"""

import re
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nearwise.arrays import cells_of, rows_by_class
from nearwise.data.groups import groups_per_class, joined_groups
from nearwise.data.rows import Rows
from nearwise.features.tfidf import inverse_frequencies, weighted_ngrams
from nearwise.pairwise.device import to_host
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run
from nearwise.types import Array, Matrix

# A pair is near within this share of the usual distance between neighbours. Added names move a short text by about
# 0.45 of it, and a shaken camera a photo by 0.3; unrelated rows of one class seldom come below 0.7.
_NEAR = 0.55
_SAME = 0.12  # of the distance to another class: a photo that was only saved again, even where a class is very tight
_CELL = 2000  # rows of a class that are compared with each other at once
_PROBES, _REFERENCES = 300, 3000  # rows that suffice to show the usual distance
_LEAST_WORD_TERMS = 7  # four words and their pairs; beside other columns, a shorter text repeats by chance


def near_copies(rows: Rows, codes: Array) -> Array | None:
    """One number for each set of near copies that have one label. None for rows that are neither texts nor images."""
    return joined_groups(*(_near_copies_in(X, codes) for X in _surface_views(rows)))


def _near_copies_in(X: Matrix, codes: Array) -> Array | None:
    filled = np.flatnonzero(np.asarray(abs(X).sum(axis=1)) > 0)
    if not len(filled) or not np.ptp(codes[filled]):
        return None
    to_others = _distance_to_other_classes(X, codes, filled)
    classes = [filled[own] for own in rows_by_class(codes[filled]) if len(own) > 1]
    cells = [cell for own in classes for cell in cells_of(X, _CELL, own)]
    if not cells:
        return None
    found = run(lambda cell: _close_pairs(X, cell, _NEAR * to_others), cells)
    first, second, distances, to_classmates = (np.concatenate(parts) for parts in zip(*found, strict=True))
    same = distances <= _SAME * to_others
    near = same | (distances < _NEAR * min(to_others, np.median(to_classmates)))
    # A chain of links through a whole class shows a tight class, and no copies.
    swallowed = groups_per_class(_components(first[near], second[near], len(codes)), codes) == 1
    near &= same | ~swallowed[codes[first]]
    return _components(first[near], second[near], len(codes))


def _surface_views(rows: Rows) -> Iterator[Matrix]:
    if rows.gradients is not None:
        yield rows.gradients
    texts = [column.name for column in rows.schema.of_kind("text")]
    for encoder, X in rows.encoded.items():
        if encoder.kind == "colour" and encoder.column is not None:
            yield as_matrix(X)
        elif encoder.vocabulary and encoder.column in (None, *texts):
            has_digit = np.array([re.search(r"\d", term) is not None for term in encoder.vocabulary])
            X = weighted_ngrams(X, np.where(has_digit, 0, inverse_frequencies(X)), encoder.word_terms)
            if not rows.schema.is_text or encoder.column is not None:
                long = (X > 0) @ encoder.word_terms.astype(float) >= _LEAST_WORD_TERMS
                X = sparse.diags_array(long.astype(float)) @ X
            yield as_matrix(X)


def _distances(rows: Matrix, queries: Matrix | None = None) -> Array:
    space = Space(rows)
    return np.sqrt(to_host(space.rough_keys(queries))) / space.frame.unit


def _distance_to_other_classes(X: Matrix, codes: Array, among: Array) -> float:
    """The median distance to the nearest row of another class. No number of copies can shrink it."""
    probes, references = (among[:: len(among) // count + 1] for count in (_PROBES, _REFERENCES))
    distances = np.where(codes[probes, None] == codes[references], np.inf, _distances(X[references], X[probes]))
    nearest = distances.min(axis=1)
    return float(np.median(nearest[np.isfinite(nearest)])) if np.isfinite(nearest).any() else 0.0


def _close_pairs(X: Matrix, cell: Array, reach: float) -> tuple[Array, Array, Array, Array]:
    """The pairs within `reach` and their distances; and how far each row lies from the farther of its classmates."""
    distances = _distances(X[cell])
    first, second = np.nonzero(np.triu(distances <= reach, 1))
    farther = 3 * len(cell) // 4
    return cell[first], cell[second], distances[first, second], np.partition(distances, farther, axis=1)[:, farther]


def _components(first: Array, second: Array, count: int) -> Array:
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(links, directed=False)[1]
