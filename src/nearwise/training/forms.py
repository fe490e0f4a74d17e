"""Rows in each form that an estimator may take."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from nearwise.data.rows import Rows
from nearwise.estimator import Form
from nearwise.limits import MAX_FILLED_CELLS
from nearwise.pairwise.space import Space
from nearwise.runtime.inputs import Inputs
from nearwise.types import Data, Matrix, is_sparse


def _nominal(inputs: Inputs) -> Rows | Space:
    """Scaled numbers beside nominal columns that stay nominal."""
    rows, X = inputs.rows, inputs.space.X
    if not rows.categories.size or is_sparse(X) or rows.schema.n_encoded:
        return inputs.space
    return replace(rows, numbers=X[:, : rows.numbers.shape[1]])


def _own_copy(X: Matrix) -> Matrix:
    """Others' estimators are free to change their rows."""
    if not is_sparse(X):
        return np.array(X)
    # Much of scikit-learn takes only 32-bit indices, which the constructor picks where it can.
    return sparse.csr_matrix((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)


def _dense(inputs: Inputs) -> Matrix:
    """Rows that are too many to fill stay sparse. The estimator may take them although its tags do not say so."""
    X = inputs.space.X
    return X.toarray() if is_sparse(X) and X.shape[0] * X.shape[1] <= MAX_FILLED_CELLS else _own_copy(X)


def _positive(inputs: Inputs) -> Matrix:
    assert inputs.features is not None
    return _own_copy(inputs.features.positive(inputs.rows))


FORMS: dict[Form, Callable[[Inputs], Data | Rows | Space]] = {
    "space": lambda inputs: inputs.space,
    "nominal": _nominal,
    "rows": lambda inputs: inputs.rows,
    "array": lambda inputs: _own_copy(inputs.space.X),
    "dense": _dense,
    "positive": _positive,
    "table": lambda inputs: inputs.rows.table(),
}
