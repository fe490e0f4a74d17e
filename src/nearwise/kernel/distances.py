"""The distances that can be learnt. Each is one function from labelled rows to a `Map`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearwise.arrays import class_means, generator, renumbered
from nearwise.kernel.readout import gradient_products, targets_for
from nearwise.pairwise.device import beside, to_host
from nearwise.pairwise.space import Space
from nearwise.runtime.maps import Map, rank_knots
from nearwise.types import Array, Matrix, is_sparse

_MOST_CENTRES, _MOST_PROBES = 2000, 1000  # rows of the function whose gradients are taken, and places to take them
_COMPACT_WIDTH, _COMPACT_VARIANCE = 256, 0.95
_MOST_DIRECTIONS = 600  # of the span of wide rows
_KEPT_VARIANCE = 0.999  # a projection drops the directions that hold the rest


class Sample:
    """Labelled rows to learn from, which keeps what several distances start from."""

    def __init__(self, X: Matrix, codes: Array, weights: Array) -> None:
        self.X, self.codes, self.weights = X, renumbered(codes), weights
        self.few = generator(None).permutation(len(codes))[:_MOST_CENTRES]
        self.centred = Map(centre=None if is_sparse(X) else X.mean(axis=0, dtype=np.float64))

    @cached_property
    def ranks(self) -> Map:
        knots = rank_knots(self.X)
        return Map(knots, knots[1].mean(axis=1))

    @cached_property
    def _span(self) -> tuple[Array, "Sample"]:
        """The leading principal directions of wide rows, and the rows' coordinates in those."""
        rows = self.centred(self.X[self.few], np.float32)
        values, vectors = np.linalg.eigh((rows @ rows.T).astype(np.float64))
        kept = np.flatnonzero(values >= 1e-6 * values[-1])[-_MOST_DIRECTIONS:]
        axes = (rows.T @ (vectors[:, kept] / np.sqrt(values[kept] + 1e-300)).astype(np.float32)).astype(np.float64)
        return axes, Sample(self.centred(self.X, np.float32) @ axes.astype(np.float32), self.codes, self.weights)

    def in_span(self, learn: Callable[["Sample"], Map]) -> Map:
        """With more columns than rows, a map is learnt in the span of the rows."""
        if self.X.shape[1] <= len(self.few):
            return learn(self)
        axes, narrow = self._span
        inner = learn(narrow)
        return replace(inner, centre=self.centred.centre, matrix=axes if inner.matrix is None else axes @ inner.matrix)

    def gradients(self, mapping: Map) -> tuple[Matrix, Array]:
        """The mapped rows Z, at a mean square of 1, and the matrix M for which ZᵀMZ is the gradients' product."""
        rows, weights = mapping(self.X[self.few], np.float32), self.weights[self.few].astype(np.float32)
        if not is_sparse(rows):
            rows = rows / np.float32(np.sqrt(np.mean(np.square(rows), dtype=np.float64)) + 1e-30)
        space = Space(rows)
        targets = targets_for(self.codes[self.few], self.codes.max() + 1).astype(np.float32)
        return rows, gradient_products(space.rough_keys() ** 0.5, targets, weights / weights.mean(), _MOST_PROBES)

    def reweighted(self, mapping: Map, power: float = 0.5) -> Map:
        """Each column, times a power of its mean squared gradient."""
        rows, products = self.gradients(mapping)
        if is_sparse(rows):
            used = np.unique(rows.indices)
            squares, columns = np.zeros(rows.shape[1]), rows[:, used].tocsc().astype(np.float32)
            for start in range(0, len(used), 4096):
                part = columns[:, start : start + 4096].T
                squares[used[start : start + 4096]] = part.multiply(part @ products).sum(axis=1)
        else:
            squares = np.einsum("ij,ij->j", to_host(products @ beside(rows, products)), rows, dtype=np.float64)
        squares = np.maximum(squares, 0) * (1 if mapping.scales is None else mapping.scales**2)
        scales = (squares / squares.mean() + 1e-12) ** power if squares.any() else np.ones(len(squares))
        return replace(mapping, scales=scales, unit=is_sparse(rows))

    def projected(self, base: Map, rounds: int, power: float) -> Map:
        """The rows under `base`, times a power of the matrix of their gradients' products."""
        turn, mapping = None, base
        for _ in range(rounds):
            rows, products = self.gradients(mapping)
            outer = (rows.T @ to_host(products @ beside(rows, products))).astype(np.float64)
            values, vectors = np.linalg.eigh(outer if turn is None else turn @ outer @ turn.T)
            if not values[-1] > 0:
                return base
            turn = vectors * (np.maximum(values, 0) / values[-1]) ** power
            mapping = _then(base, turn)
        variances = mapping(self.X[self.few[:500]]).var(axis=0)
        order = np.argsort(-variances, kind="stable")
        kept = order[: np.searchsorted(np.cumsum(variances[order]), _KEPT_VARIANCE * variances.sum()) + 1]
        return _then(base, turn[:, kept]) if turn is not None else base

    @cached_property
    def _spread_within_classes(self) -> tuple[Array, Array]:
        rows = self.centred(self.X)
        offsets = rows - class_means(rows, self.codes, self.codes.max() + 1)[self.codes]
        values, vectors = np.linalg.eigh(offsets.T @ offsets)
        return np.maximum(values, 0) / (np.abs(values).mean() + 1e-300), vectors

    def whitened(self, shrinkage: float) -> Map:
        values, vectors = self._spread_within_classes
        return _then(self.centred, vectors / np.sqrt(values + shrinkage))

    def compact(self, mapping: Map) -> Map:
        """Only the map's leading principal directions, if they hold nearly all. A kernel's cost follows their count."""
        rows = mapping(self.X[self.few])
        if is_sparse(rows) or not _COMPACT_WIDTH < rows.shape[1] <= len(rows):
            return mapping
        values, vectors = np.linalg.eigh(np.cov(rows, rowvar=False))
        if values[-_COMPACT_WIDTH:].sum() < _COMPACT_VARIANCE * values.sum():
            return mapping
        return _then(self.centred if mapping.centre is None else mapping, vectors[:, -_COMPACT_WIDTH:])

    def focused(self, base: Map) -> Map:
        for _ in range(1 if is_sparse(self.X) else 3):
            base = self.reweighted(base)
        return base

    @cached_property
    def focused_ranks(self) -> Map:
        return self.focused(self.ranks)


