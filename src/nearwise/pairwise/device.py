"""Arrays that may lie on a PyTorch device. Without a device, each of these functions hands its array back.

Large matrices, such as keys and kernel values, are made on the device and stay there. What is small travels to them.
"""

import sys
from types import ModuleType

import numpy as np

from nearwise.types import Array, Matrix, is_sparse


def is_tensor(A: object) -> bool:
    return type(A).__module__ == "torch"


def namespace(A: Array) -> ModuleType:
    return sys.modules["torch"] if is_tensor(A) else np


def beside(values: Matrix, other: Array) -> Array:
    """`values` where `other` is: if that is a tensor, on its device and of its type."""
    if not is_tensor(other) or is_tensor(values):
        return values
    torch, place = namespace(other), {"dtype": other.dtype, "device": other.device}
    if is_sparse(values):
        cells = values.tocoo()
        return torch.sparse_coo_tensor(np.array(cells.coords), cells.data, cells.shape, check_invariants=False, **place)
    return torch.tensor(np.ascontiguousarray(values), **place)


def to_host(A: Array) -> Array:
    return A.cpu().numpy() if is_tensor(A) else A  # type: ignore[attr-defined]
