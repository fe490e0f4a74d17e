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
        """The machines to solve, since a repeated or negated column needs no machine of its own.

        Gives their machines x classes signs; for each column, the number of its machine; and for each column, +1,
        or −1 if that machine's output must be negated.
        """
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
        """How far each entry is from its column's rounded mean.

        An error in an output moves all classes with the same entry alike, so only these can change the winner.
        """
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
    """Measure the size, the error correction and the difficulty of an output code.

    The intuitive problem complexity (IPC) of a machine is the count of classes on its smaller side. It is our
    reconstruction from the text of Ko (2005).

    Parameters
    ----------
    code : str, array-like of shape (n_classes, n_machines), or estimator
        The name of a design of `code_matrix`, a matrix over {−1, 0, +1}, or a fitted estimator that has a `code_`.
    n_classes : int, optional
        The count of classes. Only a named design needs it.
    **options : dict
        The options of a named design, as in `code_matrix`.

    Returns
    -------
    CodeDescription
        A record with these fields:

        - `classes` and `machines`: the shape of the matrix.
        - `minimum_distance`: the least Hamming distance between two rows. A position with a 0 counts one half.
        - `largest_ipc` and `mean_ipc`: the IPC of the hardest machine, and the mean of all.
        - `margins`: each machine's margin width, 2/‖w‖, for a fitted SVM. Otherwise it is None.

    Examples
    --------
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