def _then(mapping: Map, matrix: Array) -> Map:
    return replace(mapping, matrix=matrix if mapping.matrix is None else mapping.matrix @ matrix)


@dataclass(frozen=True)
class Distance:
    learn: Callable[[Sample], Map]
    most_columns: int | None = None  # of dense rows; None if it takes any rows, and keeps sparse ones sparse
    keeps_columns: bool = True  # so that a Manhattan distance still means something
    family: str = ""  # those of one family share work, and so a thread
    selective: bool = False  # it shrinks what did not tell the known classes apart, and so may be blind to a new one


# Equal evidence goes to the first, so the plainer come first.
DISTANCES = {
    "plain": Distance(lambda _: Map()),
    "ranked": Distance(lambda sample: sample.ranks, 100, family="ranks"),
    "weighted": Distance(lambda sample: sample.reweighted(sample.centred, 0.25), selective=True),
    "spherical": Distance(
        lambda sample: replace(sample.in_span(lambda s: s.whitened(1.0)), unit=True), 20_000, False, "span"
    ),
    "whitened": Distance(lambda sample: sample.in_span(lambda s: s.whitened(0.1)), 20_000, False, "span"),
    "focused": Distance(lambda sample: sample.focused(sample.centred), selective=True),
    "projected": Distance(
        lambda sample: sample.in_span(lambda s: s.projected(s.centred, 2, 0.35)), 20_000, False, "span", selective=True
    ),
    "ranked-focused": Distance(lambda sample: sample.focused_ranks, 100, family="ranks", selective=True),
    "ranked-projected": Distance(
        lambda sample: sample.projected(sample.focused_ranks, 1, 0.25), 100, False, "ranks", selective=True
    ),
}


def usable_distances(X: Matrix) -> list[str]:
    width = np.inf if is_sparse(X) else X.shape[1]
    return [name for name, each in DISTANCES.items() if each.most_columns is None or width <= each.most_columns]
