"""Names for the kinds of value that cross package boundaries."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = sparse.csr_array
Matrix: TypeAlias = Array | Sparse  # checked rows of numbers
Data: TypeAlias = Array | sparse.sparray | sparse.spmatrix | pd.DataFrame | pd.Series | Sequence  # as users pass it
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Split: TypeAlias = tuple[Array, Array]  # training rows, test rows
Graph: TypeAlias = tuple[Array, Array]  # for each query: k distances, nearest first, and the rows that they lead to
Progress: TypeAlias = Callable[[int, int], None]  # is told how many of all steps are done
Json: TypeAlias = dict[str, Any]  # an object on its way to or from a JSON document
ClassWeight: TypeAlias = Mapping[Any, float] | str | None  # as in scikit-learn


def is_sparse(X: object) -> TypeGuard[Sparse]:
    """SciPy's test, in a form that a type checker can follow."""
    return sparse.issparse(X)
