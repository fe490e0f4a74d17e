"""Prototypes of raw rows, in the raw rows' own form."""

import numpy as np

from nearwise.checks import check_choice
from nearwise.data.dataset import Dataset
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.features.fitting import with_encoder
from nearwise.prototypes.base import take_rows
from nearwise.selection.problem import Problem
from nearwise.training.forms import FORMS
from nearwise.training.methods import METHODS, Shape
from nearwise.types import Array, Data, is_sparse


def reduce_dataset(
    X: Data | Dataset,
    y: Data | None = None,
    budget: float = 0.1,
    *,
    method: str | None = None,
    scaling: str = "auto",
    encoder: str = "auto",
) -> tuple[Data, Array]:
    """Make a few rows that stand for all.

    They are placed among the scaled rows, and come back in the units of `X`.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or Dataset
        The rows, a list of texts, a stack of images, or what `read_dataset` gives.
    y : array-like, optional
        The labels. A `Dataset` brings its own.
    budget : float or int, default=0.1
        The most rows to give, as a share or a count. Each class gets at least one.
    method : str, optional
        By default "prototypes". Texts, counts and images, whose scaling cannot be undone, get real rows: by
        "prototypes-select" if their features are sparse, and else by "medoids".
    scaling : str, default="auto"
        As in `Preprocessor`.
    encoder : str, default="auto"
        As in `fit_model`.

    Returns
    -------
    rows : ndarray, DataFrame or sparse matrix
        In the form of `X`.
    labels : ndarray
        Their classes.

    Examples
    --------
    >>> rows, labels = reduce_dataset([[0.0], [1.0], [8.0], [9.0]], list("aabb"), 2)
    >>> rows.shape, labels.tolist()
    ((2, 1), ['a', 'b'])
    """
    check_choice("method", method, (None, *(name for name, each in METHODS.items() if each.reduces)))
    problem = Problem.of(with_encoder(TrainingData.of(X, y), encoder, scaling), scaling)
    reversible = problem.features.reversible
    # Dense rows that suit the read-out lie near boundaries, and would serve other tools poorly. Sparse ones do not.
    selector = "prototypes-select" if is_sparse(problem.inputs.space.X) else "medoids"
    method = method or ("prototypes" if reversible else selector)
    estimator = METHODS[method].build(Shape.of(problem)).set_params(budget=budget)
    if not reversible and not estimator.selects():
        raise InputError(
            f"New rows cannot be written as counts, texts or images. Use a method that selects, not {method}."
        )
    fitted = estimator.fit(FORMS[estimator.needs().form](problem.inputs), problem.data)
    if fitted.selects():
        chosen = problem.data.numbers[fitted.sample_indices_]
        return take_rows(X.X if isinstance(X, Dataset) else X, chosen), fitted.prototype_labels_
    rows, known = fitted.vectors(), problem.inputs.space.X
    if not is_sparse(rows):  # a prototype may have moved to where no real row could be
        rows = np.clip(rows, known.min(axis=0), known.max(axis=0))
    return problem.features.inverse(rows), fitted.prototype_labels_
