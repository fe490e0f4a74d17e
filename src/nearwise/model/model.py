"""Preprocessing, estimator and reject threshold as one."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows, later_rows
from nearwise.data.schema import Schema
from nearwise.data.training import TrainingData
from nearwise.data.values import label_codes
from nearwise.errors import InputError
from nearwise.estimator import Classifier, Needs, check_choice, check_count, check_number
from nearwise.model.estimate import GOALS, Estimate
from nearwise.model.foreign import adapted
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe, check_method, resolve
from nearwise.model.training import Fitted, Prepared, with_encoder
from nearwise.model.unlabelled import learn_from_unlabelled
from nearwise.types import Array, Data

_ENOUGH_ROWS = 2000  # held-out rows to set a threshold on


class Model(Classifier):
    """A classifier of raw rows: tables with nominal columns and gaps, texts, term counts, embeddings, images or cells.

    Parameters
    ----------
    method : str or estimator
        A name from `nearwise methods`, or any scikit-learn classifier.
    goal : "accuracy" or "balanced"
        Whether each row counts the same, or each class.
    encoder : str
        For texts and images: "auto", "builtin", a hub name or a folder. See `fit_model`.
    scaling : str
        As in `Preprocessor`.
    reject : float or None
        The share of known-class queries to turn away. `predict` then answers `unknown_` for rows that are as
        unfamiliar as those, which is how rows of no known class look.
    approximate : bool
        Whether neighbour methods search only nearby cells.

    Attributes
    ----------
    estimate_ : its accuracy, or balanced accuracy, on held-out rows. `verdict` says that in words.
    preprocessor_, estimator_ : the fitted parts.
    threshold_, unknown_ : the least `familiarity` that gets a class, and the answer below it ("unknown").
    notes_ : what was found of groups and copies.
    schema_ : each column's kind and values, for reading more rows like the training rows.

    Examples
    --------
    >>> rows = [[1.0, "red"], [2.0, "red"], [8.0, "blue"], [None, "blue"]]
    >>> Model("hiknn").fit(rows, list("aabb")).predict([[7.0, "blue"]]).tolist()
    ['b']
    """

    def __init__(
        self,
        method: str | BaseEstimator = "kernel",
        *,
        goal: str = "accuracy",
        encoder: str = "auto",
        scaling: str = "auto",
        reject: float | None = None,
        approximate: bool = False,
    ) -> None:
        self.method = method
        self.goal = goal
        self.encoder = encoder
        self.scaling = scaling
        self.reject = reject
        self.approximate = approximate

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def needs(self) -> Needs:
        return Needs(("rows",))

    def fit(
        self,
        X: Data | Dataset,
        y: Data | None = None,
        groups: Data | None = None,
        unlabelled: Data | Dataset | None = None,
    ) -> Self:
        """Fit everything. Copies, rows with one id, and rows of one of `groups` stay together in any inner folds."""
        self._reset()
        check_reject(self.reject)
        check_method(self.method)
        check_choice("goal", self.goal, GOALS)
        data = y if isinstance(y, TrainingData) else TrainingData.of(X, y, groups)
        others = None if unlabelled is None else later_rows(unlabelled, data.rows.schema)
        prepared = Prepared(with_encoder(data, self.encoder, self.scaling), self.scaling)
        recipe = resolve(self.method, prepared.shape, self.approximate, self.goal)
        if others is not None and not recipe.needs.refits:
            raise InputError("Only the method kernel can learn from unlabelled rows.")
        self.fit_prepared(prepared, recipe)
        if others is not None:
            learn_from_unlabelled(self.estimator_, *prepared.augmented[:2], Inputs(others, self.preprocessor_))
        return self

    def fit_prepared(self, prepared: Prepared, recipe: Recipe, evidence: Estimate | None = None) -> Self:
        """The rest of `fit`, for a study that has prepared the rows and resolved the method already."""
        fitted = prepared.fit(recipe)
        self.preprocessor_, self.form_, self.class_weights_ = prepared.preprocessor, fitted.form, fitted.class_weights
        self.evidence_ = evidence or _evidence(self.goal, prepared, recipe, fitted)
        self.estimator_ = fitted.estimator.unwrapped()
        self.n_features_in_ = self.schema_.n_features
        if self.schema_.named:
            self.feature_names_in_ = self.preprocessor_.feature_names_in_
        self.notes_ = list(prepared.notes)
        self.kept_rows_ = prepared.kept if prepared.kept[-1] >= len(prepared.kept) else None
        self.threshold_ = None if self.reject is None else _threshold(prepared, recipe, fitted, self.reject)
        self.unknown_ = "unknown"
        while self.unknown_ in prepared.data.classes.tolist():
            self.unknown_ += "?"
        self.classes_ = prepared.data.classes
        return self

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
    def _fitted(self) -> Fitted:
        return Fitted(adapted(self.estimator_), self.form_, self.class_weights_)

    def _input(self, X: Data | Dataset | Rows) -> Data:
        check_is_fitted(self)
        return Inputs(later_rows(X, self.schema_, "Model"), self.preprocessor_)[self.form_]

    def _answers(self, rows: Data, classes: Array) -> Array:
        if self.threshold_ is None:
            return classes
        answers = classes.astype(object)
        answers[self._fitted.estimator.familiarity(rows) < self.threshold_] = self.unknown_
        return answers

    def predict(self, X: Data) -> Array:
        """Each row's class or, with `reject`, `unknown_`."""
        rows = self._input(X)
        return self._answers(rows, self._fitted.predict(rows))

    @available_if(lambda self: isinstance(self.method, str) or hasattr(self.method, "predict_proba"))
    def predict_proba(self, X: Data) -> Array:
        """Probabilities among the known classes."""
        rows = self._input(X)
        return self._fitted.probabilities(rows)

    def familiarity(self, X: Data) -> Array:
        """A score that is low for rows of no known class."""
        rows = self._input(X)
        return self._fitted.estimator.familiarity(rows)

    def explain(self, X: Data) -> pd.DataFrame:
        """The estimator's own explanation. Neighbour and prototype methods have one."""
        rows = self._input(X)
        reasons = self._fitted.estimator.explain(rows)
        if "row" in reasons and self.kept_rows_ is not None:
            reasons["row"] = self.kept_rows_[reasons["row"]]
        return reasons

    def answer(self, X: Data, top: int = 1) -> pd.DataFrame:
        """A DataFrame: `prediction` and `confidence`, then `prediction_2`, `confidence_2` and so on up to `top`."""
        rows = self._input(X)
        if not hasattr(self, "predict_proba"):
            raise InputError(f"This {type(self.estimator_).__name__} gives no probabilities, so no confidence.")
        shares = self._fitted.probabilities(rows)
        numbers, columns = np.arange(len(shares)), {}
        for place in range(1, min(check_count("top", top), len(self.classes_)) + 1):
            best, suffix = shares.argmax(axis=1), f"_{place}" if place > 1 else ""
            columns["prediction" + suffix] = self.classes_[best]
            columns["confidence" + suffix] = shares[numbers, best]
            shares[numbers, best] = -1
        return pd.DataFrame(columns | {"prediction": self._answers(rows, columns["prediction"])})

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """Accuracy. `unknown_` is the right answer for a row of no known class."""
        return float(np.average(self.correct(self.predict(X), y), weights=sample_weight))

    def correct(self, answers: Data, y: Data) -> Array:
        """Whether each answer is right. A label counts as its class however it was typed or saved."""
        truth, answered = label_codes(self.classes_, y), pd.Index(self.classes_, object).get_indexer(answers)
        if len(truth) != len(answered):
            raise InputError(f"There are {len(answered)} rows, but {len(truth)} labels.")
        return answered == truth


