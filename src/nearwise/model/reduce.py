"""Prototypes of raw rows, in the raw rows' own form."""

from typing import Any

import numpy as np
from scipy import sparse

from nearwise.errors import InputError
from nearwise.estimator import check_choice
from nearwise.model.methods import METHODS
from nearwise.model.training import Prepared, as_rows
from nearwise.prototypes.base import take_rows
from nearwise.types import Array, Data

REDUCERS = tuple(name for name in METHODS if name.startswith(("prototypes", "npbasir", "insight")))


def reduce_dataset(
    X: Data, y: Data, budget: float = 0.1, *, method: str | None = None, scaling: str = "auto"
) -> tuple[Data, Array]:
    """At most `budget` rows (a share or a count, but one for each class) that stand for all, and their labels.

    They are placed among the scaled rows, and come back in the units of `X`. The default method is "prototypes";
    for term counts and images, whose scaling cannot be undone, it is "prototypes-select".

    >>> rows, labels = reduce_dataset([[0.0], [1.0], [8.0], [9.0]], list("aabb"), 2)
    >>> rows.shape, labels.tolist()
    ((2, 1), ['a', 'b'])
    """
    check_choice("method", method, (None, *REDUCERS))
    prepared = Prepared(X := as_rows(X), y, None, scaling)
    reversible = prepared.preprocessor.scaling_ in ("none", "standard")
    method = method or ("prototypes" if reversible else "prototypes-select")
    estimator: Any = prepared.build(method).set_params(budget=budget)
    if not reversible and getattr(estimator, "mode", "select") == "generate":
        raise InputError(f"New rows cannot be written as counts or images. Use a method that selects, not {method}.")
    prepared.fit(method, estimator)
    if hasattr(estimator, "sample_indices_"):
        return take_rows(X, estimator.sample_indices_), estimator.prototype_labels_
    rows, known = estimator.prototypes_, prepared.space.X
    if not sparse.issparse(rows):  # a prototype may have moved to where no real row could be
        rows = np.clip(rows, known.min(axis=0), known.max(axis=0))
    return prepared.preprocessor.inverse_transform(rows), estimator.prototype_labels_
