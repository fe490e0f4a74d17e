"""Every command beside a scikit-learn script for the same job; both are whole processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.study import command
from benchmarks.sweep import inputs, ratio
from benchmarks.timing import Table

READ = "import pandas as pd, joblib, sys; f = sys.argv[1]; t = pd.read_csv(f); y = t.pop('label'); "
TUNED = (
    "from sklearn.svm import SVC; from sklearn.model_selection import GridSearchCV as G; "
    "s = 1 / t.var().sum(); grid = {'C': [1, 10, 100], 'gamma': [s / 16, s / 4, s, 4 * s]}; "
    "m = G(SVC(), grid, cv=3, n_jobs=-1 if len(y) > 200 else None); "
)
# Our words, where F is the file; and the script.
TABLES = {
    "fit --method svm †": ("fit F --method svm -o F.nw", TUNED + "m.fit(t, y)"),
    "fit †": ("fit F -o F.nw", TUNED + "m.fit(t, y)"),
    "predict": ("predict F.nw F", "print(*joblib.load(f + '.pkl').predict(t))"),
    "update †": ("update F.nw F.new.csv -o F.2.nw", "joblib.dump(joblib.load(f + '.pkl').fit(t, y), f + '.2.pkl')"),
    "diagnose": (
        "diagnose F --no-label --ignore label",
        "from sklearn.neighbors import NearestNeighbors as N; N().fit(t).kneighbors()",
    ),
    "audit": (
        "audit F -o F.found.csv",
        "from cleanlab.classification import CleanLearning as C; "
        "from sklearn.linear_model import LogisticRegressionCV as L; C(L(Cs=3, cv=3)).find_label_issues(t, y)",
    ),
    "reduce": (
        "reduce F --method medoids -o F.few.csv",
        "from sklearn.cluster import KMeans as K; [K(len(g) // 10 + 1).fit(g) for _, g in t.groupby(y)]",
    ),
    "compare --methods svm,knn †": (
        "compare F --methods svm,knn --repeats 1 --overwrite --out F.study",
        TUNED + "from sklearn.model_selection import cross_val_score as c; "
        "from sklearn.neighbors import KNeighborsClassifier as K; c(m, t, y); c(K(), t, y); m.fit(t, y)",
    ),
}
TEXTS = (
    "from sklearn.feature_extraction.text import TfidfVectorizer as V; from sklearn.pipeline import make_union as U; "
    "from sklearn.linear_model import LogisticRegressionCV as L; "
    "X = U(V(ngram_range=(1, 2)), V(analyzer='char_wb', ngram_range=(2, 5))).fit_transform(t['text']); "
    "L(Cs=3, cv=3).fit(X, y)"
)
PHOTOS = (
    "import pandas as pd, numpy as np, sys, pathlib; from PIL import Image; "
    "p = sorted(pathlib.Path(sys.argv[1]).glob('*/*')); y = [each.parent.name for each in p]; "
    "t = pd.DataFrame(np.array([np.ravel(Image.open(each)) / 255 for each in p])); " + TUNED + "m.fit(t, y)"
)


def _script(code, path):
    return subprocess.run([sys.executable, "-c", code, path], capture_output=True, check=True).returncode


def _line(title, words, code, paths):
    def cell(path):
        return ratio(lambda: command(*words.replace("F", path).split()), lambda: _script(code, path))

    return f"nearwise {title} / a script", *map(cell, paths)


def _tables(folder):
    for number, (X, y) in enumerate(list(inputs().values())[:3]):
        rows, path = pd.DataFrame(X).add_prefix("x").assign(label=y), f"{folder}/{number}.csv"
        rows.to_csv(path, index=False)
        rows[:20].assign(x0=rows["x0"] + 1).to_csv(f"{path}.new.csv", index=False)
        _script(READ + "from sklearn.svm import SVC; joblib.dump(SVC().fit(t, y), f + '.pkl')", path)
        yield path


def _texts(folder, rng):
    vocabulary = np.array(["".join(rng.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(5000)])
    for count in (100, 2000, 20_000):
        y = np.arange(count) % 10
        words = (rng.zipf(1.3, (count, 12)) + (rng.random((count, 12)) < 0.3) * 97 * y[:, None]) % 5000
        pd.DataFrame({"text": map(" ".join, vocabulary[words]), "label": y}).to_csv(
            f"{folder}/t{count}.csv", index=False
        )
        yield f"{folder}/t{count}.csv"


def _photos(folder, rng):
    looks = rng.random((10, 8, 8, 3))
    for count in (60, 400, 4000):
        for number in range(count):
            (path := Path(f"{folder}/p{count}/{number % 10}/{number}.jpg")).parent.mkdir(parents=True, exist_ok=True)
            pixels = np.uint8(50 * looks[number % 10] + 200 * rng.random((8, 8, 3)))
            Image.fromarray(pixels).resize((64, 64)).save(path)
        yield f"{folder}/p{count}"


def sweep_commands():
    """Whole commands, with the built-in encoders; the script's time over ours."""
    table, rng = Table("nearwise / peer", "tiny", "usual", "10 x usual"), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        paths, fit = list(_tables(folder)), "fit F --encoder builtin -o F.nw"
        for title, (words, code) in TABLES.items():
            table.add(*_line(title, words, READ + code, paths))
        table.add(*_line("fit, texts", fit, READ + TEXTS, _texts(folder, rng)))
        table.add(*_line("fit, photos †", fit, PHOTOS, _photos(folder, rng)))


SECTIONS = [sweep_commands]
