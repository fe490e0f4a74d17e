"""Preprocessing, a method and its calibration as one: how they are fitted and updated."""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearwise.data.dataset import Dataset
from nearwise.data.rows import Rows, later_dataset, later_rows
from nearwise.data.training import TrainingData
from nearwise.errors import InputError
from nearwise.estimator import ANY_FORM, Needs, check_choice, check_number
from nearwise.features.encoders.table import encoded_by, with_ngrams
from nearwise.model.estimate import GOALS
from nearwise.model.evidence import evidence_for, evidence_of, frozen_folds, reject_threshold
from nearwise.model.examples import MOST_BYTES, Examples
from nearwise.model.importances import importances
from nearwise.model.inputs import Inputs
from nearwise.model.methods import Recipe, check_method, resolve
from nearwise.model.predictor import Predictor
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
from nearwise.types import Array, Data

_GROWTH = 1.25  # in rows or classes, after which an update calibrates again


class Model(Predictor):
    """A classifier of raw rows: tables with nominal columns and gaps, texts, term counts, embeddings, images or cells.

    Parameters
    ----------
    method : str or estimator, default="kernel"
        A name from `nearwise methods`, or any scikit-learn classifier.
    goal : {"accuracy", "balanced"}, default="accuracy"
        Whether each row counts the same, or each class.
    encoder : str, default="auto"
        For texts and images: "auto", "builtin", a hub name or a folder. See `fit_model`.
    scaling : str, default="auto"
        As in `Preprocessor`.
    reject : float, optional
        The share of known-class queries to turn away. `predict` then answers `unknown_` for rows that are as
        unfamiliar as those, which is how rows of no known class look.
    approximate : bool, default=False
        Whether neighbour methods search only nearby cells.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    estimate_ : float or None
        Its accuracy, or balanced accuracy, on held-out rows.
    verdict : str
        The same in words, with an interval, beside what guessing would score.
    importances_ : Series
        How much each column tells the classes apart under a learned distance, as shares of 1, the largest first.
        Rows that are only text get a share for each word. Methods other than the default keep the top 1,000.
    preprocessor_ : Preprocessor
        The fitted scaling and encoders.
    estimator_ : estimator
        The fitted method.
    threshold_ : float or None
        With `reject`, the least `familiarity` that gets a class.
    unknown_ : str
        The answer that stands for no class: "unknown", unless a class has that name.
    notes_ : list of str
        What was found of groups and copies.
    schema_ : Schema
        Each column's kind and values, for reading more rows like the training rows.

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
        """Fit the preprocessing and the method, and calibrate them on held-out rows.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            The rows, a list of texts, a stack of images, or what `read_dataset` gives.
        y : array-like, optional
            The labels. A `Dataset` brings its own.
        groups : array-like, optional
            Rows of one group are held out together, as copies and rows with one id are.
        unlabelled : array-like, DataFrame or Dataset, optional
            More rows like `X`, without labels.

        Returns
        -------
        Model
            Itself.
        """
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
        self.examples_, self.kept_importances_ = None, None
        inputs, data = prepared.augmented[:2] if recipe.augments else (prepared.inputs, prepared.data)
        if unlabelled is not None:
            data = learn_from_unlabelled(self.estimator_, inputs, data, Inputs(unlabelled, self.preprocessor_))
        source = np.pad(prepared.kept, (0, len(data) - len(prepared.kept)), constant_values=-1)
        if recipe.needs.refits:
            self.examples_, self.added_ = Examples.of(data, source), []
            self.calibrated_on_ = len(data), len(data.classes)
        elif recipe.needs.forms == ANY_FORM:  # a foreign learner says nothing of where its rows lie
            some = np.arange(0, len(data), len(data) // 1000 + 1)
            self.examples_ = replace(Examples.of(data.subset(some), source[some]), whole=False)
        else:
            self.kept_importances_ = importances(prepared.inputs, prepared.data.codes, 1000).head(1000).to_dict()

    def _set_classes(self, classes: Array) -> None:
        self.classes_, self.unknown_ = classes, "unknown"
        while self.unknown_ in classes.tolist():
            self.unknown_ += "?"

    def update(self, X: Data | Dataset, y: Data | None = None) -> Self:
        """Add rows, of known classes or new ones, with the distance and the tuning kept.

        Parameters
        ----------
        X : array-like, DataFrame, sparse matrix or Dataset
            The new rows. One with the same features as a training row corrects that one's label.
        y : array-like, optional
            The labels. A `Dataset` brings its own.

        Returns
        -------
        Model
            Itself, changed in place.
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
        del self._fitted, self._importances
        return self

    def forget(self, classes: Data) -> Self:
        """Remove classes, and every trace of their rows. All is learnt again from the rows that stay.

        Parameters
        ----------
        classes : label or list of labels
            The classes to remove.

        Returns
        -------
        Model
            Itself, changed in place.
        """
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


def check_reject(rate: float | None) -> None:
    if rate is not None:
        check_number("reject", rate, "from 0 up to 1, such as 0.05", lambda v: 0 <= v < 1)
