"""Preprocessing, estimator and reject threshold as one."""

import weakref
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows, later_dataset, later_rows
from nearwise.data.schema import Schema
from nearwise.data.training import TrainingData
from nearwise.data.values import label_codes
from nearwise.errors import InputError
from nearwise.estimator import ANY_FORM, Classifier, Needs, check_choice, check_count, check_number, derived
from nearwise.features.encoders.table import encoded_by, with_ngrams
from nearwise.model.answers import class_sets, explained, ranked_classes
from nearwise.model.calibration import Calibration
from nearwise.model.estimate import GOALS
from nearwise.model.evidence import evidence_for, evidence_of, frozen_folds, reject_threshold
from nearwise.model.examples import MOST_BYTES, Examples
from nearwise.model.fitted import Fitted
from nearwise.model.foreign import adapted
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe, check_method, resolve
from nearwise.model.training import Prepared, with_encoder, with_extras
from nearwise.model.unlabelled import learn_from_unlabelled
from nearwise.model.updating import (
    joined_labels,
    newcomers_weights,
    refitted_folds,
    with_rows,
    with_wider_terms,
    without_classes,
)
from nearwise.types import Array, Data, Matrix

_GROWTH = 1.25  # in rows or classes, after which an update calibrates again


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

    added_: list[str]  # the classes that updates brought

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
        return self.fit_prepared(prepared, recipe, others)

    def fit_prepared(self, prepared: Prepared, recipe: Recipe, unlabelled: Rows | None = None) -> Self:
        """The rest of `fit`, for a study that has prepared the rows and resolved the method already."""
        fitted = prepared.fit(recipe)
        self.preprocessor_, self.form_, self.class_weights_ = prepared.preprocessor, fitted.form, fitted.class_weights
        self.estimator_, self.notes_ = fitted.estimator.unwrapped(), list(prepared.notes)
        self.n_features_in_ = self.schema_.n_features
        if self.schema_.named:
            self.feature_names_in_ = self.preprocessor_.feature_names_in_
        self.evidence_, self.calibration_ = evidence_for(self.goal, prepared, recipe, fitted)
        self.threshold_, self.weighs_distance_ = None, True
        if self.reject is not None:
            self.threshold_ = reject_threshold(prepared.inputs, frozen_folds(prepared, recipe, fitted), self.reject)
        self._keep_rows(prepared, recipe, unlabelled)
        self._set_classes(prepared.data.classes)
        return self

    def _keep_rows(self, prepared: Prepared, recipe: Recipe, unlabelled: Rows | None) -> None:
        self.kept_rows_ = prepared.kept if prepared.kept[-1] >= len(prepared.kept) else None
        self.examples_: Examples | None = None
        inputs, data = prepared.augmented[:2] if recipe.augments else (prepared.inputs, prepared.data)
        if unlabelled is not None:
            data = learn_from_unlabelled(self.estimator_, inputs, data, Inputs(unlabelled, self.preprocessor_))
        source = np.pad(prepared.kept, (0, len(data) - len(prepared.kept)), constant_values=-1)
        if recipe.needs.refits:
            self.examples_, self.added_, self.calibrated_on_ = (
                Examples.of(data, source),
                [],
                (len(data), len(data.classes)),
            )
        elif recipe.needs.forms == ANY_FORM:  # a foreign learner says nothing of where its rows lie
            some = np.arange(0, len(data), len(data) // 1000 + 1)
            self.examples_ = replace(Examples.of(data.subset(some), source[some]), whole=False)

    def _set_classes(self, classes: Array) -> None:
        self.classes_, self.unknown_ = classes, "unknown"
        while self.unknown_ in classes.tolist():
            self.unknown_ += "?"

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

    @derived
    def _training(self) -> TrainingData:
        assert self.examples_ is not None
        return self.examples_.data(self.preprocessor_, self.classes_)

    @derived
    def _fitted(self) -> Fitted:
        estimator, owner = (
            adapted(self.estimator_),
            weakref.proxy(self),
        )  # what is derived must not keep its owner alive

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
        """Each row's class or, with `reject`, `unknown_`."""
        queries = self._inputs(X)
        classes = self._fitted.predict(queries)
        return (
            classes
            if self.threshold_ is None
            else np.where(self._unfamiliar(queries), self.unknown_, classes.astype(object))
        )

    @available_if(lambda self: isinstance(self.method, str) or hasattr(self.method, "predict_proba"))
    def predict_proba(self, X: Data) -> Array:
        """Probabilities among the known classes, calibrated on held-out rows."""
        return self._probabilities(self._inputs(X))

    def predict_set(self, X: Data, coverage: float = 0.95) -> Array:
        """Rows x classes, boolean: the fewest classes that hold the truth that often, in rows like those it saw."""
        queries = self._inputs(X)
        return self._probabilities(queries) >= self._calibrated().least_share(coverage)

    def familiarity(self, X: Data) -> Array:
        """A score that is low for rows of no known class: how well a row fits its best, less how remote it is."""
        queries = self._inputs(X)
        return self._fitted.familiarity(queries)

    def explain(self, X: Data, top: int = 5) -> pd.DataFrame:
        """A line for each row and each training row, or prototype, that did most for its answer.

        The default model names the `top` rows by `row`, by any `id` and by any `text`. Their `contribution` is what
        they add to the lead of the answer over the next class.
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
        """A DataFrame: `prediction` and `confidence`, then `prediction_2`, `confidence_2` and so on up to `top`.

        With `precision`, the prediction is `unknown_` wherever answering would break that share of right answers.
        A model that may say so adds its `best_guess`. With `coverage`, `set` lists the classes of `predict_set`.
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

    def update(self, X: Data | Dataset, y: Data | None = None) -> Self:
        """Add rows, of known classes or new ones, with the distance and the tuning kept. The model changes in place.

        A row with the same features as a training row corrects that one's label.
        """
        old, examples = self._updatable()
        given = later_dataset(X, self.schema_, "Model")
        rows = Rows.of(self.schema_, given.X).named_by(given.ids)
        classes, places, codes = joined_labels(self.classes_, given.y if y is None else y, len(rows))
        preprocessor = self.preprocessor_.with_terms_of(rows)
        new = with_extras(TrainingData(encoded_by(rows, preprocessor.encoders_), classes, codes), preprocessor)[0]
        old = replace(
            old, rows=with_wider_terms(old.rows, preprocessor.encoders_), classes=classes, codes=places[old.codes]
        )
        numbers = np.pad(np.arange(len(rows)), (0, len(new) - len(rows)), constant_values=-1)
        data, source, n_old = with_rows(old, examples.source, new, numbers)
        inputs = Inputs(data.rows, preprocessor)
        estimator = copy(self.estimator_).refit(inputs.views, data, n_old)
        if len(data) > _GROWTH * self.calibrated_on_[0] or len(data.classes) > _GROWTH * self.calibrated_on_[1]:
            folds = list(refitted_folds(estimator, inputs, data))
            self.threshold_ = None if self.reject is None else reject_threshold(inputs, folds, self.reject)
            self.evidence_, self.calibration_ = evidence_of(self.goal, data, inputs, folds)
            self.calibrated_on_ = len(data), len(data.classes)
        self.added_ = [*self.added_, *np.delete(classes, places).astype(str).tolist()]
        self.preprocessor_, self.estimator_, self.examples_ = preprocessor, estimator, Examples.of(data, source)
        self.class_weights_ = newcomers_weights(data, self.added_)
        self._set_classes(data.classes)
        self._training = data
        del self._fitted
        return self

    def forget(self, classes: Data) -> Self:
        """Remove a class or several, and every trace of their rows. All is learnt again from the rows that stay."""
        old, examples = self._updatable()
        data, kept = without_classes(old, classes)
        prepared = Prepared(replace(data, rows=with_ngrams(data.rows)), self.scaling)
        prepared.kept = examples.source[kept]
        fresh = clone(self).fit_prepared(prepared, resolve(self.method, prepared.shape, self.approximate, self.goal))
        self._reset()
        self.__dict__.update(fresh.__dict__)
        return self

    def _updatable(self) -> tuple[TrainingData, Examples]:
        check_is_fitted(self)
        if self.examples_ is None or not self._fitted.estimator.needs().refits:
            raise InputError("Only the method kernel keeps its rows, so this model cannot be changed. Fit it again.")
        if not self.examples_.whole:
            raise InputError(
                f"Its rows took over {MOST_BYTES >> 20} MB and were not kept, so it cannot be changed. Fit it again."
            )
        return self._training, self.examples_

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
