import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from nearwise import (
    InputError,
    OutputCodeClassifier,
    OutputCodeSVC,
    OutputCodeSVCCV,
    ShortlistSVC,
    config,
    decode,
    describe_code,
)
from nearwise.coding.decoders import DECODERS
from nearwise.coding.designs import DESIGNS


@pytest.mark.parametrize("code", DESIGNS)
def test_every_design_gives_the_machines_of_libsvm(blobs, code):
    X, y, queries, _ = blobs
    ours = OutputCodeSVC(code=code, gamma=0.002).fit(X, y)
    wrapped = OutputCodeClassifier(SVC(gamma=0.002, tol=1e-6), code=code).fit(X, y)
    assert_allclose(ours.binary_outputs(queries), wrapped.binary_outputs(queries), atol=0.01)
    assert describe_code(ours).margins.shape == (ours.code_.shape[1],)


@pytest.mark.parametrize("decoding", DECODERS)
def test_every_decoder_reads_the_binary_outputs(blobs, decoding):
    X, y, queries, truth = blobs
    model = OutputCodeSVC(code="class_tree" if decoding == "path" else "cc", decoding=decoding).fit(X, y)
    templates = [model.binary_outputs(X[y == k]).mean(axis=0) for k in range(5)]
    assert_allclose(
        model.decision_function(queries),
        decode(model.code_, model.binary_outputs(queries), decoding, templates),
        atol=1e-4,
    )
    assert model.score(queries, truth) > 0.85


def test_one_per_class_is_one_against_the_rest(blobs):
    X, y, queries, _ = blobs
    assert_allclose(
        OutputCodeSVC().fit(X, y).binary_outputs(queries),
        OneVsRestClassifier(SVC()).fit(X, y).decision_function(queries),
        atol=0.01,
    )


@pytest.mark.parametrize(
    "model", [OutputCodeSVC(C=100), OutputCodeSVC(code="all_pairs", C=100), ShortlistSVC(shortlist=2)], ids=repr
)
def test_predict_is_the_arg_max_even_on_the_boundaries(model):
    X, y = make_blobs(150, centers=3, cluster_std=2.0, random_state=0)
    model.fit(X, y)
    grid = np.stack(np.meshgrid(*[np.linspace(-8, 10, 120)] * 2), axis=-1).reshape(-1, 2)
    a, b = X[y == 0][:50].copy(), X[y == 1][:50].copy()
    for _ in range(28):  # bisect until float32 could not tell the two sides apart
        left = model.decision_function(middle := (a + b) / 2).argmax(axis=1) == 0
        a[left], b[~left] = middle[left], middle[~left]
    queries = np.vstack([grid, a, b])
    assert_array_equal(model.predict(queries), model.decision_function(queries).argmax(axis=1))


def test_columns_follow_sorted_classes(blobs):
    X, y, queries, _ = blobs
    text = OutputCodeSVC().fit(X, np.array(list("edcba"))[y])
    assert text.classes_.tolist() == list("abcde")
    assert_allclose(
        text.decision_function(queries)[:, ::-1], OutputCodeSVC().fit(X, y).decision_function(queries), atol=0.02
    )


@pytest.mark.parametrize("labels", ["aabb", "bbaa"])
@pytest.mark.parametrize("code", ["opc", "all_pairs"])
def test_a_positive_score_means_the_second_class(labels, code):
    X = [[0], [1], [5], [6]]
    assert_allclose(
        OutputCodeSVC(code=code).fit(X, list(labels)).decision_function(X),
        SVC().fit(X, list(labels)).decision_function(X),
        atol=0.01,
    )


def test_balanced_class_weights(blobs):
    X, y = blobs[0][:100], np.arange(100) < 5
    explicit = OutputCodeSVC(class_weight={False: 100 / 190, True: 10}).fit(X, y)
    assert_allclose(
        OutputCodeSVC(class_weight="balanced").fit(X, y).decision_function(X), explicit.decision_function(X)
    )


def test_a_precomputed_kernel_under_cross_validation(blobs):
    X, y = blobs[:2]
    precomputed = cross_val_score(OutputCodeSVC(kernel="precomputed"), rbf_kernel(X, gamma=0.002), y)
    assert_allclose(precomputed, cross_val_score(OutputCodeSVC(gamma=0.002), X, y))


@pytest.mark.parametrize("way", [True, "coupling"])
@pytest.mark.parametrize("code", ["opc", "all_pairs", "sparse_random", "class_tree"])
def test_probabilities_are_calibrated(blobs, code, way):
    X, y, queries, truth = blobs
    model = OutputCodeSVC(code=code, probability=way).fit(X, y)
    shares = model.predict_proba(queries)
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1), model.predict(queries))
    assert shares.max(axis=1).mean() == pytest.approx(model.score(queries, truth), abs=0.07)
    assert log_loss(truth, shares) < 0.6


