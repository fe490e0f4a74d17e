"""The half of `Model` that answers. The other half fits and updates it."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows, later_dataset, later_rows
from nearwise.data.schema import Schema
from nearwise.data.table import has_no_rows
from nearwise.estimator import Classifier, derived
from nearwise.features.preprocessor import Preprocessor
from nearwise.features.views import blank_row
from nearwise.runtime.blend import Blend
from nearwise.runtime.predictor import Predictor
from nearwise.training.classifier import LearnedKernelClassifier
from nearwise.training.importances import importances
from nearwise.training.panels import panel_for
from nearwise.training.single import Single
from nearwise.types import Array, Data


class Answering(Classifier):
    """scikit-learn's interface to a `Predictor`."""

    method: str | BaseEstimator
    scaling: str
    predictor_: Predictor
    kept_importances_: dict[object, float] | None  # where there are no examples to work them out from

    @property
    def classes_(self) -> Array:  # type: ignore[override]
        return self.predictor_.classes

    @property
    def schema_(self) -> Schema:
        return self.predictor_.features.schema

    @property
    def unknown_(self) -> str:
        return self.predictor_.unknown

    @property
    def threshold_(self) -> float | None:
        return self.predictor_.decision.least_familiarity

    @property
    def estimate_(self) -> float | None:
        estimate = self.predictor_.decision.estimate
        return None if estimate is None else estimate.score

    @property
    def verdict(self) -> str:
        """How well it will do on new rows, in words."""
        return self.predictor_.decision.verdict

    @property
    def summary(self) -> str:
        """The method and the scaling, in a few words."""
        name = self.method if isinstance(self.method, str) else type(self.method).__name__
        return f"{name}, {self.predictor_.features.summary}"

    @property
    def preprocessor_(self) -> Preprocessor:
        return Preprocessor(self.scaling).adopt(self.predictor_.features)

    @property
    def estimator_(self) -> BaseEstimator:
        scorer, features = self.predictor_.scorer, self.predictor_.features
        if isinstance(scorer, Single):
            return scorer.estimator
        assert isinstance(scorer, Blend)
        estimator = LearnedKernelClassifier() if isinstance(self.method, str) else clone(self.method)
        estimator.n_features_in_ = features.numbers(blank_row(features.schema, features.encoders)).shape[1]
        return estimator.adopt(scorer, self.estimate_)

    @property
    def importances_(self) -> pd.Series | None:
        check_is_fitted(self)
        return self._importances

    @derived
    def _importances(self) -> pd.Series | None:
        if (examples := self.predictor_.examples) is not None:
            return importances(examples.inputs(self.predictor_.features), examples.codes[examples.trained])
        return None if self.kept_importances_ is None else pd.Series(self.kept_importances_, name="importance")

    def reader_of(self, X: Data | Dataset | Rows) -> tuple[Predictor, Rows]:
        """The rows, and what answers them. For cells that lack many of its genes, that is fitted on the others."""
        check_is_fitted(self)
        if isinstance(X, Dataset) and self.schema_.cells:
            X = later_dataset(X, self.schema_, "Model")
            if (panel := panel_for(self.predictor_, X.absent)) is not None:
                if (key := panel.genes.tobytes()) not in self._by_panel:
                    self._by_panel.clear()
                    self._by_panel[key] = clone(self).fit(None, panel.data).predictor_
                return self._by_panel[key], panel.rows_of(X)
        return self.predictor_, later_rows(X, self.schema_, "Model")

    @derived
    def _by_panel(self) -> dict[bytes, Predictor]:
        return {}

    def _ask(self, X: Data | Dataset | Rows, question: Callable[..., Any], *options: object) -> Any:
        if has_no_rows(X):
            check_is_fitted(self)
            return question(self.predictor_, self.predictor_.blank(), *options)[:0]
        predictor, rows = self.reader_of(X)
        return question(predictor, predictor.inputs(rows), *options)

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
        return self._ask(X, Predictor.predict)

    @available_if(lambda self: isinstance(self.method, str) or hasattr(self.method, "predict_proba"))
    def predict_proba(self, X: Data) -> Array:
        """Give probabilities among the known classes, calibrated on held-out rows. Those of a strange row fade.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.

        Returns
        -------
        ndarray
            Rows x classes, in the order of `classes_`.
        """
        return self._ask(X, Predictor.probabilities)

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
        return self._ask(X, Predictor.sets, coverage)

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
        return self._ask(X, Predictor.familiarity)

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
        return self._ask(X, Predictor.explain, top)

    def answer(
        self,
        X: Data,
        top: int = 1,
        precision: float | None = None,
        coverage: float | None = None,
        reject: float | None = None,
    ) -> pd.DataFrame:
        """Give each row's answer with its confidence, as `nearwise predict` prints it.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            Rows like the training rows.
        top : int, default=1
            How many classes to give.
        precision : float, optional
            The prediction is `unknown_` wherever answering would break this share of right answers. If the
            held-out rows cannot show it, no row is answered, and a warning says how many more rows it would take.
        coverage : float, optional
            Also list the classes of `predict_set`, as `set`.
        reject : float, optional
            The share of known-class rows to turn away as unfamiliar, in place of the model's own.

        Returns
        -------
        DataFrame
            `prediction` and `confidence`, then `prediction_2`, `confidence_2` and so on. If the prediction can be
            `unknown_`, there is a `best_guess` too.
        """
        answers = self._ask(X, Predictor.answer, top, precision, coverage, reject)
        if precision is not None and (shortfall := self.predictor_.decision.shortfall(precision)):
            warnings.warn(shortfall, stacklevel=2)
        return answers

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
        return self.predictor_.correct(answers, y)
