"""Which rows an update adds, which it corrects, and what it says."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris, make_blobs

import nearwise as nw
from nearwise.cli import main
from nearwise.training import keeping
from nearwise.training.keeping import kept_by

QUICK = nw.LearnedKernelClassifier(distance="plain", kernel="rbf")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples(count=60, first=0, seed=0, name="sample_id"):
    rng, codes = np.random.default_rng(seed), np.arange(count) % 3
    X = pd.DataFrame((3 * np.eye(3, 4)[codes] + rng.normal(size=(count, 4))).round(4)).add_prefix("m")
    X.insert(0, name, [f"S{first + number}" for number in range(count)])
    return X, np.array(["low", "middle", "upper"])[codes]


def fit(X, y, **options):
    return nw.fit_model(X, y, method=QUICK, **options)


def kept_labels(model):
    return kept_by(model.predictor_).data.labels


def counts(model):
    return model.changes_.added, model.changes_.corrected, model.changes_.unchanged


def test_a_copy_corrects_its_label_and_the_same_file_twice_changes_nothing(table):
    X, y = table
    model = fit(X, np.where(np.arange(90) < 20, "top", y))
    assert counts(model.update(X[:25], y[:25])) == (0, 20, 5)
    assert_array_equal(kept_labels(model), y)
    assert counts(model.update(X, y)) == (0, 0, 90)


def test_a_row_with_a_known_id_takes_its_place():
    X, y = samples()
    model = fit(X, y).update(X[:5].assign(m0=X["m0"][:5] + 0.2), y[:5])
    assert counts(model) == (0, 5, 0)
    assert_allclose(kept_by(model.predictor_).data.rows.numbers[:, 0], X["m0"] + 0.2 * (X.index < 5))


def test_ids_that_start_again_in_a_new_file_lose_no_rows():
    X, y = samples(30, seed=1)
    model = fit(*samples()).update(X.assign(sample_id=X["sample_id"][::-1].to_numpy()), y)
    assert counts(model) == (30, 0, 0)
    assert "quite different rows" in str(model.changes_)


def test_a_patients_second_visit_is_added_to_her_group():
    X, y = samples(name="patient_id")
    model = fit(X, y).update(X.assign(m0=X["m0"] + 0.2), y)
    assert counts(model) == (60, 0, 0)
    assert "marks 60 groups" in model.notes_[0]


def test_rows_that_agree_by_chance_are_all_kept_and_new_values_are_learnt():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plan": rng.choice(["free", "pro"], 400), "region": rng.choice(["eu", "us"], 400)})
    y = np.where((X["plan"] == "free") ^ (rng.random(400) < 0.1), "churn", "stay")
    model = fit(X[:100], y[:100])
    for start in range(100, 400, 100):
        model.update(X[start : start + 100], y[start : start + 100])
    assert_array_equal(kept_labels(model), y)
    new = X[:40].assign(plan=["Trial", "corp", "trial", "corp"] * 10)
    assert model.update(new, ["churn", "stay"] * 20).score(new, ["churn", "stay"] * 20) == 1
    assert len(model.schema_.columns[0].values) == 4


@pytest.mark.parametrize("method", [QUICK, "knn", "svm", "logistic"], ids=str)
def test_one_slip_does_not_tie_with_many_copies(tickets, method):
    texts, y, often = tickets[0][:60], tickets[1][:60], "please help me with this"
    once = nw.fit_model([*texts, often, often], [*y, "refund", "card_lost"], method=method)
    many = nw.fit_model([*texts, *[often] * 51], [*y, *["refund"] * 50, "card_lost"], method=method)
    odds = [np.divide(*each.predict_proba([often])[0, [2, 0]]) for each in (once, many)]
    assert odds[1] > 2 * odds[0]
    assert many.predictor_.decision.estimate.rows <= 62


def test_another_ticket_with_a_frequent_text_is_one_more_vote(tickets):
    X = pd.DataFrame({"id": range(100, 180), "text": [*tickets[0][:60], *["please help me"] * 20]})
    model = fit(X, [*tickets[1][:60], *["refund"] * 20])
    model.update(pd.DataFrame({"id": [999], "text": ["please help me"]}), ["card_lost"])
    assert counts(model) == (1, 0, 0)
    assert model.predict(["please help me"]) == "refund"


@pytest.mark.parametrize("header", ["sample_id,label", "Sample_ID,verdict"])
def test_a_file_of_ids_and_labels_is_enough(header, capsys):
    X, y = samples()
    X.assign(label=y).to_csv("old.csv", index=False)
    with open("fixes.csv", "w") as file:  # noqa: PTH123
        file.write(f"{header}\nS3,upper\nS4,middle\nS5,\n")
    assert main(["fit", "old.csv", "-o", "m.nw"]) == main(["update", "m.nw", "fixes.csv", "-o", "m.nw"]) == 0
    assert "Added 0 rows and corrected 1; 1 changed nothing. Expect" in capsys.readouterr().out
    assert_array_equal(kept_labels(nw.load("m.nw")), np.where(X.index == 3, "upper", y))
    with pytest.raises(nw.InputError, match="no row with the sample_id 'S99'"):
        nw.load("m.nw").update(pd.DataFrame({"sample_id": ["S99"], "label": ["low"]}))


@pytest.mark.parametrize("kind", ["ids", "numbers", "texts"])
def test_the_audits_findings_go_in_once_edited(tickets, kind):
    X, y = (pd.DataFrame({"text": tickets[0]}), tickets[1]) if kind == "texts" else samples(90)
    X = X.drop(columns="sample_id") if kind == "numbers" else X
    slipped = np.array([y[1], *y[1:]])
    X.assign(label=slipped).to_csv("old.csv", index=False)
    assert main(["fit", "old.csv", "-o", "m.nw"]) == main(["audit", "old.csv", "-o", "findings.csv"]) == 0
    findings = pd.read_csv("findings.csv")
    findings.loc[findings["row"] == 0, "label"] = y[0]
    findings.to_csv("findings.csv", index=False)
    assert main(["update", "m.nw", "findings.csv", "-o", "new.nw"]) == 0
    for model in (nw.load("new.nw"), nw.load("m.nw").update(findings)):
        assert_array_equal(kept_labels(model), y)
    with pytest.raises(nw.InputError, match="findings of other data"):
        nw.load("m.nw").update(findings.assign(key="k0"))


def test_rows_that_the_audit_asked_about_come_with_their_labels(tickets):
    texts, y, backlog, truth = tickets
    table = nw.audit(texts, y, unlabelled=backlog).table
    asked = table.index[table["finding"] == "label next"][:5]
    table.loc[asked, "label"] = truth[table.loc[asked, "row"].astype(int)]
    assert fit(texts, y).update(table).changes_.added == 5


def test_true_labels_replace_guessed_ones():
    (X, y), (others, truth) = samples(), samples(90, 100, seed=1)
    model = fit(X[y != "upper"], y[y != "upper"], unlabelled=others)
    model.update(others[:30], truth[:30])
    assert len(kept_by(model.predictor_).unlabelled) == 60
    assert model.score(others[30:][truth[30:] == "upper"], ["upper"] * 20) > 0.8


def test_line_numbers_never_replace_rows_even_in_sorted_files():
    X, y = load_iris(return_X_y=True, as_frame=True)
    for name, rows in (("a", slice(0, None, 2)), ("b", slice(1, None, 2)), ("c", slice(70, 72))):
        (X[rows] + 0.01 * (name == "c")).assign(label=y).reset_index(drop=True).to_csv(f"{name}.csv")
    assert main(["fit", "a.csv", "-o", "m.nw"]) == 0
    for name, count in (("b", 150), ("c", 77)):
        assert main(["update", "m.nw", f"{name}.csv", "-o", "new.nw"]) == 0
        assert len(kept_labels(nw.load("new.nw"))) >= count - 1  # iris has one copy


def test_findings_meet_their_rows_wherever_those_stand_and_unedited_ones_do_nothing():
    (X, y), (more, truth) = samples(), samples(seed=1)
    X, more, slipped = X.iloc[:, 1:], more.iloc[:, 1:], np.array(["upper", "upper", *truth[2:]])
    findings = nw.audit(more, slipped).findings
    findings.loc[findings["row"] == 0, "label"] = "low"
    model = fit(X, y).update(more, slipped).rename({"upper": "top"}).update(findings)
    assert kept_labels(model)[[0, 1, 60, 61]].tolist() == ["low", "middle", "low", "top"]


def test_of_two_id_columns_the_finer_names_the_row():
    X, y = samples()
    X.insert(0, "patient_id", [f"P{number // 6}" for number in range(60)])
    model = fit(X, y).update(X.iloc[:1, :2], ["upper"])
    assert counts(model) == (0, 1, 0)


def test_a_table_of_categories_that_comes_again_is_not_doubled():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.choice(list("abc"), (200, 3)), columns=list("xyz")), rng.choice(["p", "n"], 200)
    assert counts(fit(X[:150], y[:150]).update(X, y)) == (50, 0, 150)


def test_one_repeated_id_does_not_stop_the_others_from_correcting():
    (X, y), (new, label) = samples(), samples(1, 100, seed=1)
    rows = pd.concat([X[:4].assign(m0=X["m0"][:4] + 0.1), new, new])
    assert counts(fit(X, y).update(rows, [*y[:4], *label, *label])) == (2, 4, 0)


def test_known_rows_may_bring_their_groups():
    X, y = samples()
    model = fit(X.iloc[:, 1:], y).update(X.iloc[:, 1:], y, groups=np.arange(60) // 6)
    assert len(set(kept_by(model.predictor_).data.rows.groups)) == 10


def test_new_names_change_no_answer(solver):
    X, y = make_blobs(400, 5, centers=5, cluster_std=3, random_state=0)
    model = nw.fit_model(X[:300], y[:300], method=QUICK, goal="balanced")
    before, names = model.answer(X[300:]), {0: "zero", 1: "4", 4: "1"}
    after = model.rename(names).answer(X[300:])
    assert after["prediction"].tolist() == [names.get(each, str(each)) for each in before["prediction"]]
    assert_allclose(after["confidence"], before["confidence"])
    assert model.update(X[300:320], [names.get(each, str(each)) for each in y[300:320]]).changes_.new_classes == []
    assert np.mean(model.predict(X[300:]) == after["prediction"]) > 0.9


def test_the_command_renames_merges_and_names_a_typo(capsys):
    X, y = samples()
    X.assign(label=np.where(y == "low", "<=5", y)).to_csv("old.csv", index=False)
    samples(2, 100, seed=1)[0].assign(label=["uper", "<=6"]).to_csv("new.csv", index=False)
    assert main(["fit", "old.csv", "-o", "m.nw"]) == main(["update", "m.nw", "new.csv", "-o", "m.nw"]) == 0
    out = capsys.readouterr().out
    assert "New classes: '<=6', 'uper'. Is 'uper' a typo of 'upper'?" in out
    assert out.count("typo") == 1
    renames = ["--rename", "uper=upper", "--rename", "<=5=low", "--rename", "<=6=low"]
    assert main(["update", "m.nw", *renames, "-o", "m.nw", "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["classes"], said["gone_classes"]) == (["low", "middle", "upper"], ["<=5", "<=6", "uper"])
    assert main(["update", "m.nw", "--rename", "low", "-o", "m.nw"]) == 2


def test_a_class_from_a_few_examples_is_recalled_at_no_cost_to_the_others():
    X, y = make_blobs(5000, 10, centers=10, cluster_std=3, random_state=1)
    first, new = np.arange(5000) < 1200, y == 0
    model = fit(X[first & ~new], y[first & ~new])
    others = model.score(X[~first & ~new], y[~first & ~new])
    model.update(X[new][:4], y[new][:4])
    assert model.score(X[~first & new], y[~first & new]) > 0.9
    assert model.score(X[~first & ~new], y[~first & ~new]) > others - 0.01


def test_a_new_class_brings_its_words_and_takes_them_away_again(tickets, solver):
    texts, y, queries, truth = tickets
    pd.DataFrame({"text": texts, "label": y}).to_csv("old.csv", index=False)
    secret = [f"please {word} my xylophone today" for word in ("tune", "mend", "polish", "collect")]
    pd.DataFrame({"text": secret, "label": "music"}).to_csv("new.csv", index=False)
    assert main(["fit", "old.csv", "-o", "m.nw"]) == main(["update", "m.nw", "new.csv", "-o", "m.nw"]) == 0
    assert nw.load("m.nw").predict(["is my xylophone here"]).tolist() == ["music"]
    assert nw.load("m.nw").score(queries, truth) > 0.9
    assert main(["update", "m.nw", "--forget", "Music", "-o", "m.nw"]) == 0
    document = zipfile.ZipFile("m.nw").read("model.json")
    assert b"xylo" not in document and b"music" not in document


def test_forgetting_leaves_no_category_value(table, tmp_path):
    X, y = table
    model = fit(X.assign(colour=X["colour"].mask(y == "top", "secret")), y).forget("top")
    nw.save(model, "m.nw")
    assert b"secret" not in (tmp_path / "m.nw").read_bytes()
    assert str(model.changes_) == "Removed 30 rows. Classes that are gone: 'top'."


def test_photos_are_added(faces):
    (X, y), shown = faces, np.arange(48) % 8 < 3
    model = nw.fit_model(X[shown & (y < 5)], y[shown & (y < 5)], method="kernel").update(X[shown & (y == 5)], [5] * 3)
    assert model.score(X[~shown], y[~shown]) > 0.95
    assert counts(model.update(X[:1], y[:1])) == (0, 0, 1)
    assert model.forget([0]).score(X[~shown & (y > 0)], y[~shown & (y > 0)]) > 0.95


def test_the_same_shape_in_another_colour_is_no_copy(faces):
    red, blue = ((255 * (faces[0][:6, :, :, None] > 0.4) * np.eye(3)[ink]).astype(np.uint8) for ink in (0, 2))
    model = fit(red, list("aaabbb"))
    assert counts(model.update(blue, ["c"] * 6)) == (6, 0, 0)


def test_a_model_that_cannot_change_says_why_and_stays_whole(table, monkeypatch):
    with pytest.raises(nw.InputError, match="Only the default method"):
        nw.fit_model(*table, method="knn").update(*table)
    model = fit(*table)
    for classes, message in ((["low", "mid"], "two classes"), ("high", "no class 'high'")):
        with pytest.raises(nw.InputError, match=message):
            model.forget(classes)
    with pytest.raises(nw.InputError, match="two classes"):
        model.rename({"low": "top", "mid": "top"})
    assert model.score(*table) > 0.9
    monkeypatch.setattr(keeping, "MOST_BYTES", 10)
    monkeypatch.setattr(keeping, "SAMPLE", 30)
    more = table[0][:5].assign(ratio=np.arange(5) / 7)
    assert len(kept_labels(model.update(more, table[1][:5]))) == 95  # rows that were kept stay so
    assert "takes no updates" in model.fit(*table).notes_[-1]
    with pytest.raises(nw.InputError, match="were not kept"):
        model.update(*table)
    assert len(model.explain(table[0][:2])) == 10
