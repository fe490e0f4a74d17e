import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from nearwise import Diagnosis, HubnessKNN, diagnose, kneighbors
from nearwise.hubness.ballots import Ballots
from nearwise.hubness.occurrence import Occurrence
from nearwise.hubness.votes import Rule, probabilities


def test_few_and_many_dimensions_get_different_verdicts():
    rng = np.random.default_rng(0)
    assert "little hubness" in diagnose(rng.normal(size=(500, 3))).verdict
    assert "strong hubness" in diagnose(rng.normal(size=(500, 200))).verdict


def test_ties_invent_no_hubs():
    found = diagnose(np.eye(200))
    assert found.skewness < 1
    assert "ties" in found.verdict


def test_the_promised_gain_holds_on_fresh_rows(hubby):
    X, y, queries, truth = hubby
    found = diagnose(X, y)
    assert "It hurts" in found.verdict
    assert found.remedy["vote"] in repr(found)
    assert found.best_accuracy == pytest.approx(HubnessKNN(**found.remedy).fit(X, y).score(queries, truth), abs=0.04)
    assert found.classes.loc[0, ["class", "mostly_from"]].tolist() == [1, 0]


def test_nothing_is_regained_from_shuffled_labels(hubby):
    assert diagnose(hubby[0], np.random.default_rng(1).permutation(hubby[1])).best_accuracy < 0.56


@pytest.mark.parametrize("vote", ["hfnn", "dwhfnn", "hiknn"])
def test_a_rows_label_cannot_reach_its_own_vote(blobs, vote):
    (X, y), shares = blobs[:2], []
    distances, lists = kneighbors(X, 5)
    for label in range(5):
        labels = np.r_[label, y[1:]]
        shares.append(
            probabilities(Ballots(Occurrence.of(lists, labels, 5), lists[:1], distances[:1], labels[:1]), Rule(vote))
        )
    assert_allclose(shares, [shares[0]] * 5)


def test_wrong_labels_are_found(digits):
    (X, y), flipped = digits[:2], np.arange(0, 890, 20)
    noisy = y.copy()
    noisy[flipped] = (y[flipped] + 3) % 10
    suspects = set(diagnose(X, noisy).suspect_labels)
    assert len(suspects & set(flipped)) > 0.8 * max(len(flipped), len(suspects))


def test_raw_tables_and_sparse_rows(table, blobs):
    assert diagnose(*table, scaling="auto").plain_accuracy > diagnose(*table).plain_accuracy + 0.3
    assert diagnose(sparse.csr_array(blobs[0])).to_dict() == diagnose(blobs[0]).to_dict()


def test_displays_and_json(blobs):
    found = diagnose(blobs[0], np.array(["<b>", "&", "c", "d", "e"])[blobs[1]])
    assert "&lt;b&gt;" in found._repr_html_()
    assert found.verdict in repr(found)
    assert Diagnosis.from_dict(json.loads(json.dumps(found.to_dict(), allow_nan=False))).to_dict() == found.to_dict()


def test_copies_do_not_pass_for_accuracy(blobs):
    y = np.random.default_rng(0).permutation(blobs[1])
    found = diagnose(np.tile(blobs[0], (2, 1)), np.tile(y, 2))
    assert (found.copies, found.best_accuracy < 0.3) == (350, True)
