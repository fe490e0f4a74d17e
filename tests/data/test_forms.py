"""A table gives the same model, and the same answers, in whichever form it comes."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearwise as nw

FILES = ("csv", "xlsx", "parquet")


def random_table(seed, rows=60):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 3

    def gaps(values):
        return [None if rng.random() < 0.1 else value for value in values]

    days = pd.Timestamp("2023-11-01") + pd.to_timedelta(rng.integers(0, 90, rows) + 30 * y, "D")
    words = np.array(["late", "parcel", "refund", "card", "broken", "thanks", "再见", "où"])
    columns = {
        "sample_id": [f"s{i}" for i in rng.permutation(rows)],
        "mass": gaps((rng.normal(size=rows) + y).round(3)),
        "count": gaps(rng.integers(0, 9, rows).tolist()),
        "as text": gaps(f"{value:.2f}" for value in rng.normal(size=rows)),
        "smoker": gaps((rng.random(rows) < 0.4).tolist()),
        "soil": gaps(rng.choice(["clay", "Clay", "sand", "NA", "łąka"], rows).tolist()),
        "doors": rng.choice(["2", "4", "more"], rows).tolist(),
        "seen": gaps(days.date),
        "at": (days + pd.to_timedelta(rng.integers(0, 86400, rows), "s")).to_pydatetime().tolist(),
        "hour": [datetime.time(int(hour), 30) for hour in rng.integers(0, 24, rows)],
        "embedding": (rng.normal(size=(rows, 5)) + y[:, None]).round(3).tolist(),
        "note": [" ".join(rng.choice(words, 6)) for _ in range(rows)],
    }
    names = rng.permutation(list(columns))
    return {str(name): columns[name] for name in names}, np.array([10, 20, 30])[y]


def in_form(form, columns, y, path):
    if form == "polars":
        return pl.DataFrame(columns)
    frame = pd.DataFrame(columns)
    if form == "pandas":
        return frame
    frame, path = frame.assign(label=y), path.with_suffix(f".{form}")
    if form == "parquet":
        frame.to_parquet(path)
    elif form == "xlsx":
        frame.assign(embedding=frame["embedding"].map(json.dumps)).to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("seed", range(3))
def test_every_pairing_of_forms_gives_the_same_predictions(tmp_path, seed):
    forms = (*FILES, "pandas", "polars")
    (training, y), (later, truth) = random_table(seed), random_table(seed + 100, 12)
    queries = {form: in_form(form, later, truth, tmp_path / "later") for form in forms}
    answers = []
    for form in forms:
        source = in_form(form, training, y, tmp_path / "training")
        model = nw.fit_model(*([nw.read_dataset(source)] if form in FILES else [source, y]), method="hiknn")
        kinds = {column.name: column.kind for column in model.schema_.columns if column.kind != "label"}
        assert [kinds[name] for name in ("sample_id", "as text", "doors", "hour", "embedding", "note")] == [
            "id", "number", "category", "date", "vector", "text",
        ]  # fmt: skip
        nw.save(model, tmp_path / "model.nw")
        model = nw.load(tmp_path / "model.nw")
        for asked, rows in queries.items():
            answers.append(next(iter(nw.FilePrediction(model, rows))) if asked in FILES else model.answer(rows))
    for table in answers:
        assert_array_equal(table["prediction"], answers[0]["prediction"])
        assert_allclose(table["confidence"], answers[0]["confidence"], atol=1e-5)


def test_names_of_any_type_are_matched(blobs):
    X, y = blobs[0][:, :3], blobs[1]
    for names in ([400, 410.5, 420], [("a", 1), ("a", 2), ("b", 1)], [0, 1, 2], [2, 0, 1]):
        frame = pd.DataFrame(X, columns=names)
        model = nw.Model("knn").fit(frame, y)
        for order in ([2, 0, 1], [1, 2, 0]):
            assert_array_equal(model.predict(frame.iloc[:, order]), model.predict(X))


def test_a_vector_may_come_in_one_cell_or_spread(blobs):
    X, y = blobs[:2]
    packed, spread = pd.DataFrame({"e": list(X)}), pd.DataFrame(X, columns=[f"e[{j}]" for j in range(12)])
    forms = [packed, spread, X, packed["e"].map(str).to_frame(), [[row] for row in X]]
    expected = nw.Model("knn").fit(packed, y).predict(packed)
    for trained in forms[:2]:
        for asked in forms:
            assert_array_equal(nw.Model("knn").fit(trained, y).predict(asked), expected)


def test_a_vector_that_numpy_abridged_is_refused():
    with pytest.raises(nw.InputError, match="tolist"):
        nw.Model("knn").fit(pd.DataFrame({"e": [str(np.arange(2000.0) + i) for i in range(4)]}), list("abab"))
