"""What all our estimators share."""

from collections.abc import Callable, Collection
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from nearwise.errors import InputError
from nearwise.types import Array, Data


class Estimator(BaseEstimator):
    """Fitted state is plain data in attributes that end with `_`, which is all that a model file holds.

    Whatever is derived from it for speed is a `cached_property`, dropped on a new fit and never saved.
    """

    n_features_in_: int

    def _reset(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or self._is_derived(name)]:
            delattr(self, name)

    def _is_derived(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if not self._is_derived(name)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = "precomputed" in (getattr(self, "metric", ""), getattr(self, "kernel", ""))
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


class Classifier(ClassifierMixin, Estimator):
    classes_: Array

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def predict(self, X: Data) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def explanation(predictions: Array, **columns: Array) -> Any:
    """A DataFrame with a line for each query and each of its queries x reasons entries."""
    import pandas as pd

    reasons = next(iter(columns.values())).shape[1]
    head = {"query": np.arange(len(predictions)).repeat(reasons), "prediction": predictions.repeat(reasons)}
    return pd.DataFrame(head | {name: values.ravel() for name, values in columns.items()})


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, wanted: str = "above 0", test: Callable = lambda v: v > 0) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)) or not test(value):
        raise InputError(f"{name} must be a number {wanted}, not {value!r}.")
    return float(value)
