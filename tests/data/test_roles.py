"""Each column gets the role that a person would give it, and none goes without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearwise as nw
from nearwise.cli import main
from nearwise.data.mail import own_words

N = 60
ROW = np.arange(N)
KIND = np.array(["bill", "parcel", "login"])[ROW % 3]
NOISE = np.random.default_rng(0).normal(size=N).round(3)
SENTENCES = [f"please look at my {kind} from day {day}" for kind, day in zip(KIND, ROW, strict=True)]
QUICK = nw.LearnedKernelClassifier(distance="plain", kernel="exponential")


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(options=None, **columns):
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    return nw.read_dataset("t.csv", **(options or {}))


def roles(data):
    return {column.name: "both" if column.wordy else column.kind for column in data.schema.columns}


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (SENTENCES[:30], "text"),
        (["I fully agree with all that", "I do not agree at all"], "category"),
        ([f"{('GROCO', 'RAILO')[row % 2]} {7919 * row}" for row in ROW], "text"),
        ([f"Sample {7919 * row}" for row in ROW], "id"),
        (
            [f"{a} {b}" for a in ("red", "blue", "tan", "grey", "pink") for b in ("hat", "cap", "tie", "bag", "bow")],
            "both",
        ),
        ([f"{row % 9}{'ABCD'[row % 4]}" for row in ROW], "category"),
        (["see above" if row == 5 else "" for row in ROW], "unused"),
        (["x" if row % 15 == 1 else "" for row in ROW], "category"),
    ],
    ids=["sentences twice", "answers", "shop", "names", "phrases", "seats", "notes", "rare mark"],
)
def test_a_column_goes_by_what_its_values_look_like(values, role):
    data = read(c=np.resize(values, N), x=NOISE, label=KIND)
    assert roles(data)["c"] == role
    assert role not in ("id", "unused", "both") or "'c'" in " ".join(data.notes)


def test_phrases_alone_are_text_and_the_option_settles_it():
    phrases = ["end plan", "new plan", "end order", "new order"]
    assert roles(read(c=phrases, label=list("abab")))["c"] == "text"
    assert roles(read({"text": "c"}, c=ROW % 4, x=NOISE, label=KIND))["c"] == "text"


def test_a_wordy_category_answers_for_a_value_that_it_never_saw():
    things = [f"{thing}{letter}" for thing in ("hat", "cap", "tie") for letter in "abcde"]
    X = pd.DataFrame({"thing": [f"{a} {b}" for b in things for a in ("red", "blue")] * 4, "x": np.r_[NOISE, -NOISE]})
    nw.save(nw.fit_model(X, X["thing"].str.split().str[0].to_numpy(), method=QUICK), "m.nw")
    assert nw.load("m.nw").predict(pd.DataFrame({"thing": ["red bag", "blue bag"], "x": 0})).tolist() == ["red", "blue"]


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        (["45%", "7.5 %", "-1%"], [0.45, 0.075, -0.01]),
        (["$1,200.00", "($3.50)", "-$2"], [1200, -3.5, -2]),
        (["$1,200", "$15", "$2,000"], [1200, 15, 2000]),
        (["1.200,50 €", "3,25 €", "7 €"], [1200.5, 3.25, 7]),
        (["850 €", "1.200 €", "12.500 €"], [850, 1200, 12500]),
        (["12 kg", "3.5kg", "7 KG"], [12, 3.5, 7]),
        (["<0.01", ">20", "5+"], [0.01, 20, 5]),
    ],
)
def test_numbers_as_people_type_them(typed, values):
    data = read(c=typed * 2, label=list("ab") * 3)
    assert_allclose(data.X["c"][:3], values, rtol=1e-4)
    model = nw.fit_model(data, method="knn")
    assert_array_equal(model.predict_proba(pd.DataFrame({"c": typed})), model.predict_proba(data.X[:3]))


def test_another_unit_is_refused():
    with pytest.raises(nw.InputError, match=r"'300 g' is in 'g', but the column is in 'kg'"):
        read(c=[f"{row} kg" for row in ROW[1:]] + ["300 g"], label=KIND)
    model = nw.fit_model(read(c=[f"{row}%" for row in ROW], label=KIND), method="knn")
    pd.DataFrame({"c": [45, 12]}).to_csv("new.csv", index=False)
    with pytest.raises(nw.InputError, match="holds percentages, but '45' has no %"):
        list(nw.FilePrediction(model, "new.csv"))
    with pytest.raises(nw.InputError, match="has no %"):
        model.predict(pd.DataFrame({"c": [45]}))


def test_the_label_is_the_column_that_can_be_one():
    assert read(intent=KIND, message=SENTENCES).schema.label == "intent"
    assert read(message=SENTENCES, queue=KIND, author_id=ROW % 5, split=["train", "test"] * 30).schema.label == "queue"
    assert read(a=ROW % 2, topic=KIND, x=NOISE).schema.label == "topic"
    assert "'a' would do too" in read(x=NOISE, a=KIND, b=["u", "v"] * 30).summary
    with pytest.raises(nw.InputError, match="candidates are 'a', 'b'"):
        read(a=KIND, b=["u", "v"] * 30, x=NOISE)
    with pytest.raises(nw.InputError, match="flag for each class"):
        read(x=NOISE, **{kind: 1 * (kind == KIND) for kind in KIND[:3]})
    assert "several tags" in read(x=NOISE, label=["a", "b", "a|b"] * 20).summary


def test_the_label_in_other_words_is_left_out_and_never_asked_for():
    frame = pd.DataFrame({"x": NOISE + 9 * (ROW % 3), "z": NOISE, "label_text": KIND})
    for model in nw.fit_model(read(**frame, label=ROW % 3), method="knn"), nw.fit_model(frame, ROW % 3, method="knn"):
        assert "Set aside as the label in other words: 'label_text'." in model.notes_
        assert model.score(frame[["x", "z"]], ROW % 3) > 0.9


@pytest.mark.parametrize(
    "leak",
    [np.char.add(KIND, (ROW % 2).astype(str)), 9 * (ROW % 3) + NOISE, SENTENCES],
    ids=["category", "number", "text"],
)
def test_a_column_that_gives_the_label_away_is_named(leak, capsys):
    data = read(x=NOISE, later=leak, label=KIND)
    said = "The label can be read from 'later' alone"
    assert said in " ".join(nw.audit(data).notes)
    assert said in " ".join(nw.compare({"t": data}, methods="knn", folds=2, repeats=1).notes)
    main(["fit", "t.csv", "-o", "m.nw", "--method", "knn"])
    assert capsys.readouterr().err.count(said) == 1
    assert not nw.fit_model(read(x=NOISE, flag=ROW % 2, label=np.sort(KIND)), method="knn").notes_


def test_an_id_of_a_thing_is_a_code_and_a_year_is_a_number():
    data = read(store_id=ROW % 7, patient_id=ROW % 20, year=1950 + ROW, label=KIND)
    assert roles(data) == {"store_id": "category", "patient_id": "id", "year": "number", "label": "label"}


def test_rows_without_a_label_are_set_aside():
    labels = [{7: None, 30: ""}.get(row, kind) for row, kind in enumerate(KIND)]
    data = read(x=NOISE, label=labels)
    assert (len(data.y), data.notes) == (58, ["set aside as having no label: 2 rows, first line 9"])
    model = nw.fit_model(NOISE[:, None], labels, method=QUICK)
    assert "2 rows, first row 7" in model.notes_[-1]
    assert model.explain(NOISE[[31], None], top=60)["row"].max() == 59


def test_one_string_is_one_text_and_no_rows_give_no_answers(capsys):
    model = nw.fit_model(SENTENCES, KIND, method=QUICK)
    assert model.predict("where is my parcel").tolist() == ["parcel"]
    assert len(model.predict([None])) == len(model.update("where is my coat", "coat").predict("coat")) == 1
    model.forget("coat")
    assert model.predict_proba([]).shape == (0, 3)
    assert model.answer(pd.DataFrame({"text": []})).columns.tolist() == ["prediction", "confidence"]
    nw.save(nw.fit_model(read(x=NOISE, z=-NOISE, label=KIND), method="knn"), "m.nw")
    pd.DataFrame({"x": [], "z": []}).to_csv("none.csv", index=False)
    assert main(["predict", "m.nw", "none.csv", "--precision", "0.5"]) == 0
    assert capsys.readouterr().out == "prediction,confidence,best_guess\n"


def test_a_quoted_reply_does_not_decide():
    rng = np.random.default_rng(0)

    def mails(kinds):
        quoted = (" ".join(rng.choice(KIND, 6)) for _ in kinds)
        return [
            f"It is about my {own}.\n\nOn Mon, 3 Jan 2022, Ann <a@example.org> wrote:\n> {others}"
            for own, others in zip(kinds, quoted, strict=True)
        ]

    assert nw.fit_model(mails(KIND[:12]), KIND[:12], method="knn").score(mails(KIND), KIND) == 1


@pytest.mark.parametrize(
    "above",
    [
        "FYI\n\n---------- Forwarded message ---------\nFrom: Bo\nDate: Mon\n\n\n",
        "Hi\nOn Mon, Bo wrote:\n> ok\n\n",
        "Hello,\n--\n",
    ],
)
def test_a_message_below_a_greeting_is_kept(above):
    assert SENTENCES[0] in own_words(above + SENTENCES[0])


def test_each_text_column_is_weighed_apart():
    rng = np.random.default_rng(0)

    def tickets():
        subjects = [" ".join([kind, *rng.choice(["a", "b", "cc", "dd", "e"], 5)]) for kind in KIND]
        return pd.DataFrame({"subject": subjects, "body": [" ".join(rng.choice(KIND, 9)) for _ in ROW]})

    nw.save(nw.fit_model(tickets(), KIND, method=QUICK), "m.nw")
    assert nw.load("m.nw").update(tickets(), KIND).score(tickets(), KIND) == 1
