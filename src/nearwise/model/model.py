"""Preprocessing, estimator and reject threshold as one."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearwise.coding.tuning import OutputCodeSVCCV
from nearwise.errors import InputError
from nearwise.estimator import Classifier, check_count, check_number
from nearwise.features.columns import check_table
from nearwise.features.copies import find_duplicates, joined_groups
from nearwise.features.preprocessor import is_images
from nearwise.labels import encode_groups, stratified_folds
from nearwise.model.training import Prepared, as_rows, for_estimator
from nearwise.pairwise.validation import check_rows
from nearwise.types import Array, Data

_ENOUGH_ROWS = 2000  # held-out rows to set a threshold on


class Model(Classifier):
    """A classifier of raw rows: tables with nominal columns and gaps, term counts, embeddings or images.

    Parameters
    ----------
    method : str or estimator
        A name from `nearwise methods`, or any scikit-learn classifier.
    scaling : str
        As in `Preprocessor`.
    reject : float or None
        The share of known-class queries to turn away. `predict` then answers `unknown_` for rows that are as
        unfamiliar as those, which is how rows of no known class look.
    approximate : bool
        Whether neighbour methods search only nearby cells.

    Attributes
    ----------
    preprocessor_, estimator_ : the fitted parts.
    threshold_, unknown_ : the least `familiarity` that gets a class, and the answer below it ("unknown").
    layout_ : how the training file was laid out, for reading more like it.

    Examples
    --------
    >>> rows = [[1.0, "red"], [2.0, "red"], [8.0, "blue"], [None, "blue"]]
    >>> Model("hiknn").fit(rows, list("aabb")).predict([[7.0, "blue"]]).tolist()
    ['b']
    """

    def __init__(
        self,
        method: Any = "svm",
        *,
        scaling: str = "auto",
        reject: float | None = None,
        approximate: bool = False,
    ) -> None:
        self.method = method
        self.scaling = scaling
        self.reject = reject
        self.approximate = approximate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Fit everything. Copies of a row, and rows of one of `groups`, stay together in any inner folds."""
        self._reset()
        check_reject(self.reject)
        X = X if is_images(X) else as_rows(check_table(self, X, reset=True))
        groups = joined_groups(encode_groups(groups, X.shape[0]), find_duplicates(X).groups)
        prepared = Prepared(X, y, groups, self.scaling, self.approximate)
        self.preprocessor_ = prepared.preprocessor
        self.estimator_ = prepared.fit(self.method)
        self.n_features_in_ = self.preprocessor_.n_features_in_
        self.layout_ = self._layout(X)
        self.threshold_ = None if self.reject is None else self._threshold(prepared, self.reject)
        self.unknown_ = "unknown"
        while self.unknown_ in prepared.classes.tolist():
            self.unknown_ += "?"
        self.classes_ = prepared.classes
        return self

    def _layout(self, X: Data) -> dict[str, Any]:
        categories = self.preprocessor_.categories_
        named = hasattr(self, "feature_names_in_")
        names = list(self.feature_names_in_) if named else [f"column {j + 1}" for j in range(len(categories))]
        return {
            "n_features": self.preprocessor_.n_features_in_,
            "columns": names or None,
            "nominal": [name for name, values in zip(names, categories, strict=False) if values is not None],
            "header": named,
            "images": is_images(X),
        }

    def _threshold(self, prepared: Prepared, rate: float) -> float:
        """The quantile of familiarity among held-out rows of known classes."""
        settled = clone(self.estimator_)
        codes = prepared.codes
        found = list[Array]()
        if isinstance(settled, OutputCodeSVCCV):  # tuning again in each fold would change the scores' scale
            best = self.estimator_.best_params_
            settled.set_params(Cs=[best["C"]], gammas=[best["gamma"]], kernel=best["kernel"], cv=2)
        for train, test in stratified_folds(codes, 5 if len(codes) > _ENOUGH_ROWS else 10, None, prepared.groups):
            test = test[np.isin(codes[test], codes[train])]
            if len(test) and np.ptp(codes[train]) and sum(map(len, found)) < _ENOUGH_ROWS:
                estimator = prepared.fit(self.method, clone(settled), train)
                found.append(_familiarity(estimator, for_estimator(estimator, prepared.space.subset(test))))
        if not found:
            raise InputError("To set a reject threshold, some classes need at least two different rows.")
        return float(np.quantile(np.concatenate(found), rate, method="lower"))

    def _rows(self, X: Data) -> Data:
        check_is_fitted(self)
        return for_estimator(self.estimator_, check_rows(self.preprocessor_.transform(X)))

    def _answers(self, rows: Data, classes: Array) -> Array:
        if self.threshold_ is None:
            return classes
        answers = classes.astype(object)
        answers[_familiarity(self.estimator_, rows) < self.threshold_] = self.unknown_
        return answers

    def predict(self, X: Data) -> Array:
        """Each row's class or, with `reject`, `unknown_`."""
        rows = self._rows(X)
        return self._answers(rows, self.estimator_.predict(rows))

    @available_if(lambda self: isinstance(self.method, str) or hasattr(self.method, "predict_proba"))
    def predict_proba(self, X: Data) -> Array:
        """Probabilities among the known classes."""
        rows = self._rows(X)
        return self.estimator_.predict_proba(rows)

    def familiarity(self, X: Data) -> Array:
        """A score that is low for rows of no known class."""
        rows = self._rows(X)
        return _familiarity(self.estimator_, rows)

    def explain(self, X: Data) -> Any:
        """The estimator's own explanation. Neighbour and prototype methods have one."""
        rows = self._rows(X)
        if not hasattr(self.estimator_, "explain"):
            raise InputError(
                f"{type(self.estimator_).__name__} has no explanation; neighbour and prototype methods do."
            )
        return self.estimator_.explain(rows)

    def answer(self, X: Data, top: int = 1) -> Any:
        """A DataFrame: `prediction` and `confidence`, then `prediction_2`, `confidence_2` and so on up to `top`."""
        import pandas as pd

        rows = self._rows(X)
        top = min(check_count("top", top), len(self.classes_))
        if not hasattr(self.estimator_, "predict_proba"):
            raise InputError(f"This {type(self.estimator_).__name__} gives no probabilities, so no confidence.")
        shares = self.estimator_.predict_proba(rows)
        numbers = np.arange(rows.shape[0])
        columns = {}
        for place in range(1, top + 1):
            best, suffix = shares.argmax(axis=1), f"_{place}" * (place > 1)
            columns["prediction" + suffix] = self.classes_[best]
            columns["confidence" + suffix] = shares[numbers, best]
            shares[numbers, best] = -1
        return pd.DataFrame(columns | {"prediction": self._answers(rows, columns["prediction"])})

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Accuracy. `unknown_` is the right answer for a row of no known class."""
        return float(np.average(self.correct(self.predict(X), y), weights=sample_weight))

    def correct(self, answers: Data, y: Data) -> Array:
        """Whether each answer is right. Labels are compared as text where their types differ."""
        known = self.classes_
        truth = np.ravel(y)
        answers = np.asarray(answers)
        if len(truth) != len(answers):
            raise InputError(f"There are {len(answers)} rows, but {len(truth)} labels.")
        if known.dtype.kind in "iufb" and truth.dtype.kind in "iufb":
            truth, answers = truth.astype(object), answers.astype(object)
        else:
            known = known.astype(str)
            truth = truth.astype(str)
            answers = answers.astype(str)
        return (answers == truth) | ((answers.astype(object) == self.unknown_) & ~np.isin(truth, known))


def check_reject(rate: float | None) -> None:
    if rate is not None:
        check_number("reject", rate, "from 0 up to 1, such as 0.05", lambda v: 0 <= v < 1)


def _familiarity(estimator: Any, rows: Data) -> Array:
    if hasattr(estimator, "familiarity"):
        return estimator.familiarity(rows)
    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"{type(estimator).__name__} gives no probabilities, so it cannot tell unknown rows.")
    return estimator.predict_proba(rows).max(axis=1)
