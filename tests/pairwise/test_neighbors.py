import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from nearwise import InputError, config, kneighbors

METRICS = [("euclidean", 2), ("cosine", 2), ("cityblock", 1), ("minkowski", 0.5), ("minkowski", 3), ("chebyshev", 2)]
SHAPES = {
    "gaussian": lambda rng, X: X,
    "offset": lambda rng, X: X + 1e8,
    "scales": lambda rng, X: X * 10.0 ** rng.uniform(-6, 6, X.shape[1]),
    "far clusters": lambda rng, X: X * 1e-3 + 1e6 * rng.integers(0, 2, (len(X), 1)),
    "huge": lambda rng, X: X * 1e60,
    "minute": lambda rng, X: X * 1e-60,
    "outlier": lambda rng, X: X * np.where(np.arange(len(X)) == 1, 1e25, 1)[:, None],
    "ties": lambda rng, X: np.rint(X),
    "copies": lambda rng, X: X[rng.integers(0, 3, len(X))],
    "mostly zero": lambda rng, X: X * (rng.random(X.shape) < 0.15),
}


def brute_force(queries, X, metric, p):
    return np.nan_to_num(cdist(queries, X, metric, **({"p": p} if metric == "minkowski" else {})), nan=1.0)


def assert_exact(found, full, metric="euclidean"):
    distances, rows = found
    tolerance = {"rtol": 1e-9, "atol": 1e-14 if metric == "cosine" else 0}
    assert_allclose(distances, np.sort(full)[:, : rows.shape[1]], **tolerance)
    assert_allclose(np.take_along_axis(full, rows, axis=1), distances, **tolerance)
    assert (np.diff(np.sort(rows)) > 0).all()


@settings(max_examples=250)
@given(
    st.integers(0, 2**16), st.sampled_from([3, 9, 40, 130, 600]), st.integers(1, 40), st.integers(1, 12),
    st.sampled_from(METRICS), st.sampled_from(list(SHAPES)), st.booleans(), st.booleans(),
)  # fmt: skip
def test_equal_to_a_float64_brute_force(seed, rows, features, k, measure, shape, own, as_sparse):
    rng, (metric, p), k = np.random.default_rng(seed), measure, min(k, rows - 1)
    X, queries = np.split(SHAPES[shape](rng, rng.normal(size=(rows + 7, features))), [rows])
    full = brute_force(X if own else queries, X, metric, p)
    if own:
        np.fill_diagonal(full, np.inf)
    form = sparse.csr_array if as_sparse else np.asarray
    assert_exact(kneighbors(form(X), k, queries=None if own else form(queries), metric=metric, p=p), full, metric)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_tall_rows_with_few_features(metric):
    X = np.random.default_rng(0).normal(size=(4200, 3)).round(1)
    full = cdist(X, X, metric)
    assert_exact(kneighbors(X, 4, queries=X[:600], metric=metric), full[:600])
    np.fill_diagonal(full, np.inf)
    assert_exact(kneighbors(X, 4, metric=metric), full)


def test_precomputed_need_not_be_symmetric():
    full = np.random.default_rng(0).random((60, 60))
    assert_exact(kneighbors(full, 3, queries=full[:9], metric="precomputed"), full[:9])
    assert_exact(kneighbors(full, 3, metric="precomputed"), full + np.diag(np.full(60, np.inf)))


def test_dense_and_sparse_agree_in_all_four_pairs_ties_included():
    X, queries = np.split(np.random.default_rng(0).integers(0, 2, (260, 10)), [200])
    forms = np.asarray, sparse.csr_matrix
    first, *others = (kneighbors(a(X), 5, queries=b(queries)) for a in forms for b in forms)
    assert_array_equal(others, [first] * 3)


def test_hashed_features_cost_only_the_columns_in_use():
    X = sparse.random_array((80, 30), density=0.3, random_state=np.random.default_rng(0), format="csr")
    wide = sparse.csr_array((X.data, X.indices * 500_000, X.indptr), (80, 2**24))
    assert_allclose(kneighbors(wide[:40], 3, queries=wide[40:])[0], kneighbors(X[:40], 3, queries=X[40:])[0])


def test_ties_favour_no_row_and_ignore_the_batch():
    X = np.eye(400)
    for rows in (kneighbors(X[:200], 5)[1], kneighbors(X[:200], 5, queries=X[200:])[1]):
        assert np.bincount(rows.ravel()).max() < 16
    assert_array_equal(kneighbors(X[:200], 5, queries=X[300:310])[1], rows[100:110])


def test_memory_stays_within_the_budget():
    X, queries = np.split(np.random.default_rng(0).standard_normal((36_000, 20), np.float32), [12_000])
    kneighbors(X[:600], 5, queries=queries[:600])
    tracemalloc.start()
    with config(memory="16MB", threads=2):
        kneighbors(X, 5, queries=queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_a_memory_map_is_never_copied_whole(tmp_path, dtype):
    X = (20 * np.random.default_rng(0).standard_normal((40_000, 256), np.float32)).astype(dtype)
    np.save(tmp_path / "rows.npy", X)
    mapped, expected = np.load(tmp_path / "rows.npy", mmap_mode="r"), kneighbors(X, 3, queries=X[:50])
    tracemalloc.start()
    found = kneighbors(mapped, 3, queries=X[:50])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found, expected)
    assert peak < X.nbytes / 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "from 1 to 2"),
        ({"k": 1, "metric": "taxi"}, "Unknown metric"),
        ({"k": 1, "metric": "minkowski", "p": 0}, "above 0"),
        ({"k": 1, "metric": "precomputed"}, "square"),
        ({"k": 1, "queries": np.ones((1, 3))}, "3 features"),
        ({"k": 1, "queries": np.array([[np.nan, 0]])}, "NaN"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        kneighbors(np.ones((3, 2)), **options)
