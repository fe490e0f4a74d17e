"""Large dense products on our own threads."""

import numpy as np

from nearwise.arrays import spans
from nearwise.pairwise.space import symmetric
from nearwise.pairwise.tasks import run
from nearwise.types import Array


def multiply(A: Array, B: Array) -> Array:
    out = np.empty((len(A), B.shape[1]))
    if len(A) >= B.shape[1]:
        run(lambda cut: np.matmul(A[cut], B, out=out[cut]), spans(len(A), _piece(len(A), B.size)))
    else:
        run(
            lambda cut: np.matmul(A, B[:, cut], out=out[:, cut]),
            spans(B.shape[1], _piece(B.shape[1], A.size)),
        )
    return out


def gram(A: Array) -> Array:
    """The products of all pairs of rows."""
    return symmetric(len(A), np.float64, lambda i, j: A[i] @ A[j].T, _piece(len(A), A.size // 4))


def _piece(count: int, work_each: int) -> int:
    return max(min(256, count // 4), 2**22 // max(work_each, 1), 1)
