"""Each quicker way through a search or a prediction gives what the plain way gives."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearwise as nw
from nearwise.pairwise import neighbors, projection, search
from nearwise.pairwise.compiled import numpy_first
from nearwise.pairwise.repeats import distinct_rows
from nearwise.pairwise.space import Space

RNG = np.random.default_rng(0)
FLAT = RNG.normal(size=(2400, 8)) @ RNG.normal(size=(8, 120)) + 0.05 * RNG.normal(size=(2400, 120))
COPIES = {
    "measurements": RNG.normal(size=(60, 10))[RNG.integers(0, 60, 1200)],
    "a grid": RNG.integers(0, 2, (1500, 8)).astype(float),
    "one row": np.ones((600, 3)),
    "close rows": np.repeat([[1.0, 2], [3, 4], [1 + 1e-12, 2]], [400, 400, 20], axis=0),
    "sparse": sparse.random_array((50, 300), density=0.01, rng=0, format="csr")[RNG.integers(0, 50, 700)],
}


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "X",
    [FLAT, FLAT * 1e-7 + 3, np.rint(FLAT / 4), np.vstack([FLAT, 1e4 * FLAT[:2]])],
    ids=["flat", "far", "ties", "wild"],
)
def test_the_bound_from_principal_directions_changes_no_neighbour(monkeypatch, X, metric):
    expected = nw.kneighbors(X, 7, metric=metric)
    monkeypatch.setattr(search, "projection_for", lambda space, _: projection.Projection(space, _axes(space)))
    assert_array_equal(nw.kneighbors(X, 7, metric=metric), expected)


def _axes(space):
    return projection._principal_axes(space.block(slice(0, 500)).values, 15)


def test_the_bound_is_used_only_where_it_is_tight(monkeypatch):
    monkeypatch.setattr(projection, "_LEAST_ROWS", 2000)
    assert projection.projection_for(Space(FLAT), 10) is not None
    assert projection.projection_for(Space(RNG.normal(size=FLAT.shape)), 10) is None


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("X", COPIES.values(), ids=COPIES)
def test_searching_the_distinct_rows_changes_no_neighbour(monkeypatch, X, metric):
    def all_lists():
        return [nw.kneighbors(X, k, queries=asked, metric=metric) for k in (1, 30) for asked in (None, X[:40] * 1.5)]

    assert distinct_rows(Space(X)) is not None
    found = all_lists()
    monkeypatch.setattr(neighbors, "distinct_rows", lambda _: None)
    for lists, expected in zip(found, all_lists(), strict=True):
        assert_array_equal(lists, expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "exponential", "poly"])
def test_numpy_predicts_as_the_compiled_loops_do(digits, form, kernel):
    X, y, queries, _ = digits
    model = nw.OutputCodeSVC(code="all_pairs", kernel=kernel).fit(form(X[:300]), y[:300])
    with numpy_first():
        outputs = model.binary_outputs(form(queries))
    assert_allclose(outputs, model.binary_outputs(form(queries)), atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_duels_give_the_class_with_the_most_votes(digits, kernel):
    X, y, queries, _ = digits
    noise = RNG.uniform(0, 16, (1000, X.shape[1]))  # where no class may win all its duels
    queries = np.vstack([queries, noise])
    model = nw.OutputCodeSVC(code="all_pairs", kernel=kernel).fit(X, y)
    assert_array_equal(model.predict(queries), model.decision_function(queries).argmax(axis=1))
    assert np.mean(model._duels.winners(queries) >= 0) > 0.7 or kernel == "poly"


def test_a_small_prediction_loads_neither_numba_nor_matplotlib(tmp_path, table):
    nw.save(nw.fit_model(*table), tmp_path / "m.nw")
    table[0].to_csv(tmp_path / "new.csv", index=False)
    code = (
        "import sys; from nearwise.cli import main; assert main(['predict', 'm.nw', 'new.csv']) == 0; "
        "assert not {'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, capture_output=True)
