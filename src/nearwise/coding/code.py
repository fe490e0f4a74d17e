"""A code matrix with what training and decoding derive from it, and its description."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearwise.coding.designs import code_matrix, distinct_columns, first_signs, minimum_distance
from nearwise.pairwise.expansion import Weights
from nearwise.types import Array, Data


class Code:
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    @cached_property
    def distinct(self) -> tuple[Array, Array, Array]:
        """The machines x classes signs to solve; and for each column, its machine and whether to mirror it."""
        columns = self.matrix.T
        firsts, machine = distinct_columns(columns)
        signs = first_signs(columns)
        return columns[firsts], machine, signs * signs[firsts][machine]

    @cached_property
    def signed(self) -> Weights:
        return Weights(self.matrix)

    @cached_property
    def unsigned(self) -> Weights:
        return Weights(self.matrix != 0)

    @cached_property
    def departures(self) -> Weights:
        """How far each entry is from its column's usual one. What all classes share cannot part them."""
        return Weights(np.abs(self.matrix - np.rint(self.matrix.mean(axis=0)).astype(np.int8)))

    @cached_property
    def sides(self) -> tuple[Weights, Weights]:
        return Weights(self.matrix > 0), Weights(self.matrix < 0)

    @cached_property
    def ipc(self) -> Array:
        """Each column's intuitive problem complexity: the count of classes on its smaller side."""
        return np.minimum((self.matrix > 0).sum(axis=0), (self.matrix < 0).sum(axis=0))

    @cached_property
    def lengths(self) -> Array:
        """How many machines know each class."""
        return np.count_nonzero(self.matrix, axis=1)

    @cached_property
    def is_all_pairs(self) -> bool:
        classes, machines = self.matrix.shape
        pairs = machines == classes * (classes - 1) // 2 and self.lengths.sum() == 2 * machines
        return bool(pairs and len(self.distinct[0]) == machines)

    @cached_property
    def children(self) -> Array | None:
        """Where the +1 and −1 side of each column lead: a column, or ~class. None unless this is a tree."""
        classes, machines = self.matrix.shape
        if machines != classes - 1 or not self.matrix[:, 0].all():
            return None
        columns = np.ascontiguousarray(self.matrix.T)
        node = {np.flatnonzero(column).tobytes(): place for place, column in enumerate(columns)}
        node |= {np.array([k], np.intp).tobytes(): ~k for k in range(classes)}
        leads = [node.get(np.flatnonzero(column == sign).tobytes()) for column in columns for sign in (1, -1)]
        return None if None in leads else np.array(leads).reshape(-1, 2)


@dataclass(frozen=True)
class CodeDescription:
    """`margins` holds each machine's margin width, 2/‖w‖, once an SVM is fitted. Wider is simpler."""

    classes: int
    machines: int
    minimum_distance: float
    largest_ipc: int
    mean_ipc: float
    margins: Array | None = None


def describe_code(code: Data, n_classes: int | None = None, **options: Any) -> CodeDescription:
    """Describe a named design, a matrix, or the code of a fitted estimator.

    >>> described = describe_code("tree", 40)
    >>> described.machines, described.minimum_distance, described.largest_ipc
    (78, 2.0, 20)
    """
    margins = getattr(code, "margins_", None)
    code = getattr(code, "code_", code)
    if n_classes is None and not isinstance(code, str):
        n_classes = len(code)
    matrix = code_matrix(code, n_classes, **options)  # type: ignore[arg-type]
    ipc = Code(matrix).ipc
    return CodeDescription(*matrix.shape, minimum_distance(matrix), int(ipc.max()), float(ipc.mean()), margins)  # type: ignore[call-arg]
