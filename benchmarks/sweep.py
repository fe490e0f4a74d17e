"""Every estimator and function beside its nearest peer, on generated inputs. A peer with † does less work."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import (
    KNeighborsClassifier,
    KNeighborsTransformer,
    NearestNeighbors,
    NeighborhoodComponentsAnalysis,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

import nearwise as nw
from benchmarks import data
from benchmarks.timing import CORES, Table, apart, clock, ours

PATIENCE = 3  # a peer is stopped after this many seconds, or 2.2 times ours; its ratio is then a lower bound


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


def _label_issues(X, y):
    from cleanlab.filter import find_label_issues

    learner = make_pipeline(StandardScaler(with_mean=not sparse.issparse(X)), LogisticRegressionCV(Cs=3, cv=3))
    return find_label_issues(y, cross_val_predict(learner, X, y, method="predict_proba"), n_jobs=1).shape


def _clustered(X, y):
    return [KMeans(np.sum(y == each) // 10 + 1).fit(X[y == each]).n_iter_ for each in np.unique(y)]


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
    "HubnessGraph / KNeighborsTransformer and a graph †": (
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
    "NPBasirClassifier / Manhattan graph †": (
        _fits(nw.NPBasirClassifier()),
        lambda X, _: NearestNeighbors(metric="manhattan", n_jobs=_jobs(X)).fit(X).kneighbors()[0].shape,
    ),
    "InsightClassifier / kNN and a graph": (_fits(nw.InsightClassifier()), _counted),
    "CondensedClassifier / kNN and a graph †": (_fits(nw.CondensedClassifier()), _counted),
    "Preprocessor / StandardScaler †": (
        lambda X, _: nw.Preprocessor().fit_transform(X),
        lambda X, _: StandardScaler(with_mean=not sparse.issparse(X)).fit_transform(X).shape,
    ),
    "Model, svm / GridSearchCV †": (_fits(nw.Model("svm")), _tuned),
    "Model / GridSearchCV †": (_fits(nw.Model()), _tuned),
    "LearnedDistance / NeighborhoodComponentsAnalysis †": (
        lambda X, y: nw.LearnedDistance().fit_transform(X, y),
        lambda X, y: NeighborhoodComponentsAnalysis().fit_transform(X.toarray() if sparse.issparse(X) else X, y).shape,
    ),
    "audit / cleanlab on a tuned logistic regression": (nw.audit, _label_issues),
    "reduce_dataset, medoids / KMeans in each class": (partial(nw.reduce_dataset, method="medoids"), _clustered),
}


def ratio(work, peer):
    seconds = ours(work)[0]
    limit = max(PATIENCE, 2.2 * seconds)
    other = apart(lambda: clock(peer, 0.5)[0], limit)
    return other / seconds if other else f"> {limit / seconds:.2g}"


def sweep():
    """The peer's time over ours, fit and predict together. Above 1, nearwise is faster."""
    cases = {name: rows for name, rows in inputs().items() if name in (data.CHOSEN or [name])}
    table = Table("nearwise / peer", *cases)
    for title, pair in PAIRS.items():
        table.add(title, *(ratio(*(partial(work, *rows) for work in pair)) for rows in cases.values()))


def sweep_rest():
    """What takes no feature matrix; the peer's time over ours."""
    rng = np.random.default_rng(1)
    table = Table("nearwise / peer", "tiny", "usual", "10 x usual")
    faces = [rng.random((count, 64, 64), np.float32) for count in (60, 400, 4000)]
    table.add(
        "Eigenfaces / PCA",
        *(
            ratio(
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
        "rank / SciPy †",
        *(ratio(lambda: nw.rank(each, test="wilcoxon"), lambda: by_scipy(each)) for each in tables),
    )


SECTIONS = [sweep, sweep_rest]
