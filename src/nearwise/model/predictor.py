"""The half of `Model` that answers. The other half fits and updates it."""

import weakref

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows, later_rows
from nearwise.data.schema import Schema
from nearwise.data.training import TrainingData
from nearwise.data.values import label_codes
from nearwise.errors import InputError
from nearwise.estimator import Classifier, Form, check_count, derived
from nearwise.features.preprocessor import Preprocessor
from nearwise.model.answers import class_sets, explained, ranked_classes
from nearwise.model.calibration import Calibration
from nearwise.model.estimate import Estimate
from nearwise.model.examples import Examples
from nearwise.model.fitted import Fitted
from nearwise.model.foreign import adapted
from nearwise.model.importances import importances
from nearwise.model.inputs import Inputs
from nearwise.types import Array, Data, Matrix


class Predictor(Classifier):
    method: str | BaseEstimator
    preprocessor_: Preprocessor
    estimator_: BaseEstimator
    form_: Form
    class_weights_: Array | None
    evidence_: Estimate | None
    calibration_: Calibration | None
    threshold_: float | None
    unknown_: str
    weighs_distance_: bool  # its familiarity counts how remote a row is
    examples_: Examples | None
    kept_rows_: Array | None  # the numbers of the rows that trained, if copies were left out
    kept_importances_: dict[object, float] | None  # where there are no examples to work them out from

    @property
    def schema_(self) -> Schema:
        return self.preprocessor_.schema_

    @property
    def summary(self) -> str:
        """The method and the scaling, in a few words."""
        name = self.method if isinstance(self.method, str) else type(self.method).__name__
        return f"{name}, {self.preprocessor_.summary}"

    @property
    def estimate_(self) -> float | None:
        return None if self.evidence_ is None else self.evidence_.score

    @property
    def verdict(self) -> str:
        """How well it will do on new rows, in words."""
        return str(self.evidence_ or "No rows could be held out, so there is no estimate of its accuracy.")

    @property
    def importances_(self) -> pd.Series | None:
        check_is_fitted(self)
        return self._importances

    @derived
    def _importances(self) -> pd.Series | None:
        if self.examples_ is not None:
            return importances(Inputs(self._training.rows, self.preprocessor_), self._training.codes)
        return None if self.kept_importances_ is None else pd.Series(self.kept_importances_, name="importance")

    @derived
    def _training(self) -> TrainingData:
        assert self.examples_ is not None
        return self.examples_.data(self.preprocessor_, self.classes_)

    @derived
    def _fitted(self) -> Fitted:
        estimator = adapted(self.estimator_)
        owner = weakref.proxy(self)  # what is derived must not keep its owner alive

        def landmarks() -> Matrix | None:
            return estimator.landmarks(lambda: Inputs(owner._training.rows, owner.preprocessor_).space.X)

        return Fitted(estimator, self.form_, self.class_weights_, landmarks if self.weighs_distance_ else lambda: None)

    def _inputs(self, X: Data | Dataset | Rows) -> Inputs:
        check_is_fitted(self)
        return Inputs(later_rows(X, self.schema_, "Model"), self.preprocessor_)

    def _probabilities(self, queries: Inputs) -> Array:
        shares = self._fitted.probabilities(queries)
        return shares if self.calibration_ is None else self.calibration_.probabilities(shares)

    def _calibrated(self) -> Calibration:
        if self.calibration_ is None:
            raise InputError(
                "This model has no held-out probabilities to go by. Fit it again, with two or more rows of each class."
            )
        return self.calibration_

    def _unfamiliar(self, queries: Inputs) -> Array:
        if self.threshold_ is None:
            return np.zeros(len(queries), bool)
        return self._fitted.familiarity(queries) < self.threshold_

    def predict(self, X: Data) -> Array:
        """Give each row its class.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.

        Returns
        -------
        ndarray
            The classes. With `reject`, an unfamiliar row gets `unknown_`.
        """
        queries = self._inputs(X)
        classes = self._fitted.predict(queries)
        return (
            classes
            if self.threshold_ is None
            else np.where(self._unfamiliar(queries), self.unknown_, classes.astype(object))
        )

    @available_if(lambda self: isinstance(self.method, str) or hasattr(self.method, "predict_proba"))
    def predict_proba(self, X: Data) -> Array:
        """Give probabilities among the known classes, calibrated on held-out rows.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.

        Returns
        -------
        ndarray
            Rows x classes, in the order of `classes_`.
        """
        return self._probabilities(self._inputs(X))

    def predict_set(self, X: Data, coverage: float = 0.95) -> Array:
        """Give each row the fewest classes that hold the truth often enough.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.
        coverage : float, default=0.95
            How often. That holds for rows like the training rows.

        Returns
        -------
        ndarray
            Rows x classes, boolean.
        """
        queries = self._inputs(X)
        return self._probabilities(queries) >= self._calibrated().least_share(coverage)

    def familiarity(self, X: Data) -> Array:
        """Score how well each row fits its best class, less how remote it is.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.

        Returns
        -------
        ndarray
            It is low for rows of no known class.
        """
        queries = self._inputs(X)
        return self._fitted.familiarity(queries)

    def explain(self, X: Data, top: int = 5) -> pd.DataFrame:
        """Name the training rows, or prototypes, that did most for each answer.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.
        top : int, default=5
            How many the default model names.

        Returns
        -------
        DataFrame
            A line for each `query` and reason. The default model gives its `row`, any `id` and `text`, its `label`,
            and its `contribution` to the lead of the answer over the next class.
        """
        queries = self._inputs(X)
        if self.examples_ is not None and self._fitted.estimator.needs().refits:
            return explained(self._fitted, self.examples_, queries, check_count("top", top), self._training)
        reasons = self._fitted.estimator.explain(queries[self.form_])
        if "row" in reasons and self.kept_rows_ is not None:
            reasons["row"] = self.kept_rows_[reasons["row"]]
        return reasons

    def answer(
        self, X: Data, top: int = 1, precision: float | None = None, coverage: float | None = None
    ) -> pd.DataFrame:
        """Give each row's answer with its confidence, as `nearwise predict` prints it.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.
        top : int, default=1
            How many classes to give.
        precision : float, optional
            The prediction is `unknown_` wherever answering would break this share of right answers.
        coverage : float, optional
            Also list the classes of `predict_set`, as `set`.

        Returns
        -------
        DataFrame
            `prediction` and `confidence`, then `prediction_2`, `confidence_2` and so on. If the prediction can be
            `unknown_`, there is a `best_guess` too.
        """
        queries = self._inputs(X)
        shares = self._probabilities(queries)
        table = ranked_classes(shares, self.classes_, check_count("top", top))
        if precision is not None or self.threshold_ is not None:
            unsure = table["confidence"] < (0 if precision is None else self._calibrated().least_confidence(precision))
            table["best_guess"] = table["prediction"]
            table["prediction"] = (
                table["prediction"].astype(object).mask(unsure | self._unfamiliar(queries), self.unknown_)
            )
        if coverage is not None:
            table["set"] = class_sets(shares, self.classes_, self._calibrated().least_share(coverage))
        return table

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.
        y : array-like
            Their labels.
        sample_weight : array-like, optional
            How much each row counts.

        Returns
        -------
        float
            The share of right answers. `unknown_` is right for a row of no known class.
        """
        return float(np.average(self.correct(self.predict(X), y), weights=sample_weight))

    def correct(self, answers: Data, y: Data) -> Array:
        """Say whether each answer is right.

        Parameters
        ----------
        answers : array-like
            What `predict` gave.
        y : array-like
            The true labels. Each counts as its class however it was typed or saved.

        Returns
        -------
        ndarray
            Boolean.
        """
        truth, answered = label_codes(self.classes_, y), pd.Index(self.classes_, object).get_indexer(answers)
        if len(truth) != len(answered):
            raise InputError(f"There are {len(answered)} rows, but {len(truth)} labels.")
        return answered == truth
