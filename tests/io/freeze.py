"""Write the model files of today's format version, with their answers. Run it only until that version is released."""

import json
import shutil
from unittest.mock import patch

import numpy as np


def models():
    from test_released import labelled

    import nearwise as nw
    from nearwise.kernel import sizes

    def fit(kind, count, classes=(0, 1, 2), **options):
        return nw.fit_model(*labelled(kind, 0, count, classes), encoder="builtin", **options)

    counts = {"rows": 45, "counts": 30, "table": 45, "texts": 30, "mixed": 30, "grey": 6, "colour": 9, "cells": 30}
    for kind, count in counts.items():
        yield f"{kind}-default", fit(kind, count, reject=0.1)
    yield "table-balanced", fit("table", 48, (0, 0, 1, 2), goal="balanced", groups=np.arange(48) // 2)
    yield "rows-softmax", fit("rows", 45, method=nw.LearnedKernelClassifier(kernel="linear"))
    yield "rows-ranked", fit("rows", 45, method=nw.LearnedKernelClassifier(distance=["ranked-projected"]))
    yield "rows-spherical", fit("rows", 45, method=nw.LearnedKernelClassifier(distance="spherical"))
    solvers = {"per-class": {}, "pairs": {"MOST_WHOLE": 30}, "shortlist": {"CENTRES": 2}}
    for name, limits in (solvers | {"centres": {"MOST_SVM_ROWS": 30, "CENTRES": 12}}).items():
        with patch.multiple(sizes, MOST_FOLDED=30, MOST_EXACT=30, **limits):
            yield f"rows-{name}", fit("rows", 120, (0, 1, 2, 3), method="kernel", reject=0.1)
    yield "texts-updated", fit("texts", 30).update(*labelled("texts", 100, 103, (3,)))
    yield "rows-unlabelled", fit("rows", 24, unlabelled=labelled("rows", 200, 240)[0])
    for method in ("logistic", "boosting", "largest-class", "svm", "hiknn"):
        yield f"table-{method}", fit("table", 75, method=method, reject=0.1)


def freeze():
    from test_released import HERE, answers_of

    import nearwise as nw
    from nearwise.io.document import VERSION

    folder, lines = HERE / f"version{VERSION}", []
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, model in models():
        nw.save(model, folder / f"{name}.nw")
        answers = json.loads(json.dumps(answers_of(model, name)), parse_float=lambda number: round(float(number), 6))
        lines.append(f"{json.dumps(name)}: {json.dumps(answers)}")
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    freeze()
