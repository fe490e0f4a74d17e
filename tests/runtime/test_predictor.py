import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import nearwise as nw


@pytest.mark.parametrize("kind", ["table", "texts"])
def test_the_default_model_answers_without_scikit_learn_or_numba(table, tickets, tmp_path, kind):
    X, y = table if kind == "table" else (pd.DataFrame({"text": tickets[0]}), tickets[1])
    model = nw.fit_model(X, y)
    nw.save(model, tmp_path / "m.nw")
    X[:20].to_csv(tmp_path / "new.csv", index=False)
    blocked = (
        "import sys; sys.modules.update(sklearn=None, numba=None); from nearwise.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", blocked, "predict", "m.nw", "new.csv", "--coverage", "0.9", "--explain"]
    with Path(tmp_path, "out.csv").open("w") as out:
        subprocess.run(command, cwd=tmp_path, stdout=out, check=True)
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].tolist() == model.predict(X[:20]).tolist()
