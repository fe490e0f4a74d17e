import re

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.metrics import precision_recall_fscore_support

import nearwise as nw
from nearwise.study.tables import markdown

NASTY = "<b>&$1_$"


def test_users_text_stays_text_and_the_page_loads_nothing(blobs, tmp_path):
    labels = np.array([NASTY, "<script>alert(1)</script>", "名前", "d", "e"])[blobs[1]]
    for names in ([NASTY], [NASTY, "other"]):
        study = nw.compare(dict.fromkeys(names, (blobs[0], labels)), methods={NASTY: "knn", "hw": "hw"}, repeats=1)
        nw.write_report(study, tmp_path / "report.html", f"nearwise compare '{NASTY}'")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert not re.search(r"<script|<b>&\$|https?:|src=", page)
        assert "&lt;b&gt;&amp;$1_$" in page
        assert page.index('class="verdict"') < page.index("<table") < page.index("<svg")
        assert page.count("<svg") == (8 if len(names) == 1 else 4)


def test_markdown_keeps_text_as_text():
    table = pd.DataFrame({"method": [f"{NASTY}|\\"], "accuracy %": ["9.5"]})
    assert markdown(table).splitlines()[1:] == ["| --- | ---: |", r"| \<b\>\&\$1\_\$\|\\ | 9.5 |"]


def test_the_table_for_a_paper(blobs, tmp_path):
    X, y = blobs[:2]
    methods = {f"{NASTY}|\\": "hiknn", "guess": "largest-class"}
    nw.compare({"one": (X, y)}, methods=methods, repeats=1).write_tables(tmp_path)
    lines = (tmp_path / "scores.tex").read_text(encoding="utf-8").splitlines()
    assert [lines[i] for i in (1, 3, -2)] == [r"\toprule", r"\midrule", r"\bottomrule"]
    assert lines[4].startswith(r"\textbf{\textless{}b\textgreater{}\&\$1\_\$\textbar{}\textbackslash{}} & \textbf{")
    assert (r"$\pm$" in lines[4], lines[4].endswith(r"1.00 \\"), "textbf" in lines[5]) == (True, True, False)
    sets, tests = (dict.fromkeys("ab", (X[part], y[part])) for part in (slice(0, 100), slice(100, None)))
    nw.compare(sets, methods=methods, test=tests).write_tables(tmp_path)
    text = (tmp_path / "scores.tex").read_text(encoding="utf-8")
    assert r"mean rank & \textbf{1.00} & 2.00" in text
    assert r"\pm" not in text


def test_classes_that_are_never_predicted_are_named(blobs):
    X, y = blobs[:2]
    study = nw.compare({"rare": (X, np.where(np.arange(len(y)) % 60, y.astype(str), "rare"))}, methods="knn", repeats=1)
    truth, answers = study.only.answers()
    table = study.only.classes().set_index("class").loc[study.only.plan.labels]
    precision, recall = precision_recall_fscore_support(truth, answers, zero_division=np.nan)[:2]
    np.testing.assert_allclose(table[["precision", "recall"]].T, [precision, recall])
    assert "never predicts 'rare'" in study.next_steps()[-1]


def test_the_confusions_of_many_classes_show_the_worst():
    X, y = make_blobs(600, 10, centers=60, random_state=0)
    X[y == 41] += X[y == 7].mean(axis=0) - X[y == 41].mean(axis=0)
    names = [
        text.get_text() for text in nw.plot_confusions(nw.compare({"many": (X, y)}, methods="knn")).get_yticklabels()
    ]
    assert (len(names), abs(names.index("7") - names.index("41"))) == (20, 1)
