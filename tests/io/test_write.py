import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from nearwise.data.schema import Column, Schema
from nearwise.errors import InputError
from nearwise.io.read import read_dataset
from nearwise.io.write import WRITERS, csv_text, write_dataset


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, lambda X: pd.DataFrame(X).add_prefix("f")])
def test_round_trip_with_one_row_for_each_class(tmp_path, suffix, form):
    X = np.random.default_rng(0).normal(size=(12, 3)) * [0, 1, 0]
    y = [f"c{i}" for i in range(12)]
    write_dataset(tmp_path / f"d{suffix}", form(X), y, Schema(3, label="kind"))
    data = read_dataset(tmp_path / f"d{suffix}")
    np.testing.assert_allclose(data.X.toarray() if sparse.issparse(data.X) else data.X, X)
    assert data.y.tolist() == y


def test_text_stays_text_in_a_spreadsheet_and_comes_back(tmp_path):
    words = ["=1+1", "@a", "-x", "+", "'=b", "a,b"]
    X = pd.DataFrame({"=c": pd.Categorical(words), "n": -1.5})
    assert csv_text(X).splitlines()[:3] == ["'=c,n", "'=1+1,-1.5", "'@a,-1.5"]
    write_dataset(
        tmp_path / "d.csv", X, words, Schema(2, (Column("=c", "category"), Column("n", "number")), True, label="kind")
    )
    data = read_dataset(tmp_path / "d.csv")
    pd.testing.assert_frame_equal(data.X, X)
    assert (data.y.tolist(), data.schema.label) == (words, "kind")


@pytest.mark.parametrize(("name", "message"), [("d.xlsx", ".csv, .tsv"), ("d.npz", "nominal"), ("d.svm", "'a b'")])
def test_refusals_leave_no_file(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_dataset(tmp_path / name, pd.DataFrame({"c": ["u"]}), ["a b"], Schema(1))
    assert not list(tmp_path.iterdir())
