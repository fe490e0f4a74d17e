"""The default classifier."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from nearwise.estimator import Classifier
from nearwise.kernel.learner import KernelLearner
from nearwise.pairwise.validation import check_queries, check_rows
from nearwise.runtime.blend import Blend
from nearwise.runtime.inputs import Inputs
from nearwise.selection.problem import Problem
from nearwise.training.blending import BlendTrainer
from nearwise.training.trained import Request
from nearwise.types import Array, ClassWeight, Data


class LearnedKernelClassifier(Classifier):
    """Learn a distance from the labels, and classify by a kernel of it. Nothing needs tuning.

    Up to nine distances are tried with a dozen kernels and losses, on held-out rows of a sample. The best, or a blend
    of a few, is then fitted once on all rows: by kernel ridge regression up to 4,000 rows, and beyond that by an SVM,
    by a shortlist of classes, or with prototypes as centres. The weighted and projected distances are those of
    recursive feature machines (Radhakrishnan, Beaglehole, Pandit and Belkin 2024).

    Parameters
    ----------
    distance : str or list of str, default="auto"
        The distances to choose among; see `LearnedDistance`.
    kernel : str or list of str, default="auto"
        The kernels to choose among: "rbf", "exponential", "laplacian", and "linear" for a softmax loss.
    class_weight : dict or "balanced", optional
        As in scikit-learn. The choice and the estimate follow the weights too.

    Attributes
    ----------
    estimate_ : float or None
        The accuracy on rows that played no part in the fit or the choice. None if no row could be held out.
    choice_ : list of str
        Each member's distance and kernel, in words.
    classes_ : ndarray
        The sorted labels.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = LearnedKernelClassifier().fit(X[:600:2], y[:600:2])
    >>> model.estimate_ > 0.95, model.score(X[1:600:2], y[1:600:2]) > 0.95
    (True, True)
    """

    def __init__(
        self,
        *,
        distance: str | Sequence[str] = "auto",
        kernel: str | Sequence[str] = "auto",
        class_weight: ClassWeight = None,
    ) -> None:
        self.distance = distance
        self.kernel = kernel
        self.class_weight = class_weight

    def trainer(self, sample_weight: Data | None = None) -> BlendTrainer:
        """What a `Model` trains in place of this estimator, so that it can scale the rows of each fold apart."""
        return BlendTrainer([KernelLearner(self.distance, self.kernel)], self.class_weight, sample_weight)

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, groups: Data | None = None) -> Self:
        """Choose, and fit the choice on all rows. Copies, and rows of one of `groups`, are held out together."""
        self._reset()
        problem = Problem.of_matrix(check_rows(X, estimator=self).X, y, groups)
        (blend, problem), held_out, _ = self.trainer(sample_weight).fit_and_test(problem, Request())
        assert isinstance(blend, Blend)
        right = held_out.answers == held_out.truth
        weights = problem.weights[pd.Index(problem.data.numbers).get_indexer(held_out.numbers)]
        return self.adopt(blend, float(np.average(right, weights=weights)) if len(right) else None)

    def adopt(self, blend: Blend, estimate: float | None) -> Self:
        """Take a blend that is fitted already."""
        self.blend_, self.estimate_, self.classes_ = blend, estimate, blend.classes
        return self

    @property
    def choice_(self) -> list[str]:
        return list(dict.fromkeys(member.name for member in self.blend_.members))

    def _inputs(self, X: Data) -> Inputs:
        return Inputs.of_matrix(check_queries(X, self).X)

    def decision_function(self, X: Data) -> Array:
        """Rows x classes logits. With two classes, one score that is positive for `classes_[1]`."""
        inputs = self._inputs(X)
        logits = self.blend_.logits(inputs)
        return (logits[:, 1] - logits[:, 0]) / 2 if len(self.classes_) == 2 else logits

    def predict(self, X: Data) -> Array:
        """The class with the highest score. Equal scores go to the first class."""
        inputs = self._inputs(X)
        return self.blend_.winners(inputs)

    def predict_proba(self, X: Data) -> Array:
        """Class probabilities. Their arg-max is `predict`."""
        inputs = self._inputs(X)
        return self.blend_.probabilities(inputs)

    def familiarity(self, X: Data) -> Array:
        """How well each row fits its best class, in the mean over the members."""
        inputs = self._inputs(X)
        return self.blend_.assess(inputs)[1]
