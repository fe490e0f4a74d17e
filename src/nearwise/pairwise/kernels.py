"""Kernels as functions of tiles, and their scale on a set of rows."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from nearwise.arrays import spans
from nearwise.errors import InputError
from nearwise.pairwise.block import Block
from nearwise.pairwise.device import namespace
from nearwise.pairwise.metrics import EUCLIDEAN, MANHATTAN, Metric
from nearwise.pairwise.space import Space
from nearwise.pairwise.tiles import Frame, affine, sparse_moments
from nearwise.types import Array, is_sparse

KERNELS = {
    "rbf": EUCLIDEAN, "exponential": EUCLIDEAN, "laplacian": MANHATTAN, "linear": EUCLIDEAN, "poly": EUCLIDEAN,
    "precomputed": Metric("precomputed"),
}  # fmt: skip
_LEAST_EXPONENT = -60.0  # lower values would end as denormal numbers, which are slow


@dataclass(frozen=True)
class Kernel:
    """exp(−gamma·d²), exp(−gamma·d), the same of the Manhattan distance, x·z, (gamma·x·z + coef0)^degree, or given."""

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def decays(self) -> bool:
        return self.name in ("rbf", "exponential", "laplacian")

    def reach(self, frame: Frame, block: Block) -> float:
        """The largest term in an exponent, to which its rounding error is proportional."""
        if frame.may_have_clipped(block):
            return np.inf
        return float(self._gamma(frame) * block.sizes.max()) if self.decays else 0.0

    def finish(self, frame: Frame, a: Block, b: Block, tile: Array, out: Array | None = None) -> Array:
        """Turn a tile of products into kernel values. The tile is overwritten."""
        return self.apply(frame, self.terms(frame, a), self.terms(frame, b), tile, out)

    def apply(
        self, frame: Frame, row_terms: Array, column_terms: Array, tile: Array, out: Array | None = None
    ) -> Array:
        out, gamma = tile if out is None else out, self._gamma(frame)
        if self.decays:
            affine(tile, 2 * gamma, row_terms, column_terms, self._least, 0.0)
            return self._decay(tile, out)
        xp = namespace(tile)
        largest = float(xp.finfo(tile.dtype).max)
        affine(tile, gamma, row_terms, column_terms, -largest, largest)
        return xp.pow(tile, self.degree if self.name == "poly" else 1, out=out)

    def of_keys(self, keys: Array, frame: Frame) -> Array:
        """The values of a decaying kernel, from `Space.rough_keys`."""
        scaled = keys * -float(self._gamma(frame))
        return self._decay(namespace(keys).clip(scaled, self._least, 0.0, out=scaled), scaled)

    @property
    def _least(self) -> float:
        return -(_LEAST_EXPONENT**2) if self.name == "exponential" else _LEAST_EXPONENT

    def _decay(self, scaled_keys: Array, out: Array) -> Array:
        xp = namespace(out)
        if self.name == "exponential":
            xp.negative(xp.sqrt(xp.abs(scaled_keys, out=scaled_keys), out=scaled_keys), out=scaled_keys)
        return xp.exp(scaled_keys, out=out)

    def terms(self, frame: Frame, block: Block) -> Array:
        """What each row adds to the scaled product, before the exponential or the power."""
        if self.decays:
            terms = -self._gamma(frame) * block.norms
        elif self.name == "linear":  # taken about the frame's origin, which only moves the intercept
            terms = np.zeros(len(block))
        else:
            terms = self._gamma(frame) * _origin_terms(frame, block) + self.coef0 / 2
        return terms.astype(block.values.dtype)

    def _gamma(self, frame: Frame) -> float:
        """The factor on a key, which for the Euclidean metric is a squared distance."""
        return {"linear": 1.0, "exponential": self.gamma**2}.get(self.name, self.gamma) / frame.key_unit

    def diagonal(self, frame: Frame, block: Block) -> Array:
        if self.decays:
            return np.ones(len(block))
        if self.name == "linear":
            return block.norms / frame.unit**2
        squares = (block.norms + 2 * _origin_terms(frame, block)) / frame.unit**2
        with np.errstate(over="ignore"):
            return (self.gamma * squares + self.coef0) ** self.degree


def _origin_terms(frame: Frame, block: Block) -> Array:
    """What each row adds to a product when the rows are moved back from the frame's origin."""
    square = 0.0 if frame.origin is None else frame.origin @ frame.origin * frame.unit**2
    return frame.towards_origin(block) + square / 2


def kernel_metric(name: str) -> Metric:
    if not isinstance(name, str) or name not in KERNELS:
        raise InputError(f"Unknown kernel {name!r}. Choose {', '.join(KERNELS)}.")
    return KERNELS[name]


def resolve_gamma(gamma: float | str, space: Space, kernel: str = "rbf") -> float:
    """A number for `gamma`. "scale" and "auto" are as in scikit-learn."""
    if isinstance(gamma, Real) and 0 < float(gamma) < np.inf:
        return float(gamma)
    if gamma == "auto":
        return 1 / space.shape[1]
    if gamma == "scale" and space.metric == MANHATTAN:
        return 1 / spread(space)
    if gamma == "scale":
        means, variances = space.cached(column_moments)
        total = variances.sum() + len(means) * means.var()
        return float(total) ** (-0.5 if kernel == "exponential" else -1) if total > 0 else 1.0
    raise InputError(f'gamma must be "scale", "auto" or a number above 0, not {gamma!r}.')


def spread(space: Space) -> float:
    """The natural scale of a kernel: the features' summed variances, or for Manhattan their deviations."""
    return float(np.sum(space.cached(column_moments)[1] ** (space.metric.p / 2))) or 1.0


def column_moments(space: Space) -> tuple[Array, Array]:
    """Each column's mean and variance."""
    X, count = space.X, len(space)
    if is_sparse(X):
        return sparse_moments(X)
    origin = np.array(X[0], np.float64)
    sums = np.zeros(X.shape[1])
    squares = np.zeros(X.shape[1])
    for cut in spans(count, 2**16 // X.shape[1] + 1):
        moved = X[cut] - origin
        sums += np.add.reduce(moved)
        squares += np.einsum("ij,ij->j", moved, moved)
    return origin + sums / count, np.maximum(squares / count - (sums / count) ** 2, 0)
