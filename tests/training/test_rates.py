"""Every stated number holds over many splits, and a stranger gets no confident answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

import nearwise as nw
from nearwise.cli import main
from nearwise.data.encoder import Encoder
from nearwise.features.encoders import table

QUICK = nw.LearnedKernelClassifier(distance="plain", kernel="exponential")
SIZES = {"3": [3] * 8, "10": [10] * 8, "40": [40] * 8, "long tail": [40, 20, 10, 5, 2, 1, 1, 1]}
pytestmark = pytest.mark.filterwarnings("ignore:A precision")


def around(centres, y, rng):
    return centres[y] + rng.normal(size=(len(y), centres.shape[1]))


def one_split(sizes, path, seed):
    rng = np.random.default_rng(seed)
    centres, y = 0.9 * rng.normal(size=(8, 12)), rng.permutation(np.repeat(range(8), sizes))
    X, truth = around(centres, y, rng), np.resize(y, 1500)
    if path == "update":
        model = nw.fit_model(X[y != 3], y[y != 3], method=QUICK).update(X[y == 3], y[y == 3])
    else:
        unlabelled = around(centres, truth[:100], rng) if path == "unlabelled" else None
        model = nw.fit_model(X, y, method=QUICK, unlabelled=unlabelled)
    queries = around(centres, truth, rng)
    answers = model.answer(queries, precision=0.9)
    right, given = answers["best_guess"] == truth, answers["prediction"] != "unknown"
    return {
        "misses": given.any() and right[given].mean() < 0.9,
        "answered": given.mean(),
        "coverage": model.predict_set(queries, 0.9)[np.arange(1500), truth].mean(),
        "flatters": model.predictor_.decision.estimate.interval[0] > right.mean(),
        "turned away": np.mean(model.answer(queries, reject=0.05)["prediction"] == "unknown"),
    }


@pytest.mark.parametrize("size", SIZES)
def test_the_rates_hold_over_many_splits(size):
    paths = ["plain", "unlabelled", "update"] * 10
    found = pd.DataFrame([one_split(SIZES[size], path, seed) for seed, path in enumerate(paths)]).astype(float).mean()
    assert found["misses"] <= 0.1
    assert found["coverage"] >= 0.89
    assert found["flatters"] <= 0.07
    if size != "3":
        assert 0.02 <= found["turned away"] <= 0.08
        assert found["answered"] > 0.3


def test_a_hundred_digits_are_enough_to_answer_many():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    answers = nw.fit_model(X[order[:100]], y[order[:100]]).answer(X[order[100:]], precision=0.9)["prediction"]
    given = answers != "unknown"
    assert given.mean() >= 0.4
    assert np.mean(answers[given] == y[order[100:]][given]) >= 0.9


def test_python_says_how_many_more_rows_a_precision_takes():
    y = np.arange(50) % 2
    X = around(8 * np.eye(2), y, np.random.default_rng(0))
    with pytest.warns(UserWarning, match=r"99% is out of reach.* about 1[89]0 more rows"):
        assert (nw.fit_model(X, y, method=QUICK).answer(X, precision=0.99)["prediction"] == "unknown").all()


def test_classes_of_one_row_count_as_wrong():
    y = np.r_[np.arange(80) % 4, 4:24]
    X = around(9 * np.eye(24), y, np.random.default_rng(0))
    model = nw.fit_model(X, y, method=QUICK)
    assert model.estimate_ == pytest.approx(0.8)
    assert "counts as wrong the 20%" in model.verdict
    assert model.predict_set(X, 0.9).all()
    assert nw.compare({"tail": (X, y)}, methods="hiknn").best_model.estimate_ == pytest.approx(0.8, abs=0.01)
    assert nw.fit_model(X[72:], y[72:], method=QUICK).estimate_ is None


def test_a_classs_own_name_is_no_test_row():
    names = [f"{thing} was {state} today" for state in ("lost", "late") for thing in ("card", "parcel", "invoice")]
    model = nw.fit_model(names, [name.replace(" ", "_") for name in names])
    assert model.estimate_ is None
    assert model.predict(["my parcel is lost"]) == "parcel_was_lost_today"


def test_the_balanced_goal_covers_each_class():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [2000, 1200, 800])
    centres, truth = np.array([[0, 0], [6, 0], [7, 0]]), np.arange(6000) % 3
    method = nw.LearnedKernelClassifier(distance="plain", kernel="linear")
    model = nw.fit_model(around(centres, y, rng), y, goal="balanced", method=method).rename({0: 5})
    covered = model.predict_set(around(centres, truth, rng), 0.9)[np.arange(6000), (truth - 1) % 3]
    assert all(0.85 < covered[truth == each].mean() < 0.96 for each in range(3))


@pytest.mark.parametrize("method", [QUICK, "svm", "hiknn", "logistic"], ids=str)
def test_confidence_fades_with_distance_and_a_precision_answers_no_stranger(method):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    model = nw.fit_model(around(6 * np.eye(3), y, rng), y, method=method)
    ever_farther = np.outer([6, 12, 20, 60], np.eye(3)[0])
    answers = model.answer(np.vstack([ever_farther, [np.nan] * 3]), precision=0.9)
    assert answers["prediction"].tolist() == [0, *["unknown"] * 4]
    assert answers["confidence"][0] > 0.9 > 0.4 > answers["confidence"][2:].max()
    assert_array_equal(answers["best_guess"][:4], model.predict(ever_farther))


def test_an_empty_row_is_unknown_even_where_the_mean_row_is_typical(tickets):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = pd.DataFrame(around(np.outer([-6, 0, 6], np.ones(4)), y, rng))
    queries = pd.DataFrame([[0, 0, 0, np.nan], [0, np.nan, np.nan, np.nan], [np.nan] * 4])
    answers = nw.fit_model(X, y, method=QUICK).answer(queries, precision=0.9)["prediction"]
    assert answers.tolist() == [1, "unknown", "unknown"]
    texts = nw.fit_model(*tickets[:2], method=QUICK, reject=0.05)
    assert texts.predict(["", "ξξξ", tickets[2][0]]).tolist() == ["unknown", "unknown", tickets[3][0]]


def test_a_reject_rate_may_be_chosen_when_predicting(blobs, tmp_path, capsys):
    X, y, queries, _ = blobs
    nw.save(nw.fit_model(X, y, method=QUICK), path := str(tmp_path / "m.nw"))
    expected = nw.fit_model(X, y, method=QUICK, reject=0.2).predict(queries)
    assert_array_equal(nw.load(path).answer(queries, reject=0.2)["prediction"], expected)
    np.save(tmp_path / "new.npy", queries)
    assert main(["predict", path, str(tmp_path / "new.npy"), "--reject", "0.2"]) == 0
    assert capsys.readouterr().out.count("unknown") == np.sum(expected == "unknown") > 10


def test_a_later_date_changes_no_familiarity(tickets):
    texts, y, queries, _ = tickets
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(180, size=160), "D")
    model = nw.fit_model(pd.DataFrame({"created": days, "text": texts}), y, reject=0.05)
    then, later = (
        pd.DataFrame({"created": pd.Timestamp(day), "text": queries}) for day in ("2025-03-01", "2031-01-01")
    )
    assert np.abs(model.familiarity(later) - model.familiarity(then)).max() < 0.05


@pytest.mark.parametrize(("gap", "least", "most"), [(9, 0, 5), (0.5, 70, 100)])
def test_the_verdict_says_how_often_a_stranger_gets_in(gap, least, most):
    y = np.arange(200) % 10
    model = nw.fit_model(around(gap * np.eye(10), y, np.random.default_rng(0)), y, method=QUICK, reject=0.05)
    assert least <= int(model.verdict.split("held out, ")[1].split("%")[0]) <= most


@pytest.fixture
def face_vectors(monkeypatch):
    """An encoder with a limit of 0.6, whose vector is a photo's first pixels. One person's photos lie 0.3 apart."""
    encoder = Encoder("faces", 8, "a face network")
    monkeypatch.setattr(table, "_named", lambda *_: encoder)
    monkeypatch.setattr(table, "names_faces", lambda _: True)
    monkeypatch.setattr(table, "_encode", lambda _, rows: rows.numbers[:, 0, :, 0].astype(np.float32) / 255)
    rng = np.random.default_rng(0)

    def photos(people):
        images = rng.integers(256, size=(len(people), 8, 8, 3), dtype=np.uint8)
        images[:, 0, :, 0] = 30 + 190 * np.eye(8)[people] + rng.uniform(-30, 30, (len(people), 8))
        return images

    return photos


@pytest.mark.parametrize("each", [1, 3])
def test_a_small_gallery_goes_by_its_encoders_limit(face_vectors, each):
    people, visitors = np.repeat([0, 1], each), np.arange(40) % 8
    model = nw.fit_model(face_vectors(people), people, encoder="faces", reject=0.05).update(face_vectors([2]), [2])
    assert model.predict(face_vectors(visitors)).tolist() == [who if who < 3 else "unknown" for who in visitors]


def test_with_one_picture_of_each_class_every_view_counts():
    inks = np.array([[255, 0, 0], [0, 160, 0], [0, 0, 255]], np.uint8)

    def discs(codes, rng):
        down, across = np.ogrid[:64, :64]
        inside = [np.hypot(down - rng.uniform(31, 33), across - rng.uniform(31, 33)) < 20 for _ in codes]
        return np.where(np.array(inside)[..., None], inks[codes][:, None, None], np.uint8(255))

    rng, truth = np.random.default_rng(0), np.arange(18) % 3
    assert nw.fit_model(discs([0, 1, 2], rng), [0, 1, 2]).score(discs(truth, rng), truth) > 0.9


def test_two_held_out_rows_turn_no_ordinary_row_away():
    rng, y, truth = np.random.default_rng(0), np.r_[0:8, 0], np.arange(200) % 8
    models = (nw.fit_model(around(9 * np.eye(8), y, rng), y, method=QUICK, reject=0.05) for _ in range(8))
    assert np.mean([model.predict(around(9 * np.eye(8), truth, rng)) == "unknown" for model in models]) < 0.15