@pytest.mark.parametrize("way", [True, "coupling"])
@pytest.mark.parametrize("sizes", [(2, 3, 20), (1, 1, 1), (1, 9)])
def test_tiny_classes_with_probabilities(way, sizes):
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 3 * y[:, None]
    for model in (OutputCodeSVC(), OutputCodeSVCCV(), OutputCodeClassifier(SVC())):
        assert_allclose(model.set_params(probability=way).fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_a_memorised_training_set_gives_no_confidence(blobs):
    y = np.random.default_rng(0).permutation(blobs[1])
    model = OutputCodeSVC(C=1000, gamma=0.01, probability=True).fit(blobs[0], y)
    assert model.score(blobs[0], y) == 1
    assert model.predict_proba(blobs[2]).max(axis=1).mean() < 0.3


class OnlyPredicts(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = SVC().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


class NeverSure(OnlyPredicts):
    def predict_proba(self, X):
        return np.tile([1.0, 0.0], (len(X), 1))


def test_a_learner_with_only_predict(blobs):
    assert OutputCodeClassifier(OnlyPredicts(), code="all_pairs").fit(*blobs[:2]).score(*blobs[2:]) > 0.85


@pytest.mark.parametrize("way", [False, True, "coupling"])
def test_every_machine_says_no(blobs, way):
    assert_allclose(
        OutputCodeClassifier(NeverSure(), probability=way).fit(*blobs[:2]).predict_proba(blobs[2]), 0.2, atol=0.03
    )


def test_mirrored_columns_are_fitted_once(blobs):
    assert len(OutputCodeClassifier(SVC(), code="tree").fit(*blobs[:2]).estimators_) == 7


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_tuning_scores_are_grid_searchs(blobs, cv):
    (X, y), grid = blobs[:2], {"C": [0.1, 1, 10], "gamma": [0.0005, 0.005]}
    groups = None if cv == 3 else np.arange(len(y)) % 7
    ours = OutputCodeSVCCV(Cs=grid["C"], gammas=grid["gamma"], cv=cv, code="all_pairs").fit(X, y, groups=groups)
    theirs = GridSearchCV(SVC(), grid, cv=cv).fit(X, y, groups=groups).cv_results_["mean_test_score"]
    assert_allclose(np.reshape(ours.cv_results_["mean_test_score"], (2, 3)).T.ravel(), theirs, atol=0.003)
    refit = OutputCodeSVC(code="all_pairs", C=ours.C_, gamma=ours.gamma_).fit(X, y)
    assert_allclose(ours.binary_outputs(X), refit.binary_outputs(X), atol=0.01)


def test_the_default_grid_follows_scale_and_offset(blobs):
    X, y = blobs[:2]
    plain, moved = OutputCodeSVCCV().fit(X, y), OutputCodeSVCCV().fit(1000 * X + 1e6 * np.arange(12), y)
    assert (moved.C_, moved.gamma_ * 1e6) == pytest.approx((plain.C_, plain.gamma_))


def test_tuning_designs_decoders_and_kernels_with_little_memory(digits):
    options = {
        "code": ["opc", "all_pairs"],
        "decoding": ["hamming", "relative_distance"],
        "kernel": ["rbf", "laplacian"],
    }
    model = OutputCodeSVCCV(Cs=[10], widths=[1], cv=2, **options)
    roomy = model.fit(*digits[:2]).cv_results_["mean_test_score"]
    with config(memory="1MB"):
        assert_allclose(model.fit(*digits[:2]).cv_results_["mean_test_score"], roomy, atol=0.005)
    assert len(roomy) == 8
    assert (model.best_params_["code"], model.decoding_) != ("opc", "hamming")


@pytest.fixture(scope="module")
def many():
    X, y = make_blobs(3000, 32, centers=150, cluster_std=7.0, random_state=0)
    return X[:2250], y[:2250], X[2250:], y[2250:]


def test_shortlist_keeps_up_with_one_per_class(many):
    model = ShortlistSVC(C=10).fit(*many[:2])
    assert model.score(*many[2:]) > OutputCodeSVC(C=10).fit(*many[:2]).score(*many[2:]) - 0.005
    assert model.predict_proba(many[2]).max(axis=1).mean() == pytest.approx(model.score(*many[2:]), abs=0.06)


def test_the_path_asks_few_machines_and_a_beam_helps(many, monkeypatch):
    model, asked = OutputCodeSVC(code="class_tree", C=10).fit(*many[:2]), []
    chosen = model._expansion.chosen
    monkeypatch.setattr(model._expansion, "chosen", lambda *pairs: asked.append(len(pairs[1])) or chosen(*pairs))
    greedy = model.score(*many[2:])
    assert sum(asked) <= 8 * len(many[3])
    assert model.set_params(beam=4).score(*many[2:]) > greedy


@pytest.mark.parametrize(
    "options",
    [
        {"C": 0},
        {"gamma": -1},
        {"kernel": "sigmoid"},
        {"decoding": "path"},
        {"decoding": "best"},
        {"probability": "yes"},
        {"tol": 0},
    ],
    ids=str,
)
def test_bad_parameters_are_named(blobs, options):
    with pytest.raises(InputError, match=next(iter(options))):
        OutputCodeSVC(**options).fit(*blobs[:2])
