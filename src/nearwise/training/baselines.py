"""What people would use otherwise. scikit-learn fits them; they keep plain arrays, so that a winner can be saved."""

import warnings
from typing import Self

import numpy as np

from nearwise.arrays import class_means
from nearwise.coding.scoring import ScoringClassifier
from nearwise.data.labels import row_weights
from nearwise.data.training import TrainingData, training_data
from nearwise.estimator import Needs
from nearwise.limits import check_filled
from nearwise.pairwise.compiled import compiled
from nearwise.pairwise.kernels import spread
from nearwise.pairwise.space import Space
from nearwise.pairwise.tasks import openmp_threads, run, serial_blas, strips
from nearwise.pairwise.validation import check_rows
from nearwise.softmax import Softmax
from nearwise.types import Array, ClassWeight, Data, Matrix, is_sparse

_CS = (1.0, 10.0, 100.0, 1000.0)  # for rows whose variances add up to 1


class Baseline(ScoringClassifier):
    inverse_temperature_ = 1.0

    def __init__(self, class_weight: ClassWeight = None) -> None:
        self.class_weight = class_weight

    def fit(self, X: Data, y: Data) -> Self:
        self._reset()
        space = check_rows(X, estimator=self)
        data = training_data(space.X, y)
        weights = row_weights(None, self.class_weight, data.classes, data.codes) * data.copy_weights
        self._learn(space, data, weights / weights.mean())
        self.means_, self.classes_ = class_means(space.X, data.codes, len(data.classes)), data.classes
        return self

    def _learn(self, space: Space, data: TrainingData, weights: Array) -> None:
        raise NotImplementedError

    def _strips(self, count: int) -> list[slice]:
        return strips(count, len(self.classes_), 1024)

    def landmarks(self) -> Matrix:
        return self.means_


class LargestClass(Baseline):
    def _learn(self, space: Space, data: TrainingData, weights: Array) -> None:
        self.intercept_ = np.log(np.bincount(data.codes, weights)).round(9)

    def _scores(self, queries: Matrix) -> Array:
        return np.repeat(self.intercept_[:, None], queries.shape[0], axis=1)


class Logistic(Baseline):
    """C is chosen on inner folds."""

    def needs(self) -> Needs:
        return Needs(tunes=True)

    @serial_blas()
    def _learn(self, space: Space, data: TrainingData, weights: Array) -> None:
        from sklearn.linear_model import LogisticRegression

        scale = np.sqrt(spread(space))
        centre = np.zeros(space.shape[1]) if is_sparse(space.X) else space.X.mean(axis=0, dtype=np.float64)
        X = (space.X / scale if is_sparse(space.X) else (space.X - centre) / scale).astype(np.float32)

        def fitted(C: float, rows: Array | slice) -> LogisticRegression:
            return LogisticRegression(C=C, max_iter=200).fit(X[rows], data.codes[rows], weights[rows])

        def held_out(C: float) -> Array:
            scores = []
            for train, test in folds:
                learner = fitted(C, train)
                scores.append(np.full((len(test), len(data.classes)), -30.0))
                scores[-1][:, learner.classes_] = np.log(learner.predict_proba(X[test]) + 1e-13)
            return np.vstack([np.zeros((0, len(data.classes))), *scores])

        folds = data.fair_folds(3)[: 1 if len(data) > 3000 else 3]
        tested = np.concatenate([np.zeros(0, int), *(test for _, test in folds)])
        with warnings.catch_warnings(action="ignore"):  # stopping early only regularises it a little more
            scores = run(held_out, _CS)
            best = int(np.argmax([weights[tested] @ (each.argmax(axis=1) == data.codes[tested]) for each in scores]))
            self.C_, learner = _CS[best], fitted(_CS[best], slice(None))
        # Its scores grow with C, so without this no one calibration would suit the models of different folds.
        self.inverse_temperature_ = Softmax.fit(scores[best], data.codes[tested]).inverse_temperature
        self.coef_ = _for_each_class(learner.coef_ / scale)
        self.intercept_ = _for_each_class(learner.intercept_) - self.coef_ @ centre

    def _scores(self, queries: Matrix) -> Array:
        return np.asarray(queries @ self.coef_.T + self.intercept_).T


class Boosting(Baseline):
    """`HistGradientBoostingClassifier`. Early stopping would ignore groups; rare classes diverge without a penalty."""

    def _learn(self, space: Space, data: TrainingData, weights: Array) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        learner = HistGradientBoostingClassifier(l2_regularization=1.0, early_stopping=False, random_state=0)
        first = _dense(space.X[:1])
        with openmp_threads(len(data)):
            learner.fit(_dense(space.X), data.codes, weights if np.ptp(weights) else None)
            scores = np.ravel(learner.decision_function(first))
        trees = [tree.nodes for step in learner._predictors for tree in step]  # it has no public view of its trees
        nodes, sizes = np.concatenate(trees), [len(tree) for tree in trees]
        self.roots_ = (np.cumsum(sizes) - sizes).reshape(learner.n_iter_, -1)
        self.children_ = np.array([nodes["left"], nodes["right"]], np.int32) + np.int32(
            self.roots_.ravel().repeat(sizes)
        )
        self.features_ = np.where(nodes["is_leaf"], -1, nodes["feature_idx"]).astype(np.int32)
        self.values_ = np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"])
        self.intercept_ = scores - self._sums(first)[:, 0]

    def _sums(self, X: Array) -> Array:
        return _walk(np.ascontiguousarray(X, np.float64), self.roots_, self.children_, self.features_, self.values_)

    def _scores(self, queries: Matrix) -> Array:
        return _for_each_class(self._sums(_dense(queries)) + self.intercept_[:, None])


def _for_each_class(values: Array) -> Array:
    """Two classes have one function, which is positive for the second."""
    return np.concatenate([-values, values]) / 2 if len(values) == 1 else values


def _dense(X: Matrix) -> Array:
    check_filled(*X.shape)
    return X.toarray() if is_sparse(X) else X


@compiled(boundscheck=True)  # the trees may come from a damaged file
def _walk(X: Array, roots: Array, children: Array, features: Array, values: Array) -> Array:
    sums = np.zeros((roots.shape[1], len(X)))
    for step in roots:
        for function, root in enumerate(step):
            for i in range(len(X)):
                node, parent = root, -1
                while features[node] >= 0 and node > parent:
                    node, parent = children[int(X[i, features[node]] > values[node]), node], node
                sums[function, i] += values[node]
    return sums
