from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import sparse

import nearwise as nw
from nearwise.cli import main
from nearwise.features.encoders import store, table


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEARWISE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def toy_encoder(monkeypatch):
    """A folder whose "network" counts letters. Returns the texts that it is asked for."""
    asked = []

    def encode(texts):
        asked.extend(texts)
        return np.array(
            [np.bincount([ord(letter) % 32 for letter in text], minlength=32) for text in texts], np.float32
        )

    Path("toy").mkdir()
    Path("toy/weights").write_text("1")
    monkeypatch.setitem(table.PRETRAINED, "onnx", table.Pretrained("texts", lambda _: encode, "text", (), "weights"))
    table._network.cache_clear()
    return asked


def test_texts_go_straight_in(tickets, capsys):
    X, y, queries, truth = tickets
    pd.DataFrame({"text": X, "label": y}).to_csv("tickets.csv", index=False)
    Path("new.txt").write_text(
        "\n".join(f"{text}, {text}" if i % 3 == 0 else text for i, text in enumerate(queries)), "utf-8"
    )
    assert main(["fit", "tickets.csv", "-o", "m.nw"]) == 0
    assert 'pip install ".[text]"' in capsys.readouterr().err
    model = nw.load("m.nw")
    assert model.score(queries, truth) > 0.97
    assert_array_equal(
        next(iter(nw.FilePrediction(model, "new.txt")))["prediction"][1::3], model.predict(queries)[1::3]
    )
    for command in (
        "diagnose tickets.csv",
        "reduce tickets.csv -o few.csv",
        "compare tickets.csv --methods knn,npbasir,svm --folds 2",
    ):
        assert main(command.split()) == 0
    assert set(pd.read_csv("few.csv")["text"]) < set(X)


def test_held_out_rows_weigh_text_against_the_other_columns(tickets):
    rng = np.random.default_rng(0)
    X, y = (
        pd.DataFrame({"text": tickets[0] + tickets[2], "amount": rng.normal(size=240)}),
        np.r_[tickets[1], tickets[3]],
    )
    for labels in (y, X["amount"] > 0):
        assert nw.fit_model(X[:160], labels[:160]).score(X[160:], labels[160:]) > 0.93


def test_a_classs_name_is_an_example():
    texts = [
        "it was never delivered to me",
        "where on earth is it now",
        "give it back to me now",
        "I was charged for it twice",
    ]
    model = nw.fit_model(texts, ["late_parcel", "late_parcel", "refund", "refund"])
    assert model.predict(["parcel", "a refund"]).tolist() == ["late_parcel", "refund"]


def test_unlabelled_rows_help():
    from sklearn.datasets import make_moons

    X, y = make_moons(600, noise=0.06, random_state=1)
    few = np.r_[np.flatnonzero(y == 0)[:6], np.flatnonzero(y == 1)[:6]]
    alone, helped = (nw.fit_model(X[few], y[few], unlabelled=others).score(X, y) for others in (None, X))
    assert helped > alone
    with pytest.raises(nw.InputError, match="Only the default method"):
        nw.fit_model(X[few], y[few], unlabelled=X, method="knn")


def test_each_row_is_encoded_once_and_the_file_names_the_weights(tickets, toy_encoder):
    X, y, queries, _ = tickets
    study = nw.compare({"t": (X, y)}, methods=["knn", "hiknn"], encoder="toy", folds=2, repeats=1)
    assert len(toy_encoder) == len(set(X)) + 1  # one more finds the width
    nw.save(nw.fit_model(X, y, encoder="toy", method="hiknn"), "m.nw")
    assert len(toy_encoder) == len(set(X)) + 2
    assert str(Path("toy").resolve()) in study.best_model.summary
    table._network.cache_clear()
    Path("toy/weights").write_text("22")
    with pytest.raises(nw.InputError, match="not those that the model was fitted with"):
        nw.load("m.nw").predict(queries[:2])
    Path("toy").rename("gone")
    with pytest.raises(nw.InputError, match="does not exist"):
        nw.load("m.nw").predict(queries[:2])


def test_a_missing_extra_is_named(tickets):
    with pytest.raises(nw.InputError, match=r"pip install"):
        nw.fit_model(*tickets[:2], encoder="some/model")
    with pytest.raises(nw.InputError, match="nothing to read"):
        nw.fit_model([[0], [1]], [0, 1], encoder="some/model")


def test_the_cache_keeps_its_size_and_may_be_unusable(monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 100_000)
    items = np.array([str(i) for i in range(2000)], object)

    def encoded():
        return store.stored("test", items, lambda some: np.outer(some.astype(float), np.ones(100)), "", 40)[:, 0]

    assert_array_equal(encoded(), np.arange(2000))
    assert Path("cache/encoded.sqlite").stat().st_size < 200_000
    Path("cache/encoded.sqlite").write_text("damaged")
    assert_array_equal(encoded(), np.arange(2000))


def test_photos_keep_their_colour():
    rng = np.random.default_rng(0)
    for name, colour in {
        "red": (200, 80, 80),
        "green": (40, 160, 80),
        "blue": (80, 110, 250),
    }.items():  # equally bright
        Path("photos", name).mkdir(parents=True)
        for i in range(8):
            pixels = np.clip(colour + rng.normal(0, 30, (20 + i, 24, 1)), 0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(f"photos/{name}/{i}.png")
    data = nw.read_dataset("photos")
    nw.save(nw.fit_model(data.X[::2], data.y[::2]), "m.nw")
    assert nw.load("m.nw").score(data.X[1::2] / 255, data.y[1::2]) == 1
    assert next(iter(nw.FilePrediction(nw.load("m.nw"), "photos/blue/1.png")))["prediction"][0] == "blue"


def test_cells_with_other_gene_lists():
    anndata = pytest.importorskip("anndata")
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    counts = rng.poisson(rng.gamma(0.5, 2, (3, 300))[y] * rng.uniform(0.3, 3, (120, 1))).astype(np.float32)
    facts = pd.DataFrame({"cell_type": np.array(["T", "B", "NK"])[y], "batch": y % 2}, [f"c{i}" for i in range(120)])
    cells = anndata.AnnData(sparse.csr_matrix(counts), facts, pd.DataFrame(index=[f"g{j}" for j in range(300)]))
    cells[:60].write_h5ad("train.h5ad")
    later = cells[60:, rng.permutation(300)[:270]].copy()
    later.X = later.X.log1p()
    later.write_h5ad("new.h5ad")
    nw.save(nw.fit_model(nw.read_dataset("train.h5ad")), "m.nw")
    answers = nw.FilePrediction(nw.load("m.nw"), "new.h5ad")
    assert (next(iter(answers))["cell"][0], answers.accuracy) == ("c60", 1)
    assert "30 of the model's are missing" in answers.summary
    assert nw.load("m.nw").score(nw.read_dataset("new.h5ad"), facts["cell_type"][60:]) == 1
