import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearwise import HubnessGraph, HubnessKNN, InputError
from nearwise.hubness.reductions import REDUCTIONS, Finder
from nearwise.hubness.votes import VOTES
from nearwise.pairwise.validation import check_rows


def test_a_tied_vote_goes_to_the_nearer_neighbour():
    assert HubnessKNN(2, vote="majority").fit([[0], [10]], ["z", "a"]).predict([[0.1]]) == ["z"]
    model = HubnessKNN(2, vote="majority").fit([[0], [10], [99]], ["z", "a", "a"])
    assert model.predict([[0.1], [9]]).tolist() == ["z", "a"]
    assert_allclose(model.predict_proba([[0.1]]), 0.5, atol=1e-8)


def test_only_neighbours_at_distance_zero_vote():
    model = HubnessKNN(3).fit([[0], [1], [1.1], [1.2], [1.3]], list("abbbb"))
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]


def test_the_majority_is_scikit_learns(blobs):
    X, y, queries, _ = blobs
    assert_allclose(
        HubnessKNN(vote="majority").fit(X, y).predict_proba(queries),
        KNeighborsClassifier().fit(X, y).predict_proba(queries),
        atol=1e-8,
    )


def naive(reduction, X, queries):
    d, among = cdist(queries, X), cdist(X, X)
    near, others = np.sort(d)[:, :10], np.sort(among)[:, 1:]
    own, their = near.mean(axis=1, keepdims=True), others[:, :10].mean(axis=1)
    lists = np.argsort(d), np.argsort(among)[:, 1:]
    offsets = [
        ((rows - X[order[:, :10]].mean(axis=1)) ** 2).sum(axis=1)
        for rows, order in zip((queries, X), lists, strict=True)
    ]
    members = [np.argsort(np.argsort(each)) for each in (d, among + np.diag([np.inf] * len(X)))]
    return {
        "nicdm": lambda: d / np.sqrt(own * their),
        "csls": lambda: 2 * d - own - their,
        "local_scaling": lambda: 1 - np.exp(-(d**2) / (near[:, -1:] * others[:, 9])),
        "dissim_local": lambda: d**2 - offsets[0][:, None] - offsets[1],
        "mutual_proximity": lambda: (
            1
            - norm.sf(d, d.mean(1, keepdims=True), d.std(1, keepdims=True)) * norm.sf(d, others.mean(1), others.std(1))
        ),
        "mutual_proximity_empiric": lambda: 1 - ((d[:, None] > d[:, :, None]) & (among > d[:, :, None])).mean(axis=2),
        "shared_neighbors": lambda: 1 - (members[0] < 50).astype(float) @ (members[1] < 50).T / 50,
    }[reduction]()


@pytest.mark.parametrize("reduction", [name for name in REDUCTIONS if name != "simhub"])
def test_reduced_lists_are_the_best_of_all_rows(hubby, reduction):
    X, queries = hubby[0], hubby[2][:30]
    values, rows = Finder(check_rows(X), reduction, None).lists(5, check_rows(queries))
    full = naive(reduction, X, queries)
    assert_allclose(values, np.sort(full)[:, :5], atol=1e-7)
    assert_allclose(values, np.take_along_axis(full, rows, axis=1), atol=1e-7)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_reductions_help_and_ignore_the_batch(hubby, reduction):
    X, y, queries, truth = (part[:600] for part in hubby)
    model = HubnessKNN(vote="majority", reduction=reduction).fit(X, y)
    assert_allclose(model.predict_proba(queries[:7]), model.predict_proba(queries)[:7])
    assert model.score(queries, truth) > HubnessKNN(vote="majority").fit(X, y).score(queries, truth)
    piped = make_pipeline(HubnessGraph(reduction=reduction), KNeighborsClassifier(metric="precomputed")).fit(X, y)
    assert np.mean(piped.predict(queries) == model.predict(queries)) > (
        0.9 if "shared" in reduction or "empiric" in reduction else 0.999
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reduction", [None, *REDUCTIONS])
@pytest.mark.parametrize("distinct", [1, 3])
def test_copies_give_finite_probabilities(reduction, distinct):
    X, y = (np.arange(45) % distinct)[:, None] * np.ones(2), np.arange(45) % 3
    for vote in VOTES:
        shares = HubnessKNN(vote=vote, reduction=reduction).fit(X, y).predict_proba(np.vstack([X[:3], [[1e6, 0]]]))
        assert_allclose(shares.sum(axis=1), 1)
        assert (
            distinct == 1 or reduction not in (None, "nicdm", "csls") or shares[:3].argmax(axis=1).tolist() == [0, 1, 2]
        )


def test_limits_of_reductions():
    X, y = np.zeros((5001, 2)), np.arange(5001) % 2
    with pytest.raises(InputError, match="at most 5,000"):
        HubnessKNN(reduction="mutual_proximity_empiric").fit(X, y)
    with pytest.raises(InputError, match="Euclidean"):
        HubnessKNN(reduction="dissim_local", metric="cosine").fit(X[:9], y[:9])


def test_auto_takes_more_neighbours_for_noisy_labels(blobs):
    X, y, queries, _ = blobs
    model = HubnessKNN("auto", vote="majority").fit(X, np.where(np.arange(len(y)) % 3, y, y[::-1]))
    assert model.n_neighbors_ >= 7
    chosen = HubnessKNN("auto", vote="auto", reduction="auto").fit(X, y)
    fixed = HubnessKNN(chosen.n_neighbors_, vote=chosen.vote_, reduction=chosen.reduction_).fit(X, y)
    assert_allclose(chosen.predict_proba(queries), fixed.predict_proba(queries))


def test_explain_names_the_rows_that_decided():
    model = HubnessKNN(3, vote="majority").fit([[0], [1], [2], [9]], list("abba"))
    table = model.explain([[0.9]])
    assert table[["query", "prediction", "row", "label"]].to_numpy().tolist() == [
        [0, "b", 1, "b"],
        [0, "b", 0, "a"],
        [0, "b", 2, "b"],
    ]
    assert_allclose(table["distance"], [0.1, 0.9, 1.1])
    assert_array_equal(np.sign(table["contribution"]), [1, -1, 1])
