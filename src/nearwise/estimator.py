"""What all our estimators share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags

from nearwise.errors import InputError
from nearwise.types import Array, Data, Matrix

Value = TypeVar("Value")
# The forms in which an estimator may take rows; `model/inputs.py` makes them.
Form: TypeAlias = Literal["space", "views", "nominal", "rows", "array", "dense", "positive", "table"]
ANY_FORM: tuple[Form, ...] = ("array", "dense", "positive", "table")  # for a learner that does not say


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

    forms: tuple[Form, ...] = ("space",)  # it is offered these in turn
    metric: str = "euclidean"
    p: float = 2.0
    neighbors: int = 0  # the length of the lists that it reads
    products: bool = False
    refits: bool = False  # it can take other rows with all its tuning kept, so a `Model` keeps its rows
    tunes: bool = False  # it chooses settings on the labels, which `frozen` then fixes


class HeldOut(NamedTuple):
    """What a method made of training rows that it had not seen. A row may come more than once."""

    rows: Array
    logits: Array  # rows x classes: log probabilities, up to a constant for each row
    right: Array  # whether each was answered right, by a choice that it played no part in either


class Classifier(ClassifierMixin, Estimator):
    classes_: Array

    def needs(self) -> Needs:
        return Needs()

    def frozen(self) -> Self:
        """An unfitted copy that takes this one's tuning as given, so that its scores are on the same scale."""
        return clone(self)

    def held_out(self) -> HeldOut | None:
        """Straight after `fit`, from a method that holds rows out anyway."""
        return None

    def gives_probabilities(self) -> bool:
        return True

    def landmarks(self, training: Callable[[], Matrix]) -> Matrix | None:
        """Vectors that show where the `training` rows lie. None if `familiarity` is a distance from those already."""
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


def takes_precomputed(estimator: object) -> bool:
    return "precomputed" in (getattr(estimator, "metric", ""), getattr(estimator, "kernel", ""))


def explanation(predictions: Array, **columns: Array) -> pd.DataFrame:
    """A DataFrame with a line for each query and each of its queries x reasons entries."""
    reasons = next(iter(columns.values())).shape[1]
    head = {"query": np.arange(len(predictions)).repeat(reasons), "prediction": predictions.repeat(reasons)}
    return pd.DataFrame(head | {name: values.ravel() for name, values in columns.items()})


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | bool | np.bool_ | None) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: object, wanted: str = "above 0", test: Callable = lambda v: v > 0) -> float:
    if not isinstance(value, Real) or not np.isfinite(float(value)) or not test(value):
        raise InputError(f"{name} must be a number {wanted}, not {value!r}.")
    return float(value)
