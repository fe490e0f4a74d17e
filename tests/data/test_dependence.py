"""Near copies and blocks of time are groups; rows that are merely alike are not."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import nearwise as nw
from nearwise.data.training import TrainingData
from nearwise.features.fitting import with_encoder

RNG = np.random.default_rng(0)
WORDS = ["".join(each) for each in RNG.choice(list("abcdefghiklmnoprstu"), (300, 6))]
TEXTS = [" ".join(RNG.choice(WORDS, 9)) for _ in range(45)]
PHOTOS = [
    Image.fromarray(each).resize((64, 64), Image.BICUBIC)
    for each in RNG.integers(256, size=(45, 6, 6, 3), dtype=np.uint8)
]
Y = np.arange(45) % 3


def groups_of(X, y):
    return with_encoder(TrainingData.of(X, y), "builtin", "auto").units


def resaved(photo):
    photo.save(file := io.BytesIO(), "JPEG", quality=90)
    return Image.open(file)


VARIANTS = {
    "case": (TEXTS, lambda text, _: text.upper()),
    "number": (TEXTS, lambda text, n: f"{text} {7001 + 131 * n}"),
    "name": (TEXTS, lambda text, n: f"{text} {WORDS[n].title()}"),
    "saved twice": (PHOTOS, lambda photo, _: resaved(photo)),
    "burst": (PHOTOS, lambda photo, _: photo.crop((1, 2, 63, 64)).resize((64, 64))),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_each_near_copy_joins_its_original_and_no_other(name):
    originals, vary = VARIANTS[name]
    rows = [*originals, *map(vary, originals, range(45))]
    groups = groups_of(rows if originals is TEXTS else np.array(rows), np.r_[Y, Y])
    assert (groups[:45] == groups[45:]).all()
    assert len(set(groups)) == 45


def test_a_template_that_comes_many_times_is_one_group():
    groups = groups_of([*TEXTS, *(f"where is order {n}" for n in range(4000, 4012))], [*Y, *[0] * 12])
    assert len(set(groups)) == 46


def test_a_tight_class_is_no_set_of_copies(faces):
    assert len(set(groups_of(*faces))) == 48


def dated(labels, days):
    values = np.cumsum(np.random.default_rng(0).normal(size=(len(labels), 5)), axis=0)
    return pd.DataFrame(values).add_prefix("s").assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))


def test_labels_that_run_in_time_are_tested_in_blocks():
    labels = np.random.default_rng(1).choice(["up", "down"], 30).repeat(15)
    X, order = dated(labels, np.arange(450)), np.random.default_rng(2).permutation(450)
    groups = groups_of(X.iloc[order], labels[order])[np.argsort(order)]
    assert np.count_nonzero(np.diff(groups)) == len(set(groups)) - 1 <= 9
    method = nw.LearnedKernelClassifier(distance="plain", kernel="rbf")
    model = nw.fit_model(X, labels, method=method)
    assert "blocks of time" in model.notes_[0]
    assert model.estimate_ < 0.72 < 0.85 < nw.fit_model(X.drop(columns="day"), labels, method=method).estimate_


def test_a_file_that_is_sorted_by_label_does_not_run_in_time():
    labels = np.repeat(["a", "b", "c"], 150)
    assert len(set(groups_of(dated(labels, np.arange(450) % 5), labels))) == 450


def test_series_that_share_their_dates_still_run_in_time():
    rng = np.random.default_rng(0)

    def series():
        X = pd.DataFrame(rng.normal(size=(12, 5)).repeat(25, axis=0) + 0.3 * rng.normal(size=(300, 5))).add_prefix("x")
        return X.assign(when=pd.date_range("2023-01-01", periods=300, freq="h"), y=(rng.permutation(12) % 3).repeat(25))

    table = pd.concat([series() for _ in range(4)])
    model = nw.fit_model(table.drop(columns="y"), table["y"], method="knn")
    assert "Labels run in time" in model.notes_[0]
    assert model.estimate_ < 0.7
