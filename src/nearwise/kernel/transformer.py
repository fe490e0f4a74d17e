"""The learned distance on its own, for any method that measures distances."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from nearwise.estimator import Estimator
from nearwise.kernel.candidates import candidates_for
from nearwise.kernel.search import search
from nearwise.pairwise.tasks import serial_blas
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.runtime.maps import Map
from nearwise.selection.problem import Problem
from nearwise.types import ClassWeight, Data, Matrix

_DECAYS = (0.5, 2)  # two Gaussian kernels judge the distances


class LearnedDistance(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Map rows so that the Euclidean distance between them tells their classes apart.

    This is the distance of `LearnedKernelClassifier`, as a transformer for any other method. The maps that follow a
    fitted function's gradients are after recursive feature machines (Radhakrishnan et al. 2024). Each distance is
    judged by kernel ridge regression on held-out rows of a sample, so the cost hardly grows with the rows.

    Parameters
    ----------
    distance : str or list of str, default="auto"
        The distances to choose among. "auto" tries all that suit the rows. Sparse rows take only the first three.

        - "plain" leaves the rows as they are.
        - "weighted" scales each column gently by how much a fitted function changes along it. It suits term counts.
        - "focused" does so strongly. It suits many columns of noise.
        - "whitened" evens out the spread within classes. It suits curves and spectra.
        - "spherical" also gives each row length 1. It suits embeddings with few examples.
        - "projected" stretches the directions along which the function changes.
        - "ranked", "ranked-focused" and "ranked-projected" start from each column's ranks. They suit skewed tables,
          and take up to 100 columns.
    class_weight : dict or "balanced", optional
        The weight of the rows of each class. "balanced" makes each class count the same.

    Attributes
    ----------
    distance_ : str
        The name of the chosen distance.
    map_ : Map
        The function that `transform` applies to the rows.
    n_features_in_ : int
        The count of features seen in `fit`.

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
        problem = Problem.of_matrix(X, y, groups).weighted(self.class_weight, sample_weight)
        self.distance_, self.map_ = best_distance(problem, self.distance)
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
    ((best, mapping),) = search(problem, np.arange(len(problem)), candidates, quick=True).items()
    return best.distance, mapping
