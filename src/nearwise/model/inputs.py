"""Rows in each form that an estimator may take. Each form is made once, on first use."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from nearwise.data.rows import Rows
from nearwise.estimator import Form
from nearwise.features.encoders.table import encoded_by
from nearwise.features.preprocessor import Preprocessor
from nearwise.kernel.views import Views
from nearwise.limits import check_filled
from nearwise.pairwise.space import Space
from nearwise.pairwise.validation import as_matrix
from nearwise.types import Array, Data, Matrix, is_sparse


class Inputs:
    def __init__(self, rows: Rows, preprocessor: Preprocessor) -> None:
        self.rows, self.preprocessor = encoded_by(rows, preprocessor.encoders_), preprocessor

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def views(self) -> Views:
        return Views([as_matrix(X) for X in self.preprocessor.views(self.rows)])

    @cached_property
    def space(self) -> Space:
        return Space(
            as_matrix(self.preprocessor.joined(self.views.parts)) if len(self.views.parts) > 1 else self.views.parts[0]
        )

    def take(self, rows: Array) -> "Inputs":
        part = Inputs(self.rows.take(rows), self.preprocessor)
        part.views = self.views[rows]
        return part

    def __getitem__(self, form: Form) -> Data | Rows | Space | Views:
        return FORMS[form](self)


def _nominal(inputs: Inputs) -> Rows | Space:
    """Scaled numbers beside nominal columns that stay nominal."""
    rows, X = inputs.rows, inputs.space.X
    if not rows.categories.size or is_sparse(X) or rows.texts.size:
        return inputs.space
    return replace(rows, numbers=X[:, : rows.numbers.shape[1]])


def _own_copy(X: Matrix) -> Matrix:
    """Others' estimators are free to change their rows."""
    if not is_sparse(X):
        return np.array(X)
    # Much of scikit-learn takes only 32-bit indices, which the constructor picks where it can.
    return sparse.csr_matrix((X.data.copy(), X.indices.copy(), X.indptr.copy()), X.shape)


def _dense(inputs: Inputs) -> Matrix:
    X = inputs.space.X
    check_filled(*X.shape)
    return X.toarray() if is_sparse(X) else np.array(X)


FORMS: dict[Form, Callable[[Inputs], Data | Rows | Space | Views]] = {
    "space": lambda inputs: inputs.space,
    "views": lambda inputs: inputs.views,
    "nominal": _nominal,
    "rows": lambda inputs: inputs.rows,
    "array": lambda inputs: _own_copy(inputs.space.X),
    "dense": _dense,
    "positive": lambda inputs: _own_copy(inputs.preprocessor.positive(inputs.rows)),
    "table": lambda inputs: inputs.rows.table(),
}
