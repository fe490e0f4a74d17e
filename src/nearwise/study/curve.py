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
    """Cross-validated accuracy for each method and budget, beside HIKNN on all rows, on the same folds.

    The columns are `method`, `budget`, `accuracy`, `deviation` and `model_bytes`. `options` go to `compare`.

    >>> from sklearn.datasets import load_iris
    >>> budget_curve(*load_iris(return_X_y=True), budgets=[0.1], repeats=1)["method"].tolist()
    ['prototypes', 'prototypes-select', 'insight', 'hiknn, all rows']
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
