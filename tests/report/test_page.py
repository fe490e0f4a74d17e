import re

import numpy as np
import pandas as pd

import nearwise as nw
from nearwise.study.tables import latex, markdown

NASTY = "<b>&$1_$"


def test_users_text_stays_text_and_the_page_loads_nothing(blobs, tmp_path):
    labels = np.array([NASTY, "<script>alert(1)</script>", "名前", "d", "e"])[blobs[1]]
    for names in ([NASTY], [NASTY, "other"]):
        study = nw.compare(dict.fromkeys(names, (blobs[0], labels)), methods={NASTY: "knn", "hw": "hw"}, repeats=1)
        nw.write_report(study, tmp_path / "report.html", f"nearwise compare '{NASTY}'")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert not re.search(r"<script|<b>&|https?:|src=", page)
        assert "&lt;b&gt;&amp;$1_$" in page
        assert page.index('class="verdict"') < page.index("<svg") < page.index("<table")
        assert page.count("<svg") == 2 + len(names)


def test_markdown_and_latex_keep_text_as_text():
    table = pd.DataFrame({"method": [f"{NASTY}|\\"], "accuracy %": ["9.5"]})
    assert markdown(table).splitlines()[1:] == ["| --- | ---: |", r"| \<b\>\&\$1\_\$\|\\ | 9.5 |"]
    assert r"\textless{}b\textgreater{}\&\$1\_\$\textbar{}\textbackslash{} & 9.5" in latex(table)
