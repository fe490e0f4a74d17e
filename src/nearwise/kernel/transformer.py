"""The learned distance on its own, for any method that measures distances."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from nearwise.estimator import Estimator
from nearwise.kernel.classifier import candidates_for, final_maps, weighted_problem
from nearwise.kernel.maps import Map
from nearwise.kernel.race import Problem, race
from nearwise.pairwise.tasks import serial_blas
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.types import ClassWeight, Data, Matrix

_DECAYS = (0.5, 2)  # two Gaussian kernels judge the distances


class LearnedDistance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Map rows so that the Euclidean distance between them tells their classes apart.

    Each distance is judged by a kernel read-out on held-out rows of a sample, so the cost hardly grows with the rows.

    Parameters
    ----------
    distance : str or list of str, default="auto"
        The distances to choose among. "plain" leaves the rows as they are. "weighted" and "focused" scale each
        column by how much a fitted function changes along it, gently or strongly; sparse rows take only these.
        "whitened" evens out the spread within classes, and "spherical" also gives each row length 1. "projected"
        stretches the directions along which the function changes. For up to 100 columns, "ranked",
        "ranked-focused" and "ranked-projected" start from each column's ranks.
    class_weight : dict or "balanced", optional
        As in scikit-learn.

    Attributes
    ----------
    distance_ : str
        The choice.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = load_wine(return_X_y=True)
    >>> make_pipeline(LearnedDistance(), KNeighborsClassifier()).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(self, distance: str | Sequence[str] = "auto", *, class_weight: ClassWeight = None) -> None:
        self.distance = distance
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @serial_blas()
    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Choose a distance and learn it. Copies, and rows of one of `groups`, are held out together."""
        self._reset()
        X = check_rows(X, estimator=self).X
        self.distance_, self.map_ = best_distance(
            weighted_problem([X], y, sample_weight, groups, self.class_weight), self.distance
        )
        return self

    def transform(self, X: Data) -> Matrix:
        """The mapped rows. Sparse rows stay sparse."""
        rows = check_queries(X, self).X
        return self.map_(rows)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_in_ if self.map_.matrix is None else self.map_.matrix.shape[1]


def best_distance(problem: Problem, among: str | Sequence[str]) -> tuple[str, Map]:
    candidates = [
        each
        for each in candidates_for(problem, among, "rbf")
        if each.head.decay in _DECAYS and each.head.loss == "squared"
    ]
    rows = np.arange(len(problem.data))
    result = race(problem, rows, candidates, quick=True)
    (best,) = result.members
    return best.distance, final_maps(problem, rows, result)[best[:2]]
