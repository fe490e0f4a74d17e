"""LAPACK's Cholesky routines, called so that our other threads run meanwhile. SciPy's wrappers hold Python's lock."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from nearwise.types import Array

_PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}
_LOWER = b"L"  # LAPACK reads by columns, so this is the upper half of a matrix that is stored by rows


def factorise(A: Array) -> bool:
    """Overwrite the upper half of A with the U for which UᵀU = A. False if A is not positive definite."""
    return _call("potrf", A.dtype, _LOWER, len(A), A, len(A)) == 0


def solve_factorised(U: Array, B: Array) -> Array:
    """A⁻¹B, from A's factor."""
    solution = np.array(B.T, U.dtype, order="C", ndmin=2)
    _call("potrs", U.dtype, _LOWER, len(U), len(solution), U, len(U), solution, len(U))
    return solution.T.reshape(B.shape)


def invert_factor(U: Array) -> None:
    """Overwrite the upper half of U with its inverse."""
    _call("trtri", U.dtype, _LOWER, b"N", len(U), U, len(U))


def _call(name: str, dtype: np.dtype, *arguments: bytes | int | Array) -> int:
    """Fortran takes every argument by its address, and reports in one more."""
    status = ctypes.c_int()
    _routine(_PREFIXES[dtype] + name, len(arguments) + 1)(*map(_address, arguments), ctypes.byref(status))
    return status.value


def _address(argument: bytes | int | Array) -> object:
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous
        return argument.ctypes.data
    return argument if isinstance(argument, bytes) else ctypes.byref(ctypes.c_int(argument))


@cache
def _routine(name: str, n_arguments: int) -> Callable[..., None]:
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
