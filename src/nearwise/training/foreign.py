"""Any scikit-learn classifier, behind the interface of our own."""

from typing import Self

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.estimator import Classifier, Needs, form_for
from nearwise.types import Array, Data


class Foreign(Classifier):
    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator, safe=False))

    def needs(self) -> Needs:
        return Needs(form_for(self.estimator), sample=True)

    def unwrapped(self) -> BaseEstimator:
        return self.estimator

    def gives_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def fit(self, X: Data, y: TrainingData) -> Self:
        if has_fit_parameter(self.estimator, "groups"):
            self.estimator.fit(X, y.labels, groups=y.groups)
        elif get_routing_for_object(self.estimator).consumes("fit", ["groups"]):
            with sklearn.config_context(enable_metadata_routing=True):
                self.estimator.fit(X, y.labels, groups=y.units)
        else:
            self.estimator.fit(X, y.labels)
        self.classes_ = y.classes
        return self

    def predict(self, X: Data) -> Array:
        return np.ravel(self.estimator.predict(X))

    def predict_proba(self, X: Data) -> Array:
        if not self.gives_probabilities():
            name = type(self.estimator).__name__
            raise InputError(
                f"This {name} gives no probabilities, so it has no confidence and cannot tell unknown rows."
            )
        return np.asarray(self.estimator.predict_proba(X))

    def explain(self, X: Data) -> pd.DataFrame:
        raise InputError(f"{type(self.estimator).__name__} has no explanation; neighbour and prototype methods do.")


def adapted(estimator: BaseEstimator) -> Classifier:
    """One of ours as it is, and any other behind our interface."""
    return estimator if isinstance(estimator, Classifier) else Foreign(estimator)
