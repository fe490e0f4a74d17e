"""From labelled rows to the solver's terms: rows sorted by class, a shared kernel, folds as weights of 0."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from nearwise.arrays import class_means
from nearwise.coding.base import class_templates, coordinates
from nearwise.coding.code import Code
from nearwise.coding.designs import code_matrix
from nearwise.data.labels import row_weights
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.pairwise.cache import KernelRows
from nearwise.pairwise.expansion import Weights
from nearwise.pairwise.kernels import KERNELS, Kernel
from nearwise.pairwise.settings import matrix_budget
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import run, strips
from nearwise.svm.solver import Labels, Solution, open_cache, solve
from nearwise.types import Array, ClassWeight, Data, Matrix, Sparse, Split

Result = TypeVar("Result")


class SortedRows:
    """The rows that have weight, sorted by class. A class without any is as if it were not there."""

    def __init__(
        self, space: Space, training: TrainingData, sample_weight: Data | None = None, class_weight: ClassWeight = None
    ) -> None:
        self.training, classes, self.all_codes = training, training.classes, training.codes
        weights = row_weights(sample_weight, class_weight, classes, self.all_codes)
        weights = weights * training.copy_weights
        order = np.argsort(self.all_codes, kind="stable")
        self.space, self.rows = space, order[weights[order] > 0]
        counts = np.bincount(self.all_codes[self.rows], minlength=len(classes))
        self.present = counts > 0
        self.classes, counts = classes[self.present], counts[self.present]
        if len(self.classes) < 2:
            raise InputError("Only one class has rows with a weight above zero. At least two are needed.")
        self.codes = np.repeat(np.arange(len(counts)), counts)
        self.weights = weights[self.rows]
        self.edges = np.concatenate([[0], np.cumsum(counts)])

    def centroids(self, among: Array | slice = slice(None)) -> Matrix:
        codes = np.full(len(self.space), len(self.classes))
        codes[self.rows[among]] = self.codes[among]
        means = class_means(self.space.X, codes, len(self.classes) + 1)[:-1]
        if self.space.metric.kind == "precomputed":
            return coordinates(class_means(means.T, codes, len(self.classes) + 1)[:-1])
        return means

    def own_rows(self, code: Data) -> Data:
        """A user's code without the classes that have no weight, and the machines that then lack a side."""
        if isinstance(code, str) or self.present.all():
            return code
        code = code_matrix(code, len(self.present))[self.present]
        return code[:, np.ptp(code, axis=0) == 2]

    def sorted_split(self, split: Split) -> Split:
        """A split of the user's rows, as places in the sorted order."""
        masks = np.zeros((2, len(self.space)), bool)
        masks[0, split[0]] = masks[1, split[1]] = True
        return np.flatnonzero(masks[0, self.rows]), np.flatnonzero(masks[1, self.rows])


class Trainer:
    """One kernel on a training set. Every design, C and fold reads the same cache."""

    def __init__(self, data: SortedRows, kernel: Kernel, code: Code, largest_C: float, reused: bool) -> None:
        self.data, self.kernel = data, kernel
        self.source = KernelRows(
            data.space.under(KERNELS[kernel.name]), data.rows, kernel, largest_C * data.weights.max()
        )
        data.space.make_room(min(len(self.source) ** 2 * np.dtype(self.source.dtype).itemsize, matrix_budget()))
        self.cache = open_cache(self.source, Labels(data.edges, code.distinct[0]), reused)

    def solve(self, code: Code, Cs: Sequence[float], tol: float, train: Array | None = None) -> list[Solution]:
        """Each column's machine for each of some rising Cs. A repeated or mirrored column is solved once."""
        weights = self.weights(train)
        return self.solve_under(code, [C * weights for C in Cs], tol)

    def weights(self, train: Array | None = None) -> Array:
        """The rows' weights, with 0 for those that do not train."""
        if train is None:
            return self.data.weights
        weights = np.zeros_like(self.data.weights)
        weights[train] = self.data.weights[train]
        return weights

    def solve_under(self, code: Code, bounds: Sequence[Array], tol: float) -> list[Solution]:
        signs, machine, mirror = code.distinct
        solutions = solve(self.cache, Labels(self.data.edges, signs), bounds, tol)
        if len(signs) == len(machine):
            return solutions
        copies = sparse.csr_array((mirror.astype(np.float64), machine, np.arange(len(machine) + 1)))
        return [Solution(copies @ s.weights, copies @ s.intercepts, s.squared_norms[machine]) for s in solutions]

    def outputs(
        self, solutions: Sequence[Solution], rows: Array, use: Callable[[int, Array, Array], Result]
    ) -> list[list[Result]]:
        """For each solution, `use(its number, machines x rows outputs, their classes)` on strips of rows."""
        weights = [Weights(solution.weights) for solution in solutions]

        def visit(cut: slice) -> list[Result]:
            values = self.cache.columns(rows[cut])
            truth = self.data.codes[rows[cut]]
            return [use(i, weights[i] @ values + s.intercepts[:, None], truth) for i, s in enumerate(solutions)]

        parts = run(visit, strips(len(rows), max(weights[0].shape), 64))
        return [[part[i] for part in parts] for i in range(len(solutions))]

    def templates(self, solution: Solution, rows: Array) -> Array:
        """Each class's mean outputs on some rows."""
        shape = len(self.data.classes), len(solution.intercepts)
        batches = strips(len(rows), shape[1], len(rows))
        parts = (self.outputs([solution], rows[cut], lambda _, *part: part)[0] for cut in batches)
        return class_templates((part for batch in parts for part in batch), shape)


def support_of(data: SortedRows, weights: Sparse) -> tuple[Array, Sparse]:
    """The rows that some machine uses, and the machines x support vectors weights."""
    used = np.zeros(len(data.rows), bool)
    used[weights.indices] = True
    used[0] |= not used.any()  # a tolerance so wide that nothing was learnt still gives a model
    places = (np.cumsum(used, dtype=np.int32) - 1)[weights.indices]
    return data.rows[used], sparse.csr_array((weights.data, places, weights.indptr), (weights.shape[0], used.sum()))
