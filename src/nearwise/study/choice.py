"""Fit the model that a study would choose."""

from typing import Any

from nearwise.io.dataset import Dataset
from nearwise.model.methods import STRONG_DEFAULTS
from nearwise.model.model import Model, check_reject
from nearwise.study.plan import Protocol, Task, named_methods
from nearwise.study.results import fitted_model
from nearwise.study.runner import Progress, run_study
from nearwise.types import Data


def fit_model(
    X: Data,
    y: Data = None,
    *,
    method: Any = None,
    reject: float | None = None,
    groups: Data = None,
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
    data = X if isinstance(X, Dataset) else (X, y, groups)
    protocol = Protocol(scaling=scaling, approximate=approximate)
    task = Task(getattr(data, "name", "The data"), data, None, named_methods(method), protocol)
    if method is None and len(task.splits) > 1:
        method = run_study([task], progress=progress).best_method
    elif method is None:  # such as one image of each person: nothing can be held out
        method = next(name for name in STRONG_DEFAULTS if name in task.methods)
    model = fitted_model(task, method, reject)
    if isinstance(getattr(y, "name", None), str):  # so that `predict` finds the labels in a file
        model.layout_["label"] = y.name
    return model
