"""Output codes over any scikit-learn binary learner."""

from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nearwise.arrays import class_means, spans
from nearwise.coding.base import OutputCoded, Outputs, class_templates
from nearwise.data.labels import row_weights
from nearwise.data.training import TrainingData, training_data
from nearwise.errors import InputError
from nearwise.estimator import Needs, form_for
from nearwise.pairwise.matrices import as_matrix
from nearwise.pairwise.tasks import run, strips
from nearwise.types import Array, Data, Matrix, Seed, is_sparse

Checked: TypeAlias = Matrix | pd.DataFrame


class OutputCodeClassifier(MetaEstimatorMixin, OutputCoded):
    """The designs and decoders of `OutputCodeSVC` over any binary learner.

    A fit costs one fit of the learner for each distinct column of the code, on parallel threads. A DataFrame reaches
    the learner as it is. `save` refuses this classifier, since it holds foreign code: use pickle.

    Parameters
    ----------
    estimator : estimator
        The scikit-learn classifier that is cloned for each machine. A machine's output is its `decision_function`,
        else 2·probability − 1, else its prediction as ±1.
    code : str or array-like of shape (n_classes, n_machines), default="opc"
        A design of `code_matrix`, or a matrix over {−1, 0, +1} whose rows follow `classes_`.
    decoding : str, default="auto"
        A decoder of `decode`. "auto" is "hamming" for all pairs, "path" for a class tree, and otherwise "margin".
    probability : bool or "coupling", default=False
        Whether to calibrate `predict_proba` on held-out rows, at the cost of five more fits. With False it is there,
        but is not calibrated. True and "coupling" are as in `OutputCodeSVC`.
    code_options : dict, optional
        The options of the design, such as `{"n": 3}`. See `code_matrix`.
    beam : int, default=1
        How many paths the "path" decoder follows. With more, a mistake near the root of the tree can be undone.
    random_state : int, Generator or RandomState, optional
        For random designs and the folds of `probability`. None is a fixed seed. The learner keeps its own.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    code_ : ndarray of shape (n_classes, n_machines)
        The code that was used.
    decoding_ : str
        The decoder that was used.
    estimators_ : list of estimators
        The fitted learners. A column that repeats or negates an earlier one shares that one's learner.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model = OutputCodeClassifier(GaussianNB(), code="all_pairs")
    >>> model.fit([[0], [1], [4], [5], [8], [9]], list("aabbcc")).predict([[4.5]]).tolist()
    ['b']
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        code: Data = "opc",
        decoding: str = "auto",
        probability: bool | str = False,
        code_options: dict[str, Any] | None = None,
        beam: int = 1,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.code = code
        self.decoding = decoding
        self.probability = probability
        self.code_options = code_options
        self.beam = beam
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            learner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = learner.sparse
            tags.input_tags.allow_nan = learner.allow_nan
            tags.input_tags.pairwise = learner.pairwise
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Fit a clone of the learner for each distinct column. `groups` are kept whole when calibrating."""
        self._reset()
        X = self._checked(X, reset=True)
        training = training_data(np.empty((X.shape[0], 0)), y, groups)
        classes, codes = training.classes, training.codes
        weights = None if sample_weight is None else row_weights(sample_weight, None, classes, codes)
        code = self._design(self.code, len(classes), lambda: class_means(as_matrix(X), codes, len(classes)))
        self._adopt(code, self.decoding, codes)
        everyone = np.arange(len(codes))
        self.estimators_, self.columns_ = self._machines(X, codes, weights, everyone)
        self.templates_ = self._templates((self.estimators_, self.columns_), X, codes, everyone)
        if self.probability:
            self._calibrate(self._held_out(X, training, weights))
        self.classes_ = classes
        return self

    def needs(self) -> Needs:
        return Needs(form_for(self.estimator), sample=True)

    def _checked(self, X: Data, reset: bool) -> Checked:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False)

    def _machines(self, X: Checked, codes: Array, weights: Array | None, rows: Array) -> tuple[list, list]:
        """The fitted learners and, where they take pairwise input, the columns that each reads."""
        pairwise = self.__sklearn_tags__().input_tags.pairwise
        if pairwise and X.shape[0] != X.shape[1]:
            raise InputError(f"This learner takes a square matrix, not shape {X.shape}.")

        def train(signs: Array) -> tuple[Any, Array | None]:
            own = rows[signs[codes[rows]] != 0]
            columns = own if pairwise else None
            extra = {} if weights is None else {"sample_weight": weights[own]}
            learner = clone(self.estimator)
            learner.fit(_take(X, own, columns), (signs[codes[own]] > 0).astype(int), **extra)
            return learner, columns

        learners, columns = zip(*run(train, self._code.distinct[0]), strict=True)
        return list(learners), list(columns)

    def _ask(self, machines: tuple[list, list], X: Checked, rows: slice | Array) -> Array:
        def ask(place: int) -> Array:
            learner = machines[0][place]
            queries = _take(X, rows, machines[1][place])
            if hasattr(learner, "decision_function"):
                return np.ravel(learner.decision_function(queries))
            if hasattr(learner, "predict_proba"):
                return 2 * learner.predict_proba(queries)[:, 1] - 1
            return 2.0 * learner.predict(queries) - 1

        _, machine, mirror = self._code.distinct
        return np.array(run(ask, range(len(machines[0]))), np.float64)[machine] * mirror[:, None]

    def _templates(self, machines: tuple[list, list], X: Checked, codes: Array, rows: Array) -> Array | None:
        if self.decoding_ != "relative_distance":
            return None
        parts = ((self._ask(machines, X, rows[cut]), codes[rows[cut]]) for cut in self._strips(len(rows)))
        return class_templates(parts, self.code_.shape)

    def _held_out(self, X: Checked, training: TrainingData, weights: Array | None) -> Iterator[Outputs]:
        codes = training.codes
        for train, test in training.whole_folds(5, self.random_state):  # most learners cannot train without a class
            machines = self._machines(X, codes, weights, train)
            templates = self._templates(machines, X, codes, train)
            for cut in self._strips(len(test)):
                yield self._ask(machines, X, test[cut]), codes[test[cut]], templates

    def _queries(self, X: Data) -> Data:
        check_is_fitted(self)
        return self._checked(X, reset=False)

    def _strips(self, count: int) -> list[slice]:
        return spans(count, 1) if count < 2 else strips(count, max(self.code_.shape), count)

    def _outputs(self, queries: Checked) -> Array:
        return self._ask((self.estimators_, self.columns_), queries, slice(None))


def _take(X: Checked, rows: slice | Array, columns: Array | None) -> Data:
    part = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
    return part if columns is None else (part if is_sparse(part) else np.asarray(part))[:, columns]
