import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nearwise as nw
from nearwise.data.schema import Column, Schema
from nearwise.errors import InputError
from nearwise.io import source
from nearwise.io.read import read_dataset, read_queries

P_AND_Q = Schema(2, (Column("p", "number"), Column("q", "number")), named=True)
TRAINING = "id,a,code,kind\nr1,0.5,01,1\nr2,1.5,u,NA\nr3,2.5,v,1\n"


@pytest.fixture
def ask(tmp_path):
    """Read queries with a schema, or with that of a training file."""

    def ask(schema, queries, suffix=".csv"):
        path = tmp_path / f"data{suffix}"
        if isinstance(schema, str):
            path.write_text(schema)
            schema = read_dataset(path).schema
        path.write_text(queries)
        (chunk,) = read_queries(path, schema)
        return chunk

    return ask


@pytest.mark.parametrize(
    "queries", ["KIND,code,extra,A,id\n1,01,z,7,007\n", "id,a,code,kind\n007,7,01,1\n", "007,7,01,1\n"]
)
def test_one_row_is_typed_as_in_training(ask, queries):
    chunk = ask(TRAINING, queries)
    assert list(chunk.X.to_dict("list").items()) == [("a", [7]), ("code", ["01"])]
    assert (chunk.y.tolist(), chunk.ids.tolist(), chunk.ids.name) == (["1"], ["007"], "id")


@pytest.mark.parametrize("queries", ["code,a\nnew,\n", "code,a,kind\nnew,,\n"])
def test_no_labels_a_gap_and_a_new_category(ask, queries):
    chunk = ask(TRAINING, queries)
    assert chunk.y is None
    assert np.isnan(chunk.X["a"][0])
    assert chunk.X["code"][0] == "new"


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ("a,kind\n1,x\n", "needs: 'code'"),
        ("a,code\nhigh,u\n", "line 2, column 'a'"),
        ("1,u,3\n", "no header"),
    ],
)
def test_refusals(ask, queries, message):
    with pytest.raises(InputError, match=message):
        ask(TRAINING, queries)


@pytest.mark.parametrize("schema", [Schema(2), P_AND_Q, "5,6,x\n7,8,y\n"])
@pytest.mark.parametrize("queries", ["3,4\n", "3,4,x\n", "p,q\n3,4\n", "id,p,class,q\nr,3,x,4\n"])
def test_matching_by_position(ask, schema, queries):
    chunk = ask(schema, queries)
    assert np.asarray(chunk.X).tolist() == [[3, 4]]
    assert (chunk.y is not None) == ("x" in queries)


def test_svmlight_keeps_the_width_and_base(ask):
    assert ask("1 0:1 3:1\n2 1:1\n", "2:5\n", ".svm").X.toarray().tolist() == [[0, 0, 5, 0]]
    assert ask("1 1:1\n2 2:1\n", "1 1:5 9:1\n", ".svm").X.toarray().tolist() == [[5, 0]]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy"])
def test_chunks(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(source, "CHUNK_CELLS", 8)
    frame = pd.DataFrame(np.arange(20).reshape(10, 2), columns=["p", "q"])
    frame.to_csv(tmp_path / "d.csv", index=False)
    frame.to_parquet(tmp_path / "d.parquet")
    np.save(tmp_path / "d.npy", frame)
    chunks = [chunk.X for chunk in read_queries(tmp_path / f"d{suffix}", P_AND_Q)]
    assert [len(chunk) for chunk in chunks] == [4, 4, 2]
    np.testing.assert_array_equal(np.vstack(chunks), frame)
    with pytest.raises(InputError, match="needs 5"):
        list(read_queries(tmp_path / f"d{suffix}", Schema(5)))


def test_images(tmp_path):
    for name in ("ann", "bob"):
        (tmp_path / name).mkdir()
        for k in range(2):
            Image.new("L", (4, 6), k).save(tmp_path / name / f"{k}.png")
    data = read_dataset(tmp_path)
    assert (data.X.shape, data.y.tolist()) == ((4, 6, 4), ["ann", "ann", "bob", "bob"])
    (chunk,) = read_queries(tmp_path / "ann" / "0.png", data.schema)
    assert (chunk.X.shape, len(chunk.ids)) == ((1, 6, 4), 1)


def test_each_row_gets_a_line_and_only_labelled_ones_are_counted(tmp_path):
    model = nw.fit_model(pd.DataFrame({"x": [0, 1, 8, 9], "site": list("nnss")}), list("aabb"), method="hiknn")
    (tmp_path / "new.csv").write_text("x,site,label\n0,north,a\n,,\n\n9,south,\n9,s,a\n,,\n")
    answers = nw.FilePrediction(model, tmp_path / "new.csv")
    assert len(next(iter(answers))) == 4
    assert (answers.right, answers.labelled) == (1, 2)
    assert "most values of 'site' were never seen" in answers.summary
