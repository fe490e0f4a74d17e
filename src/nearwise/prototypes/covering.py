"""NPBASIR's loop: cover the rows with similarity classes, for several radii in one pass over the distances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearwise.arrays import rows_by_class
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run, strips
from nearwise.prototypes.similarity import SLACK
from nearwise.types import Array


class Cover(NamedTuple):
    members: sparse.csr_array  # similarity classes x rows, in the order of the rows that started them
    medoids: Array  # each one's most central row, if asked for


def _distances(part: Space) -> Iterator[tuple[slice, Array]]:
    cuts = strips(len(part), len(part))
    for start in range(0, len(cuts), 8):
        batch = cuts[start : start + 8]
        yield from zip(batch, run(lambda cut: part.keys(part.X[cut]), batch), strict=True)


def candidate_radii(space: Space, parts: list[Array], count: int = 16) -> Array:
    """Radii that hold from under one other row to a whole part, and the radius that holds everything."""
    large = [rows for rows in parts if len(rows) > 1]
    large, found = large[:: len(large) // 32 + 1], []
    for rows in large:
        part = space.subset(rows[:: len(rows) // 4000 + 1])
        found.append(part.keys(part.X[:: len(part) * len(large) // 400 + 1]).ravel())
    apart = np.concatenate([[1.0], *found])
    apart = apart[apart > 0]
    typical = np.mean([min(len(rows), 4000) for rows in large] or [1])
    return np.unique([*np.quantile(apart, np.geomspace(0.5 / typical, 0.9, count)), 1.0])


def covers(space: Space, parts: list[Array], radii: Array, starters: Array, medoids: bool) -> list[Cover]:
    """For each radius, the similarity classes within each part. Only `starters` may start one."""
    by_part = run(lambda rows: _cover_part(space, rows, radii, starters[rows], medoids), parts)
    *columns, matrices = zip(*by_part, strict=True)
    level, seeds, centres = map(np.concatenate, columns)
    members = sparse.vstack(matrices, format="csr")
    order = np.lexsort((seeds, level))
    return [Cover(members[order[places]], centres[order[places]]) for places in rows_by_class(level[order])]


def _cover_part(space: Space, rows: Array, radii: Array, starters: Array, medoids: bool) -> tuple:
    part = space.subset(rows)
    waiting = np.tile(starters | ~starters.any(), (len(radii), 1))
    levels, seeds, found = [], [], []
    for cut, distances in _distances(part):
        for level, radius in enumerate(radii):
            similar, unused = distances <= radius + SLACK, waiting[level]
            for i in np.flatnonzero(unused[cut]).tolist():
                if unused[cut.start + i]:
                    found.append(similar[i].nonzero()[0])
                    unused[found[-1]] = False
                    levels.append(level)
                    seeds.append(cut.start + i)
    columns = np.concatenate(found)
    starts = np.cumsum([0, *map(len, found)])
    members = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(found), len(rows)))
    centres = _medoids(part, members) if medoids else np.array(seeds)
    everywhere = sparse.csr_array((members.data, rows[columns], starts), (len(found), len(space)))
    return np.array(levels), rows[seeds], rows[centres], everywhere


def _medoids(part: Space, members: sparse.csr_array) -> Array:
    """The member with the least summed distance to the others; of equals, the first."""
    least = np.full(members.shape[0], np.inf)
    best = np.zeros(members.shape[0], int)
    by_row = members.tocsc()
    for cut, distances in _distances(part):
        inside = by_row[:, cut].tocsr()
        touched = np.flatnonzero(np.diff(inside.indptr))
        sums = np.where(inside[touched].toarray(), np.round(members[touched] @ distances.T, 9), np.inf)
        better = sums.min(axis=1) < least[touched]
        least[touched[better]] = sums.min(axis=1)[better]
        best[touched[better]] = cut.start + sums.argmin(axis=1)[better]
    return best
