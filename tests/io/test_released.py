"""Model files that a release wrote. They are never written again, and every later release must give their answers."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import nearwise as nw
from nearwise.data.dataset import Dataset
from nearwise.data.schema import Column, Schema
from nearwise.io.document import VERSION
from nearwise.training.keeping import kept_by

HERE = Path(__file__).parent
NAMES = np.array(["card_lost", "late_parcel", "refund", "spam"])
WORDS = [
    ["card", "stolen", "wallet"],
    ["parcel", "late", "courier"],
    ["refund", "money", "back"],
    ["win", "prize", "now"],
]


def waves(numbers, width):
    """Values that look random, and that no library's version can change."""
    return np.sin(1.7 * numbers[:, None] ** 2 + 2.3 * np.arange(1, width + 1) * (numbers[:, None] + 1))


def rows_of(kind, numbers, codes):
    """The rows of these numbers and classes, as one kind of data."""
    rows = waves(numbers, 5) + 1.6 * np.eye(4, 5)[codes]
    texts = [
        f"please {WORDS[c][n % 3]} my {WORDS[n % 4][n % 2]} {'x' * (n % 7)}y{n}"
        for n, c in zip(numbers, codes, strict=True)
    ]
    counts = np.floor(np.abs(waves(numbers, 240)) ** 40 * 3) + 2 * (np.arange(240) // 4 == codes[:, None])
    grey = np.abs(np.sin(np.arange(120).reshape(12, 10) * (0.3 + codes[:, None, None]) + 0.3 * rows[:, :1, None]))
    colours = np.array(["red", "green", "blue"])[(codes + (numbers % 5 == 0)) % 3]
    genes = Schema(240, tuple(Column(f"g{j}", "number") for j in range(240)), named=True, cells=True)
    return {
        "rows": rows,
        "counts": sparse.csr_array(counts),
        "table": pd.DataFrame(
            {
                "id": [f"T{n}" for n in numbers],
                "size": np.where(numbers % 9 == 0, np.nan, rows[:, 0]),
                "price": np.where(numbers == 4, 999_999, rows[:, 1]),
                "colour": colours,
            }
        ),
        "texts": texts,
        "mixed": pd.DataFrame({"text": texts, "colour": colours}),
        "grey": grey,
        "colour": (255 * grey[..., None] * np.eye(4, 3)[codes][:, None, None] ** 0.5).astype(np.uint8),
        "cells": Dataset(sparse.csr_matrix(counts), None, "cells", genes, ""),
    }[kind]


def labelled(name, start, stop, classes=(0, 1, 2)):
    numbers = np.arange(start, stop)
    codes = np.array(classes)[numbers % len(classes)]
    return rows_of(name.split("-")[0], numbers, codes), NAMES[codes]


def answers_of(model, name):
    """All that a model says of six new rows."""
    queries = labelled(name, 500, 506)[0]
    table = model.answer(queries, precision=0.8, coverage=0.9)
    found = {
        "probabilities": model.predict_proba(queries).tolist(),
        "familiarity": model.familiarity(queries).tolist(),
        "predictions": model.predict(queries).tolist(),
        "precise": table["prediction"].tolist(),
        "sets": table["set"].tolist(),
        "verdict": model.verdict,
        "summary": model.summary,
    }
    # Version 2 gave an updated model's reasons for a runner-up that left out the new class's weight.
    if not name.endswith(("logistic", "boosting", "largest-class", "svm", "updated")):
        found["reasons"] = model.explain(queries).groupby("query")["row"].first().tolist()
    return found


def released():
    for listing in sorted(HERE.glob("version*/answers.json")):
        for name, answers in json.loads(listing.read_text()).items():
            yield pytest.param(listing.with_name(f"{name}.nw"), answers, id=f"{listing.parent.name}-{name}")


@pytest.mark.filterwarnings("ignore:A precision")
@pytest.mark.parametrize(("path", "expected"), list(released()))
def test_a_released_model_gives_the_same_answers(path, expected, tmp_path):
    nw.save(nw.load(path), tmp_path / "again.nw")
    for model in (nw.load(path), nw.load(tmp_path / "again.nw")):
        for key, found in answers_of(model, path.stem).items():
            if key in ("probabilities", "familiarity"):
                assert_allclose(found, expected[key], atol=2e-4, err_msg=key)
            elif key == "precise" and path.parent.name == "version2":  # a precision now needs a confidence bound
                assert all(new in (old, "unknown") for new, old in zip(found, expected[key], strict=True))
            else:
                assert found == expected[key], key


@pytest.mark.parametrize(
    ("path", "_"), [each for each in released() if "table-" not in each.id or "default" in each.id]
)
def test_a_released_default_model_takes_updates(path, _):
    model, (X, y) = nw.load(path), labelled(path.stem, 300, 306, classes=(0, 3))
    n_given = len(kept_by(model.predictor_).data)
    model.update(X, y)
    assert len(kept_by(model.predictor_).data) == n_given + model.changes_.added
    assert model.changes_.added >= 5
    assert "spam" in model.classes_
    assert "spam" not in model.forget("spam").classes_


def saved_names(node):
    """Each kind of object in a model file's document, with each of its attributes."""
    if isinstance(node, dict) and isinstance(content := node.get("estimator") or node.get("record"), list):
        yield from (f"{content[0]}.{name}" for name in content[-1])
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from saved_names(child)


@pytest.mark.parametrize("name", ["table-default", "mixed-default", "table-logistic", "table-boosting", "table-svm"])
def test_todays_files_use_only_the_names_of_their_format_version(name, tmp_path):
    """A new or renamed attribute needs a new version, a migration, and files of that version here."""

    def names_in(path):
        return set(saved_names(json.loads(zipfile.ZipFile(path).read("model.json"))))

    method = name.split("-")[1].replace("default", "kernel")
    nw.save(nw.fit_model(*labelled(name, 0, 45), method=method, reject=0.1), tmp_path / "m.nw")
    assert names_in(tmp_path / "m.nw") <= set().union(*map(names_in, HERE.glob(f"version{VERSION}/*.nw")))


@pytest.mark.parametrize("name", ["kernel", "distance", "preprocessor"])
def test_a_released_estimator_gives_the_same_outputs(name):
    estimator = nw.load(HERE / f"version2/bare-{name}.nw")
    ask = estimator.predict_proba if name == "kernel" else estimator.transform
    expected = json.loads((HERE / "version2/bare.json").read_text())[name]
    assert_allclose(ask(labelled("rows", 500, 503)[0]), expected, atol=1e-5)
