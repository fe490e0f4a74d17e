import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from nearwise.training.baselines import Boosting, LargestClass, Logistic


@pytest.fixture(params=[2, 3], ids="{} classes".format)
def rows(request):
    X, y = make_classification(300, 8, n_informative=5, n_classes=request.param, shift=3.0, random_state=0)
    return X[:200], y[:200], X[200:]


def test_the_kept_trees_answer_as_scikit_learn_does(rows):
    X, y, queries = rows
    peer = HistGradientBoostingClassifier(l2_regularization=1.0, early_stopping=False).fit(X, y)
    assert Boosting().fit(X, y).predict_proba(queries) == pytest.approx(peer.predict_proba(queries))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_logistic_regression_is_scikit_learns(rows, form):
    X, y, queries = rows
    ours = Logistic().fit(form(X), y)
    peer = LogisticRegression(C=ours.C_ / X.var(axis=0).sum(), tol=1e-8, max_iter=1000).fit(X, y)
    raw = softmax(ours.class_scores(form(queries)), axis=1)  # before its temperature
    assert raw == pytest.approx(peer.predict_proba(queries), abs=0.02)


def test_the_largest_class_is_always_the_answer():
    assert LargestClass().fit([[0], [1], [2]], list("abb")).predict([[0], [9]]).tolist() == ["b", "b"]
