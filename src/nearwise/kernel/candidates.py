"""The kernels and losses that a distance is tried with."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from nearwise.coding.code import Code
from nearwise.coding.svc import OutputCodeSVC
from nearwise.kernel.distances import DISTANCES
from nearwise.kernel.readout import Readout, fit_ridge, targets_for
from nearwise.pairwise.cache import KernelCache
from nearwise.pairwise.device import beside, to_host
from nearwise.pairwise.kernels import KERNELS, Kernel, spread
from nearwise.pairwise.space import Space
from nearwise.svm.solver import Labels, solve
from nearwise.types import Array, Matrix, is_sparse

MOST_EXACT = 4000  # rows that are all centres of a ridge
MOST_WHOLE = 19_000  # rows whose whole kernel matrix fits the usual budget
_ROUGH = 0.02  # the tolerance of a trial's SVM


class Head(NamedTuple):
    """`decay` is the kernel's exponent at the typical distance. The loss is "squared", "hinge" or "softmax"."""

    kernel: str
    decay: float
    ridge: float
    loss: str = "squared"

    @property
    def C(self) -> float:
        """Of the SVM that stands for this ridge. With a larger one it would gain little, and take much longer."""
        return float(np.clip(0.3 / self.ridge, 0.3, 10 if self.decay >= 2 else 30))

    def scaled(self, space: Space) -> Kernel:
        """The kernel for these rows, under its own metric."""
        if self.kernel == "laplacian":
            sample = space.subset(np.arange(0, len(space), len(space) // 300 + 1))
            return Kernel(self.kernel, self.decay / (float(sample.keys(sample.X).mean()) or 1))
        return Kernel(self.kernel, self.decay / (2 * spread(space)) ** (0.5 if self.kernel == "exponential" else 1))

    def machine(self, space: Space) -> OutputCodeSVC:
        machine = OutputCodeSVC(kernel=self.kernel, gamma=self.scaled(space).gamma, C=self.C)
        # One machine for each class reads whole rows of the kernel, which is slow unless they are all at hand.
        return machine if len(space) <= MOST_WHOLE else machine.set_params(code="all_pairs", decoding="hinge")


USUAL = Head("rbf", 2, 0.03, "hinge")  # with the plain distance, the untuned SVM
HEADS = (
    Head("rbf", 0.5, 0.01),
    Head("rbf", 0.5, 0.3),
    Head("rbf", 0.5, 0.01, "hinge"),
    Head("rbf", 2, 0.03),
    USUAL,
    Head("rbf", 8, 0.03),
    Head("rbf", 0.125, 0.003),
    Head("exponential", 1, 0.003),
    Head("exponential", 1, 0.3),
    Head("exponential", 1, 3),
    Head("laplacian", 1, 0.003),
    Head("laplacian", 3, 0.03),
    Head("linear", 1, 0.003, "softmax"),
    Head("linear", 1, 0.1, "softmax"),
)


class Candidate(NamedTuple):
    view: int  # which set of features it reads
    distance: str
    head: Head

    def suits(self, X: Matrix) -> bool:
        if self.head.kernel == "laplacian":
            return DISTANCES[self.distance].keeps_columns and X.shape[1] <= 100 and not is_sparse(X)
        return self.head.kernel != "linear" or (self.distance == "plain" and X.shape[1] <= 4096 and not is_sparse(X))

    def __str__(self) -> str:
        return f"{self.distance} distance, {self.head.kernel} kernel, {self.head.loss} loss"


def trial_scores(
    heads: Sequence[Head], rows: Matrix, codes: Array, weights: Array, queries: Matrix, n_classes: int
) -> Iterator[Array]:
    """For each head, queries x classes scores. The rows are sorted by class. Heads share what they can."""
    targets, weights = targets_for(codes, n_classes).astype(np.float32), weights.astype(np.float32)
    space, keys, values, last = Space(rows), {}, [], None
    for head in heads:
        own = space.under(KERNELS[head.kernel])
        if head.loss == "softmax":
            yield fit_softmax_loss(own, codes, weights, head, n_classes).scores(np.asarray(queries).T).T
            continue
        if own.metric not in keys:
            keys[own.metric] = own.rough_keys(), own.rough_keys(queries)
        if last != head[:2]:
            values, last = [head.scaled(own).of_keys(each, own.frame) for each in keys[own.metric]], head[:2]
        if head.loss == "hinge":
            readout = _fit_hinge(to_host(values[0]), codes, weights, head, n_classes)
        else:
            readout = fit_ridge(values[0], targets, head.ridge, weights)
        yield to_host(values[1] @ beside(readout.weights.T, values[1])) + readout.intercepts


def _fit_hinge(kernel: Array, codes: Array, weights: Array, head: Head, n_classes: int) -> Readout:
    """One machine for each class, scored as by `OutputCodeSVC`."""
    present, starts = np.unique(codes, return_index=True)
    signs, machine, mirror = Code(2 * np.eye(len(present), dtype=np.int8) - 1).distinct
    cache = KernelCache(kernel, np.ones(len(kernel)))
    (solution,) = solve(cache, Labels(np.r_[starts, len(codes)], signs), [head.C * weights.astype(float)], _ROUGH)
    readout = Readout(np.zeros((n_classes, len(codes)), np.float32), np.full(n_classes, -4.0, np.float32))
    sides = mirror if len(signs) == 1 else 2 * mirror  # as margin decoding counts them
    readout.weights[present] = sides[:, None] * solution.weights.toarray()[machine]
    readout.intercepts[present] = sides * solution.intercepts[machine]
    return readout


def fit_softmax_loss(space: Space, codes: Array, weights: Array, head: Head, n_classes: int) -> Readout:
    """Logistic regression, as a read-out of the features themselves. Stopping early only regularises it more.

    scikit-learn's would warn of that, and a warning cannot be silenced safely from one of several threads.
    """
    centre, scale = space.X.mean(axis=0, dtype=np.float64), np.sqrt(2 * spread(space))
    rows = np.column_stack([(space.X - centre) / scale, np.ones(len(codes))]).astype(np.float32)
    present, local = np.unique(codes, return_inverse=True)
    shares, own = (weights / weights.sum()).astype(np.float32), (np.arange(len(codes)), local)
    penalties = np.r_[np.full(len(centre), head.ridge * (2 if len(present) == 2 else 1) / weights.sum()), 0]

    def loss(point: Array) -> tuple[float, Array]:
        slopes = point.reshape(len(present), -1)
        logs = special.log_softmax(rows @ slopes.T.astype(np.float32), axis=1)
        misses, pull = np.exp(logs), penalties * slopes
        misses[own] -= 1
        return np.vdot(pull, slopes) / 2 - shares @ logs[own], (pull + (misses.T * shares) @ rows).ravel()

    options = {"maxiter": 60, "gtol": 1e-4 * head.ridge**0.5, "ftol": 0}
    start = np.zeros(len(present) * rows.shape[1])
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x.reshape(len(present), -1)
    slopes, intercepts = found[:, :-1] / scale, found[:, -1]
    readout = Readout(np.zeros((n_classes, len(centre))), np.full(n_classes, intercepts.min() - 5))
    readout.weights[present], readout.intercepts[present] = slopes, intercepts - slopes @ centre
    return readout
