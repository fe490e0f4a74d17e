"""Our measures, votes and reductions against the original authors' code."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearwise import HubnessKNN, diagnose
from nearwise.hubness.occurrence import Occurrence
from nearwise.hubness.reductions import Finder
from nearwise.pairwise.validation import check_rows

pytestmark = pytest.mark.parametrize("name", ["a", "b"])

MEASURES = {
    "skewness": (5.758969, 4.520038),
    "bad_share": (0.482, 0.3965),
    "max_occurrence": (100, 91),
    "relative_imbalance": (0, 0.353553),
    "robin_hood": (0.481333, 0.533),
    "gini": (0.645573, 0.695648),
    "atkinson": (0.411323, 0.472686),
    "antihub_share": (0.226667, 0.275),
    "hub_occurrence": (0.56, 0.6435),
}
VARIANTS = {
    "hiknn_unweighted": {"vote": "hiknn", "weighted": False},
    "hfnn_theta2_global": {"vote": "hfnn", "theta": 2, "estimate": "global"},
    "nhbnn_theta2": {"vote": "nhbnn", "theta": 2},
}


def table(name, part):
    return pd.read_csv(Path(__file__).parent / "oracle" / f"{name}_{part}.csv.gz")


def rows(name, part="train"):
    frame = table(name, part)
    return frame.drop(columns="label").to_numpy(), frame["label"].to_numpy()


def test_measures(name):
    found, which = diagnose(*rows(name)), "ab".index(name)
    for measure, values in MEASURES.items():
        assert getattr(found, measure) == pytest.approx(values[which], abs=1e-5), measure
    assert len(found.hubs) == (14, 16)[which]


def test_occurrence(name):
    (X, y), expected = rows(name), table(name, "occurrence")
    counts = Occurrence(HubnessKNN().fit(X, y).class_occurrence_, y, 5)
    assert_array_equal(np.c_[counts.total, counts.good, counts.bad], expected[["N5", "GN5", "BN5"]])
    mean, deviation = counts.bad_moments
    assert_allclose(np.exp((mean - counts.bad) / deviation), expected["hw_weight"], atol=1e-5, rtol=0)


def test_votes(name):
    for method, expected in table(name, "proba").groupby("method"):
        model = HubnessKNN(**VARIANTS.get(method, {"vote": method})).fit(*rows(name))
        shares = model.predict_proba(rows(name, "test")[0])
        assert_allclose(shares, expected.iloc[:, 2:], atol=1e-5, rtol=0, err_msg=method)


@pytest.mark.parametrize(
    ("reduction", "column"),
    [
        (None, "euclidean"),
        ("local_scaling", "local_scaling_k10"),
        ("nicdm", "nicdm_k10"),
        ("mutual_proximity", "mp_gauss"),
        ("mutual_proximity_empiric", "mp_empiric"),
        ("dissim_local", "dissimlocal_k10"),
        ("shared_neighbors", "shared_count_s50"),
        ("simhub", "simhub_sum_s50"),
    ],
)
def test_reductions(name, reduction, column):
    (X, y), pairs = rows(name), table(name, "secondary")
    values, lists = Finder(check_rows(X), reduction, y).lists(len(X) - 1)
    full = np.zeros((len(X), len(X)))
    np.put_along_axis(full, lists, values, axis=1)
    ours, expected = full[pairs["i"], pairs["j"]], pairs[column]
    if reduction in ("shared_neighbors", "simhub"):
        ours = 50 * (1 - ours)
    if reduction == "simhub":  # Hub Miner's sum is proportional to ours
        ours *= expected.sum() / ours.sum()
    assert_allclose(ours, expected, atol=1e-5, rtol=0)
