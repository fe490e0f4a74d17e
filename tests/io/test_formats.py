import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from nearwise import limits
from nearwise.errors import InputError
from nearwise.io.read import FORMATS, read_dataset

X = np.arange(12, dtype=np.int8).reshape(4, 3)
Y = ["a", "bb", "a", "bb"]


def test_excel(tmp_path):
    frame = pd.DataFrame({"id": [7, 8, 9], "a": [0.5, None, 2], "c": ["u", "v", "u"], "kind": [1, 2, 1]})
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    data = read_dataset(tmp_path / "book.xlsx")
    np.testing.assert_array_equal(data.X["a"], [0.5, np.nan, 2])
    assert (list(data.X), data.ids.tolist(), data.y.tolist()) == (["a", "c"], ["7", "8", "9"], [1, 2, 1])
    assert data.y.dtype.kind == "i"


def test_parquet_with_embeddings_and_a_saved_index(tmp_path):
    frame = pd.DataFrame({"e": list(X.astype(np.float32)), "code": ["01", "1", None, "1"], "kind": Y})
    frame.set_axis([5, 3, 9, 1]).to_parquet(tmp_path / "d.parquet")
    data = read_dataset(tmp_path / "d.parquet")
    embeddings = data.X[["e[0]", "e[1]", "e[2]"]].to_numpy()
    np.testing.assert_array_equal(embeddings, X.astype(np.float32), strict=True)
    assert data.X["code"].cat.categories.tolist() == ["01", "1"]
    assert (data.ids.tolist(), data.y.tolist()) == (["5", "3", "9", "1"], Y)

    pd.DataFrame({"e": [[1.0, 2.0], [3.0]], "class": Y[:2]}).to_parquet(tmp_path / "d.parquet")
    with pytest.raises(InputError, match="row 2, column 'e'"):
        read_dataset(tmp_path / "d.parquet")


def test_npz(tmp_path):
    np.savez(tmp_path / "d.npz", X=X, y=Y, site=[1, 1, 2, 2])
    data = read_dataset(tmp_path / "d.npz", groups="site")
    assert (data.X.dtype, data.y.tolist(), data.groups.tolist()) == (np.int8, Y, [1, 1, 2, 2])
    assert read_dataset(tmp_path / "d.npz", label="site").y.tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "y": np.array(Y, dtype=object)}, "pickled"),
        ({"X": X, "y": Y[:2]}, "4 rows"),
        ({"X": X, "y": [0.5, 1, 2, 3]}, "fractions"),
        ({"a": X, "b": X}, "Name that one X"),
        ({"format": "csr", "shape": (1, 2**40), "data": [1], "indices": [0], "indptr": [0, 1]}, "limit"),
        ({"format": "csr", "shape": (1, 2), "data": [1], "indices": [9], "indptr": [0, 1]}, "ind"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "d.npz")


def test_archive_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10)
    np.savez(tmp_path / "d.npz", X=X)
    with pytest.raises(InputError, match="unpack"):
        read_dataset(tmp_path / "d.npz")


def test_npy_is_mapped_and_finds_its_labels(tmp_path):
    np.save(tmp_path / "d.npy", X)
    assert read_dataset(tmp_path / "d.npy").y is None
    (tmp_path / "names.txt").write_text("\n".join(["label", *Y]))
    data = read_dataset(tmp_path / "d.npy", label="names.txt")
    assert isinstance(data.X, np.memmap)
    assert (data.X.dtype, data.y.tolist()) == (np.int8, Y)
    np.save(tmp_path / "d_labels.npy", [1.0, 2.0, 1.0, 2.0])
    assert read_dataset(tmp_path / "d.npy").y.tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize("features", [X, X.T, sparse.csc_matrix(X.astype(float))])
@pytest.mark.parametrize("labels", [Y, np.array(Y, dtype=object)])
def test_mat(tmp_path, features, labels):
    savemat(tmp_path / "d.mat", {"fea": features, "gnd": labels})
    data = read_dataset(tmp_path / "d.mat")
    np.testing.assert_array_equal(sparse.csr_matrix(data.X).toarray(), X)
    assert data.y.tolist() == Y


@pytest.mark.parametrize("name", ["d.svm.gz", "d.txt.gz"])
def test_svmlight(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"# note\n+1 qid:3 3:2 1:0.5\n-1 2:1 # note\n"))
    data = read_dataset(tmp_path / name)
    assert (data.X.toarray().tolist(), data.y.tolist()) == ([[0.5, 0, 2], [0, 1, 0]], [1, -1])


@pytest.mark.parametrize(("line", "message"), [("1 99999999999:1", "limit"), ("1 2:x", "line 1: '2:x'")])
def test_bad_svmlight(tmp_path, line, message):
    (tmp_path / "d.svm").write_text(line)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "d.svm")


@pytest.mark.parametrize("suffix", [*(suffixes[0] for suffixes in FORMATS), ".csv.gz", ".json"])
def test_foreign_bytes(tmp_path, suffix):
    if suffix == ".h5ad":
        pytest.importorskip("anndata")
    (tmp_path / f"d{suffix}").write_bytes(np.random.default_rng(0).bytes(300))
    with pytest.raises(InputError, match="Cannot read"):
        read_dataset(tmp_path / f"d{suffix}")


def test_built_in_names_yield_to_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_dataset("wine").X.shape == (178, 13)
    (tmp_path / "wine").write_text("a,class\n1,x\n2,y\n")
    assert read_dataset("wine").X.shape == (2, 1)
    with pytest.raises(InputError, match="no such file"):
        read_dataset("beer")