def check_reject(rate: float | None) -> None:
    if rate is not None:
        check_number("reject", rate, "from 0 up to 1, such as 0.05", lambda v: 0 <= v < 1)


def _evidence(goal: str, prepared: Prepared, recipe: Recipe, fitted: Fitted) -> Estimate | None:
    data = prepared.data
    if own := fitted.estimator.held_out():
        rows, right = prepared.augmented[2][own.rows] if recipe.augments else own.rows, own.right
    else:
        rows, right = np.zeros(0, int), np.zeros(0, bool)
        for each, test in prepared.folds(recipe, 3 if recipe.needs.tunes and len(data) < 2000 else 5, 600):
            answers = each.predict(prepared.inputs.take(test)[each.form])
            rows, right = np.r_[rows, test], np.r_[right, answers == data.labels[test]]
    units = rows if data.groups is None else data.groups[rows]
    return Estimate.of(goal, data.codes[rows], right, units, data.codes) if len(rows) else None


def _threshold(prepared: Prepared, recipe: Recipe, fitted: Fitted, rate: float) -> float:
    """The quantile of familiarity among held-out rows of known classes."""
    frozen = replace(recipe, estimator=fitted.estimator.frozen(), needs=Needs((fitted.form,)))
    folds = prepared.folds(frozen, 5 if len(prepared.data) > _ENOUGH_ROWS else 10, _ENOUGH_ROWS)
    found = [each.estimator.familiarity(prepared.inputs.take(test)[fitted.form]) for each, test in folds]
    if not found:
        raise InputError("To set a reject threshold, some classes need at least two different rows.")
    return float(np.quantile(np.concatenate(found), rate, method="lower"))
