"""What every estimator promises."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nearwise as nw

CLASSIFIERS = [
    nw.HubnessKNN(),
    nw.HubnessKNN("auto", vote="auto", reduction="nicdm"),
    nw.OutputCodeSVC(),
    nw.OutputCodeSVC(code="all_pairs", probability=True),
    nw.OutputCodeSVCCV(Cs=(1, 10), widths=(1,), cv=2),
    nw.OutputCodeClassifier(LogisticRegression()),
    nw.ShortlistSVC(),
    nw.NPBasirClassifier(),
    nw.NPBasirClassifier(mode="select"),
    nw.HubPrototypeClassifier(),
    nw.HubPrototypeClassifier(mode="select"),
    nw.InsightClassifier(),
    nw.CondensedClassifier(),
    nw.LearnedKernelClassifier(distance=["plain", "weighted"], kernel="rbf"),
    nw.Model("hiknn"),
]
# scikit-learn's own SVC fails these too; weights are tested against libsvm instead.
EXEMPT = {f"check_sample_weight_equivalence_on_{kind}_data": "as SVC" for kind in ("dense", "sparse")}
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)


def scores(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict_proba(X)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [*CLASSIFIERS, nw.HubnessGraph(), nw.Preprocessor(), nw.LearnedDistance(["ranked", "projected", "plain"])],
    ids=repr,
)
def test_scikit_learn_checks(model):
    check_estimator(model, expected_failed_checks=EXEMPT)


@each_classifier
def test_scores_do_not_depend_on_the_batch_or_the_threads(model, digits):
    X, y, queries, _ = digits
    with nw.config(threads=1):
        alone = clone(model).fit(X, y)
        singly = np.vstack([scores(alone, queries[i : i + 1]) for i in range(20)])
    with nw.config(threads=3):
        together = clone(model).fit(X, y)
        full = scores(together, queries)
    assert_allclose(full[:20], singly, atol=1e-5, rtol=0)
    assert_array_equal(together.predict(queries), together.classes_[full.argmax(axis=1)])


@each_classifier
def test_input_forms_agree(model, blobs):
    X, y, queries, _ = blobs
    X, queries = np.rint(X).astype(np.int8), np.rint(queries).astype(np.int8)
    model = clone(model).set_params(scaling="none") if isinstance(model, nw.Model) else clone(model)
    expected = model.fit(X.astype(float), y).predict(queries.astype(float))
    names = np.array(list("abcde"))
    for form in (np.asarray, np.float16, pd.DataFrame, sparse.csr_matrix):
        model.fit(form(X), names[y])
        for asked in (form, np.asarray, sparse.csr_array):
            assert np.mean(model.predict(asked(queries)) == names[expected]) > 0.96, (form, asked)


@each_classifier
def test_threads_may_share_a_model_that_has_never_predicted(model, blobs):
    X, y, queries, _ = blobs
    fitted = clone(model).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(pickle.loads(pickle.dumps(fitted)).predict, [queries] * 4))
    assert_array_equal(answers, [fitted.predict(queries)] * 4)


@each_classifier
def test_a_new_fit_forgets_the_old_one(model, blobs, digits):
    used = clone(model).fit(*digits[:2])
    used.predict(digits[2])
    X, y, queries, _ = blobs
    assert_allclose(scores(used.fit(X, y), queries), scores(clone(model).fit(X, y), queries))


def test_pipeline_and_grid_search(blobs):
    search = GridSearchCV(make_pipeline(StandardScaler(), nw.OutputCodeSVC()), {"outputcodesvc__gamma": [0.05, 50]})
    assert search.fit(*blobs[:2]).best_params_ == {"outputcodesvc__gamma": 0.05}


def test_every_public_name_exists_and_import_is_light():
    assert all(getattr(nw, name).__doc__ for name in dir(nw))
    code = (
        "import sys, nearwise; assert 'numpy' not in sys.modules; nearwise.OutputCodeSVC, nearwise.compare; "
        "assert not {'matplotlib', 'PIL', 'python_calamine', 'distributed', 'torch', 'faiss'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
