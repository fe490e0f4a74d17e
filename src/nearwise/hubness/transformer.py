"""A neighbour graph with less hubness, for any scikit-learn estimator that takes precomputed neighbours."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearwise.checks import check_choice, check_count
from nearwise.data.labels import encode_labels
from nearwise.errors import InputError
from nearwise.estimator import Estimator, derived
from nearwise.hubness.reductions import REDUCTIONS, Finder
from nearwise.pairwise.metrics import Metric
from nearwise.pairwise.space import Space
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.types import Data


class HubnessGraph(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A sparse neighbour graph with less hubness, for estimators that take `metric="precomputed"`.

    `transform` gives queries x training rows dissimilarities, laid out as by scikit-learn's `KNeighborsTransformer`.
    A query's surroundings come from the training rows alone, so its line does not depend on the other queries.
    The transformer keeps all training rows.

    Parameters
    ----------
    n_neighbors : int, default=5
        The count of neighbours that the next estimator needs. Each line holds one entry more, nearest first, because
        a training row finds itself.
    reduction : str or None, default="nicdm"
        A reduction of `HubnessKNN` other than "auto", or None for plain distances. "simhub" needs `y` in `fit`.
        scikit-learn refuses negative distances, so "csls" and "dissim_local" are shifted up by a constant.
    metric : {"euclidean", "cosine", "manhattan", "chebyshev", "minkowski", "precomputed"}, default="euclidean"
        The distance. With "precomputed", each row holds its distances to all the training rows.
    p : float, default=2.0
        The order of the "minkowski" metric.
    approximate : bool, default=False
        Whether to search only nearby cells, which is quicker on very many rows and aims to find 97.5% of the true
        neighbours. It needs the `approximate` extra, dense rows, and the Euclidean or cosine metric.

    Attributes
    ----------
    rows_ : ndarray or sparse matrix of shape (n_rows, n_features)
        The training rows. The graph has a column for each.
    surroundings_ : ndarray or None
        What the reduction knows of each training row, such as its mean distance to ten neighbours.
    n_features_in_ : int
        The count of features seen in `fit`.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(HubnessGraph(1), KNeighborsClassifier(1, metric="precomputed"))
    >>> model.fit([[0], [1], [8], [9]], list("aabb")).predict([[7]]).tolist()
    ['b']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        reduction: str | None = "nicdm",
        metric: str = "euclidean",
        p: float = 2.0,
        approximate: bool = False,
    ) -> None:
        self.n_neighbors, self.reduction = n_neighbors, reduction
        self.metric, self.p, self.approximate = metric, p, approximate

    def fit(self, X: Data, y: Data | None = None) -> Self:
        """Keep the rows, and describe their surroundings."""
        self._reset()
        check_count("n_neighbors", self.n_neighbors)
        check_choice("reduction", self.reduction, (None, *REDUCTIONS))
        space = check_rows(X, Metric.named(self.metric, self.p), self.approximate, self)
        if len(space) < 2:
            raise InputError("A neighbour graph needs more than one sample.")
        if self.reduction == "simhub" and y is None:
            raise InputError('reduction="simhub" needs labels.')
        self.labels_ = encode_labels(y, len(space))[1] if self.reduction == "simhub" else None
        self._finder = Finder(space, self.reduction, self.labels_)
        self.rows_, self.surroundings_ = space.X, self._finder.surroundings
        return self

    @derived
    def _finder(self) -> Finder:
        space = Space(self.rows_, Metric.named(self.metric, self.p), self.approximate)
        return Finder(space, self.reduction, self.labels_, self.surroundings_)

    @property
    def _n_features_out(self) -> int:
        return self.rows_.shape[0]

    def transform(self, X: Data) -> sparse.csr_matrix:
        """The graph from each row of `X` to its nearest training rows."""
        queries, finder = check_queries(X, self), self._finder
        values, rows = finder.lists(min(self.n_neighbors + 1, len(finder.space)), queries)
        if finder.reduction and finder.reduction.signed:
            values = values + 2 * self.surroundings_.max()  # type: ignore[union-attr]
            # A query far from all rows may still have negative values. Raising its whole line keeps their order.
            values -= np.minimum(values[:, :1], 0)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_matrix((values.ravel(), rows.ravel(), starts), (len(rows), len(finder.space)))
