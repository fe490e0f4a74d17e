"""Every estimator, function and command beside its nearest peer, on generated inputs of many shapes."""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer, NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

import nearwise as nw
from benchmarks import data
from benchmarks.study import command
from benchmarks.timing import CORES, Table, apart, clock, ours

PATIENCE = 3  # a peer is stopped after this many seconds, or 1.2 times ours; its ratio is then a lower bound


def _dense(rows, features, classes, **options):
    informative = min(features, 20)
    X, y = make_classification(
        rows,
        features,
        n_informative=informative,
        n_redundant=0,
        n_classes=classes,
        class_sep=2,
        random_state=1,
        **options,
    )
    return X.astype(np.float32), y


def inputs():
    rng, (X, y) = np.random.default_rng(1), _dense(2000, 100, 10)
    topics = rng.integers(0, 10, 2000)
    words = (rng.zipf(1.3, (2000, 120)) + (rng.random((2000, 120)) < 0.3) * 997 * topics[:, None]) % 30_000
    counts = sparse.csr_matrix((np.ones(words.size), (np.arange(words.size) // 120, words.ravel())), (2000, 30_000))
    copies = rng.integers(0, 100, 2000)
    return {
        "tiny": _dense(100, 8, 3),
        "usual": (X, y),
        "10 x usual": _dense(20_000, 100, 10),
        "wide": _dense(300, 20_000, 5),
        "tall": _dense(30_000, 5, 4),
        "sparse": (normalize(counts.log1p()), topics),
        "imbalanced": _dense(2000, 100, 4, weights=[0.9, 0.06, 0.03, 0.01]),
        "duplicates": (X[copies], y[copies]),
        "unscaled": (X.astype(np.float64) * 10.0 ** rng.uniform(-2, 5, 100) + 1e4, y),
    }


def classify(model, X, y):
    test = np.arange(len(y)) % 5 == 0
    return model.fit(X[~test], y[~test]).predict(X[test]).shape


def _jobs(X):
    return CORES if X.shape[0] > 200 else None  # on tiny input, workers only slow the peer down


def _graph(X, _, k=5):
    return NearestNeighbors(n_neighbors=k, n_jobs=_jobs(X)).fit(X).kneighbors()[0].shape


def _tuned(X, y):
    scale = X.multiply(X).mean() if sparse.issparse(X) else X.var(axis=0).mean()
    grid = {"C": [1, 10, 100], "gamma": np.array([1 / 16, 1 / 4, 1, 4]) / (scale * X.shape[1])}
    return classify(GridSearchCV(SVC(), grid, n_jobs=_jobs(X)), X, y)


def _counted(X, y):
    """What a hubness-aware vote needs from scikit-learn: the training graph, and then the queries' lists."""
    return _graph(X[np.arange(len(y)) % 5 > 0], y), classify(KNeighborsClassifier(n_jobs=_jobs(X)), X, y)


def _fits(model):
    return partial(classify, model)


PAIRS = {
    "kneighbors / NearestNeighbors": (lambda X, _: nw.kneighbors(X, 5), _graph),
    "diagnose, no labels / NearestNeighbors": (lambda X, _: nw.diagnose(X), _graph),
    "HubnessKNN, majority / KNeighborsClassifier": (
        _fits(nw.HubnessKNN(vote="majority")),
        _fits(KNeighborsClassifier()),
    ),
    "HubnessKNN / the same and a graph": (_fits(nw.HubnessKNN()), _counted),
    "HubnessGraph / KNeighborsTransformer and a graph": (
        lambda X, _: nw.HubnessGraph().fit_transform(X),
        lambda X, y: (_graph(X, y, 10), KNeighborsTransformer().fit_transform(X).shape),
    ),
    "OutputCodeSVC / SVC": (_fits(nw.OutputCodeSVC()), _fits(SVC())),
    "OutputCodeSVCCV / GridSearchCV": (_fits(nw.OutputCodeSVCCV()), _tuned),
    "ShortlistSVC / OneVsRest(SVC)": (_fits(nw.ShortlistSVC()), _fits(OneVsRestClassifier(SVC()))),
    "OutputCodeClassifier / OneVsRest": (
        _fits(nw.OutputCodeClassifier(LogisticRegression())),
        _fits(OneVsRestClassifier(LogisticRegression())),
    ),
    "HubPrototypeClassifier / GridSearchCV": (_fits(nw.HubPrototypeClassifier()), _tuned),
    "NPBasirClassifier / Manhattan graph": (
        _fits(nw.NPBasirClassifier()),
        lambda X, _: NearestNeighbors(metric="manhattan", n_jobs=_jobs(X)).fit(X).kneighbors()[0].shape,
    ),
    "InsightClassifier / kNN and a graph": (_fits(nw.InsightClassifier()), _counted),
    "CondensedClassifier / kNN and a graph": (_fits(nw.CondensedClassifier()), _counted),
    "Preprocessor / StandardScaler": (
        lambda X, _: nw.Preprocessor().fit_transform(X),
        lambda X, _: StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X).shape,
    ),
    "fit_model, svm / GridSearchCV": (lambda X, y: classify(nw.Model(), X, y), _tuned),
}


def _ratio(work, peer, timer=ours):
    seconds = timer(work)[0]
    limit = max(PATIENCE, 1.2 * seconds)
    other = apart(lambda: clock(peer, 0.5)[0], limit)
    return other / seconds if other else f"> {limit / seconds:.2g}"


def sweep():
    """The peer's time over ours, fit and predict together. Above 1, nearwise is faster."""
    cases = {name: rows for name, rows in inputs().items() if name in (data.CHOSEN or [name])}
    table = Table("nearwise / peer", *cases)
    for title, pair in PAIRS.items():
        table.add(title, *(_ratio(*(partial(work, *rows) for work in pair)) for rows in cases.values()))


def sweep_rest():
    """What takes no feature matrix, and whole commands against scripts; the peer's time over ours."""
    rng = np.random.default_rng(1)
    table = Table("nearwise / peer", "tiny", "usual", "10 x usual")
    faces = [rng.random((count, 64, 64), np.float32) for count in (60, 400, 4000)]
    table.add(
        "Eigenfaces / PCA",
        *(
            _ratio(
                lambda: nw.Eigenfaces().fit_transform(X),
                lambda: PCA(48).fit_transform(X.reshape(len(X), -1)).shape,
            )
            for X in faces
        ),
    )

    def by_scipy(scores):
        pairs = [(a, b) for a in scores for b in scores if a < b]
        return stats.friedmanchisquare(*scores.to_numpy().T)[0], [
            stats.wilcoxon(scores[a], scores[b])[1] for a, b in pairs
        ]

    tables = [pd.DataFrame(rng.random(shape)) for shape in ((8, 3), (30, 8), (300, 8))]
    table.add(
        "rank / SciPy",
        *(_ratio(lambda: nw.rank(each, test="wilcoxon"), lambda: by_scipy(each)) for each in tables),
    )
    read = (
        "import pandas as pd, joblib, sys; t = pd.read_csv(sys.argv[1]); y = t.pop('label'); m = sys.argv[1] + '.pkl'; "
    )
    scripts = {
        "fit --method svm": "from sklearn.svm import SVC; from sklearn.model_selection import GridSearchCV as G; "
        "s = 1 / t.var().sum(); grid = {'C': [1, 10, 100], 'gamma': [s / 16, s / 4, s, 4 * s]}; "
        "G(SVC(), grid, cv=3, n_jobs=-1 if len(y) > 200 else None).fit(t, y)",
        "predict": "print(*joblib.load(m).predict(t))",
        "diagnose": "from sklearn.neighbors import NearestNeighbors as N; N().fit(t).kneighbors()",
    }
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for name, (X, y) in list(inputs().items())[:3]:
            paths.append(f"{folder}/{name}.csv")
            pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(paths[-1], index=False)
            subprocess.run(
                [
                    sys.executable,
                    "-c",
                    read + "from sklearn.svm import SVC; joblib.dump(SVC().fit(t, y), m)",
                    paths[-1],
                ]
            )
        words = {
            "fit --method svm": lambda path: ["fit", path, "--method", "svm", "-o", f"{path}.nw"],
            "predict": lambda path: ["predict", f"{path}.nw", path],
            "diagnose": lambda path: ["diagnose", path, "--no-label", "--ignore", "label"],
        }
        for title, script in scripts.items():
            run = partial(subprocess.run, capture_output=True, check=True)
            ratios = (
                _ratio(
                    lambda: command(*words[title](path)),
                    lambda: run([sys.executable, "-c", read + script, path]).returncode,
                )
                for path in paths
            )
            table.add(f"nearwise {title} / a script", *ratios)


SECTIONS = [sweep, sweep_rest]
