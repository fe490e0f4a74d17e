import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

import nearwise as nw
from nearwise import InputError, Preprocessor

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(0.1, (100, 400))


@pytest.mark.parametrize(
    ("X", "scaling"),
    [
        (RNG.normal(size=(100, 64)), "none"),
        (RNG.integers(0, 256, (100, 400)) * (RNG.random((100, 400)) < 0.2), "none"),
        (RNG.normal(size=(100, 64)) * np.logspace(0, 3, 64), "standard"),
        (RNG.normal(size=(100, 64)) * np.r_[np.ones(63), 1e4], "standard"),
        (RNG.normal(size=(100, 5)), "standard"),
        (COUNTS, "tfidf"),
        (sparse.csr_array(COUNTS), "tfidf"),
        (sparse.csr_array(COUNTS / 7), "none"),
        (RNG.random((4, 20, 20)), "gradients"),
    ],
    ids=["embeddings", "pixels", "units", "one odd column", "few", "dense counts", "counts", "weights", "images"],
)
def test_the_scaling_suits_the_data(X, scaling):
    assert Preprocessor().fit(X).scaling_ == scaling


def test_scalings_are_scikit_learns():
    X = RNG.normal(size=(50, 4)) * [1, 0, 1e-8, 1e6] + [1e6, 3, 0, 0]
    assert_allclose(Preprocessor().fit(X[:40]).transform(X), StandardScaler().fit(X[:40]).transform(X), atol=1e-7)
    expected = TfidfTransformer(sublinear_tf=True).fit(COUNTS[:60]).transform(COUNTS)
    assert_allclose(Preprocessor().fit(COUNTS[:60]).transform(COUNTS).toarray(), expected.toarray())


def test_gaps_unseen_values_and_column_order(table):
    fitted = Preprocessor().fit(table[0])
    queries = pd.DataFrame({"extra": [1, 2], "colour": ["pink", None], "ratio": [None, np.nan], "salary": [np.nan] * 2})
    assert_allclose(fitted.transform(queries), [[0, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0]])
    with pytest.raises(InputError, match="needs: 'ratio'"):
        fitted.transform(queries.drop(columns="ratio"))
    with pytest.raises(InputError, match="'salary': 'lots' is not a finite number"):
        fitted.transform(queries.assign(salary="lots"))


def test_inverse_gives_the_rows_back(table):
    X = table[0].dropna().reset_index(drop=True)
    fitted = Preprocessor().fit(X)
    pd.testing.assert_frame_equal(fitted.inverse_transform(fitted.transform(X)), X, check_dtype=False)


def test_a_category_is_the_same_as_an_integer_or_a_float():
    fitted = Preprocessor().fit(pd.DataFrame({"code": pd.Categorical([1, 2, 3])}))
    assert fitted.transform(pd.DataFrame({"code": [2.0, np.nan]})).tolist() == [[0, 1, 0], [0, 0, 0]]


def test_dates_are_the_same_in_any_unit():
    dates = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-03", None])})
    fitted = Preprocessor().fit(dates.astype("datetime64[ns]"))
    assert_allclose(fitted.transform(dates.astype("datetime64[s]")), [[-1], [1], [0]])


@pytest.mark.parametrize("width", [4, 64])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("wild", [np.s_[0, 0], np.s_[0], np.s_[::8, 0]], ids=["a cell", "a row", "often"])
@pytest.mark.parametrize("value", [999999, -999])
def test_wild_values_wreck_nothing(width, form, wild, value):
    X = np.random.default_rng(0).normal(size=(400, width))
    X[wild] = value
    fitted = Preprocessor().fit(form(X))
    scaled = sparse.csr_array(fitted.transform(form(X))).toarray()
    assert np.abs(scaled).max() < 12
    assert scaled[1::8].std(axis=0).min() > 0.35
    assert_allclose(sparse.csr_array(fitted.inverse_transform(form(scaled))).toarray(), X, rtol=1e-6, atol=1e-9)
    assert "wild values" in fitted.summary
    assert Preprocessor("none").fit_transform(X) is X


@pytest.mark.parametrize("values", [[0.3, 0.1 + 0.2], [0.3, float(np.float32(0.3))], [0, 5.6e-17]])
def test_rounding_noise_is_not_magnified(values):
    assert abs(Preprocessor().fit(np.tile(values, 20)[:, None]).transform([[values[0] + 0.001]])) < 0.01


@pytest.mark.parametrize("count", [7, 18])
def test_percentages_do_not_dwarf_other_columns(count):
    assert (
        Preprocessor().fit(np.c_[RNG.uniform(0, 100, (99, count)), RNG.normal(size=(99, 20 - count))]).scaling_
        == "standard"
    )


def test_pandas_output(table):
    scaled = Preprocessor().set_output(transform="pandas").fit_transform(table[0][5:])
    assert list(scaled) == ["salary", "ratio", "colour_", "colour_blue", "colour_green", "colour_red"]
    assert scaled.index[0] == 5
    with sklearn.config_context(transform_output="pandas"):
        assert nw.Model("knn").fit(*table).score(*table) > 0.9
