"""Large dense products on our own threads, and linear systems. PyTorch tensors stay on their device."""

import numpy as np

from nearwise.arrays import spans
from nearwise.pairwise.device import beside, is_tensor, namespace, to_host
from nearwise.pairwise.lapack import factorise, invert_factor, solve_factorised
from nearwise.pairwise.space import symmetric
from nearwise.pairwise.tasks import run
from nearwise.types import Array


def add_to_diagonal(A: Array, values: Array | float) -> Array:
    A[np.diag_indices(len(A))] += values
    return A


def solve_positive(A: Array, B: Array) -> Array:
    """A⁻¹B for a symmetric positive definite A, which may be overwritten."""
    if is_tensor(A):
        factor, failed = namespace(A).linalg.cholesky_ex(A)
        return beside(solve_positive(to_host(A), to_host(B)), A) if failed else namespace(A).cholesky_solve(B, factor)
    return solve_factorised(_cholesky(A), B)


def inverse_factor(A: Array) -> Array:
    """The triangular R for which RᵀR = A⁻¹. A may be overwritten."""
    factor = _cholesky(A)
    invert_factor(factor)
    return np.triu(factor).T


def _cholesky(A: Array) -> Array:
    """The factor stands in the upper half."""
    A = np.ascontiguousarray(A)
    diagonal, lift = A.diagonal().copy(), np.finfo(A.dtype).eps * len(A)
    while not factorise(A) and lift < 1:
        # Rounding made it indefinite. The factor spoilt only one half, so the other gives it back.
        lift *= 10
        A = np.ascontiguousarray(np.tril(A, -1) + np.tril(A, -1).T + np.diag(diagonal + lift * diagonal.max()), A.dtype)
    return A


def multiply(A: Array, B: Array) -> Array:
    """On the device, if either is there."""
    if is_tensor(A) or is_tensor(B):
        return beside(A, B) @ beside(B, A)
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
    if is_tensor(A):
        return A @ A.T
    return symmetric(len(A), np.float64, lambda i, j: A[i] @ A[j].T, _piece(len(A), A.size // 4))


def _piece(count: int, work_each: int) -> int:
    return max(min(256, count // 4), 2**22 // max(work_each, 1), 1)
