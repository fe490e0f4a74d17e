"""Fit the model that a study would choose."""

from dataclasses import replace

from sklearn.base import BaseEstimator

from nearwise.data.dataset import Dataset
from nearwise.model.model import Model, check_reject
from nearwise.study.plan import plan_task
from nearwise.study.runner import run_folds
from nearwise.study.splits import Protocol
from nearwise.types import Data, Progress


def fit_model(
    X: Data | Dataset,
    y: Data | None = None,
    *,
    method: str | BaseEstimator | None = None,
    reject: float | None = None,
    groups: Data | None = None,
    scaling: str = "auto",
    approximate: bool = False,
    progress: Progress | None = None,
) -> Model:
    """A fitted `Model` of raw rows. `X` may also be what `read_dataset` gives, without `y`.

    Without `method`, it runs `compare` and takes that study's choice. The other parameters are `Model`'s.

    >>> from sklearn.datasets import load_iris
    >>> fit_model(*load_iris(return_X_y=True), method="prototypes").predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    [0]
    """
    check_reject(reject)
    model = Model(method, scaling=scaling, reject=reject, approximate=approximate)
    if method is not None:
        return model.fit(X, y, groups)
    given = replace(X, test=None) if isinstance(X, Dataset) else X
    task, prepared = plan_task(
        "The data", (given, y, groups), None, None, Protocol(scaling=scaling, approximate=approximate)
    )
    chosen = max(task.recipes, key=lambda name: task.recipes[name].preference)
    if len(task.splits) > 1:  # with one image of each person, nothing can be held out
        chosen = run_folds([task], None, progress)[0].choice or chosen
    return model.set_params(method=chosen).fit_prepared(prepared, task.recipes[chosen])
