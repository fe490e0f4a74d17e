"""What all our estimators share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, get_tags

from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix

Value = TypeVar("Value")
# The forms in which an estimator may take rows; `training/forms.py` makes them.
Form: TypeAlias = Literal["space", "nominal", "rows", "array", "dense", "positive", "table"]


class derived(Generic[Value]):
    """What an estimator derives from its fitted state for speed. It is made on first use, or handed in by `fit`.

    It lives outside the estimator, so that predicting changes no attribute, and it is never saved or pickled.
    """

    kept: ClassVar[WeakKeyDictionary[Any, dict[Any, Any]]] = WeakKeyDictionary()

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute

    def __get__(self, estimator: Any, _: Any = None) -> Value:
        if estimator is None:
            return self  # type: ignore[return-value]
        values = self.kept.setdefault(estimator, {})
        return values[self] if self in values else values.setdefault(self, self.compute(estimator))

    def __set__(self, estimator: Any, value: Value) -> None:
        self.kept.setdefault(estimator, {})[self] = value

    def __delete__(self, estimator: Any) -> None:
        self.kept.get(estimator, {}).pop(self, None)


class Estimator(BaseEstimator):
    """Fitted state is plain data in attributes that end with `_`, which is all that a model file holds."""

    n_features_in_: int

    def _reset(self) -> None:
        derived.kept.pop(self, None)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = takes_precomputed(self)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


@dataclass(frozen=True)
class Needs:
    """What a classifier takes from a `Model` or a study, and what work it shares with others on the same rows."""

    form: Form = "space"
    metric: str = "euclidean"
    p: float = 2.0
    neighbors: int = 0  # the length of the lists that it reads
    products: bool = False
    sample: bool = False  # it keeps no vectors that show where its rows lie, so a `Model` keeps some rows for it
    tunes: bool = False  # it chooses settings on the labels, which `frozen` then fixes


class Classifier(ClassifierMixin, Estimator):
    classes_: Array

    def needs(self) -> Needs:
        return Needs()

    def frozen(self) -> Self:
        """An unfitted copy that takes this one's tuning as given, so that its scores are on the same scale."""
        return clone(self)

    def gives_probabilities(self) -> bool:
        return True

    def landmarks(self) -> Matrix | None:
        """Vectors that show where the training rows lie. None if `familiarity` is a distance from those already."""
        return None

    def unwrapped(self) -> BaseEstimator:
        """The estimator as its user knows it."""
        return self

    def familiarity(self, X: Data) -> Array:
        """A score that is low for rows of no known class."""
        return self.predict_proba(X).max(axis=1)

    def explain(self, X: Data) -> pd.DataFrame:
        raise InputError(f"{type(self).__name__} has no explanation; neighbour and prototype methods do.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def predict(self, X: Data) -> Array:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def form_for(estimator: object) -> Form:
    """What someone else's estimator takes, by its scikit-learn tags and those of the estimators inside it."""
    parameters = estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ()
    parts = [each for each in (estimator, *parameters) if isinstance(each, BaseEstimator)]
    inputs = [get_tags(each).input_tags for each in parts]
    picks_columns = any(hasattr(each, "transformers") for each in parts)  # as a ColumnTransformer does
    if picks_columns or any(tags.string or tags.categorical for tags in inputs):
        return "table"
    if any(tags.positive_only for tags in inputs):
        return "positive"
    return "array" if inputs and inputs[0].sparse else "dense"


def takes_precomputed(estimator: object) -> bool:
    return "precomputed" in (getattr(estimator, "metric", ""), getattr(estimator, "kernel", ""))


def explanation(predictions: Array, **columns: Array) -> pd.DataFrame:
    """A DataFrame with a line for each query and each of its queries x reasons entries."""
    reasons = next(iter(columns.values())).shape[1]
    head = {"query": np.arange(len(predictions)).repeat(reasons), "prediction": predictions.repeat(reasons)}
    return pd.DataFrame(head | {name: values.ravel() for name, values in columns.items()})
