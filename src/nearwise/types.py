"""Names for the kinds of value that cross package boundaries."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# SciPy's sparse types and pandas frames share no base class with arrays, so these two only document.
Matrix: TypeAlias = Any  # a checked 2-D array or CSR matrix
Data: TypeAlias = Any  # whatever a user passes: lists, arrays, sparse matrices, DataFrames
