"""Accuracy against the prototypes' budget."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from nearwise.prototypes.baselines import InsightClassifier
from nearwise.prototypes.learned import HubPrototypeClassifier
from nearwise.study.runner import compare
from nearwise.types import Data

REFERENCE = "hiknn, all rows"


def budget_curve(
    X: Data, y: Data, budgets: Sequence[float] = (0.01, 0.02, 0.05, 0.1, 0.2), **options: Any
) -> pd.DataFrame:
    """Measure how accuracy depends on the count of prototypes.

    It cross-validates `HubPrototypeClassifier` in both its modes, and `InsightClassifier`, at each budget. The
    "hiknn" vote on all rows is the reference. All use the same folds, and each fold costs three fits for each budget.

    Parameters
    ----------
    X : array-like, DataFrame or sparse matrix
        The raw rows. They are prepared as in `compare`.
    y : array-like of shape (n_rows,)
        The labels.
    budgets : sequence of float or int, default=(0.01, 0.02, 0.05, 0.1, 0.2)
        A float is a share of the training rows, and an int is a count of prototypes.
    **options : dict
        Passed to `compare`, such as `folds`, `repeats` or `scaling`.

    Returns
    -------
    DataFrame
        A line for each method and budget, with the columns `method`, `budget`, `accuracy`, `deviation` and
        `model_bytes`. The reference has NaN for its budget. `plot_budget_curve` draws the table.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> curve = budget_curve(*load_iris(return_X_y=True), budgets=[0.1], folds=2, repeats=1)
    >>> curve["method"].tolist()
    ['prototypes', 'prototypes-select', 'insight', 'hiknn, all rows']
    >>> bool(curve["accuracy"].iloc[0] > 0.9)
    True
    """
    kinds: dict[str, Any] = {
        "prototypes": HubPrototypeClassifier,
        "prototypes-select": lambda budget: HubPrototypeClassifier(budget, mode="select"),
        "insight": InsightClassifier,
    }
    points = [(name, budget, build(budget)) for name, build in kinds.items() for budget in budgets]
    points.append((REFERENCE, float("nan"), "hiknn"))
    methods = {f"{name} {budget}": each for name, budget, each in points}
    summary = compare({"data": (X, y)}, methods=methods, **options).table
    found = summary.reindex([f"{name} {budget}" for name, budget, _ in points])[
        ["accuracy", "deviation", "model_bytes"]
    ]
    return pd.DataFrame([point[:2] for point in points], columns=["method", "budget"]).join(
        found.reset_index(drop=True)
    )
