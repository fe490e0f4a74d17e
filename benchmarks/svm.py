"""The SVM beside scikit-learn's and intelex's."""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from benchmarks import data
from benchmarks.timing import CORES, Table, apart, clock, fastest, libraries, ours, peak_gb, percent
from nearwise import OutputCodeSVC, OutputCodeSVCCV

SETS = ["isolet", "usps", "letter", "banking77", "clinc150", "fashion-10000"]


def peer_svc(package, **options):
    return import_module(f"{package}.svm").SVC(**options)


def fit_and_predict(timer, model, X, y, queries, truth):
    fit = timer(lambda: model.fit(X, y))
    predict = timer(lambda: model.predict(queries))
    return fit[0], predict[0], np.mean(predict[1] == truth)


def all_pairs(sets=SETS):
    """Fit and predict against SVC, C = 10; seconds."""
    table = Table("set", "fit", "peer", "", "ratio", "predict", "peer", "", "ratio", "accuracy", "peer")
    for name in data.names(sets):
        rows = data.split(name)
        fit, predict, accuracy = fit_and_predict(ours, OutputCodeSVC(code="all_pairs", C=10), *rows)
        peers = {
            peer: apart(lambda: fit_and_predict(clock, peer_svc(package, C=10), *rows))
            for peer, package in libraries().items()
        }
        cells = []
        for i, seconds in enumerate((fit, predict)):
            least, peer = min((run[i], peer) for peer, run in peers.items() if run)
            cells += [seconds, least, peer, least / seconds]
        table.add(name, *cells, percent(accuracy), percent(peers[cells[2]][2]))
    table.geometric_means(4, 8)


def sparse_text():
    """The same on sparse TF-IDF rows."""
    all_pairs(["la1", "fbis"])


def one_per_class():
    """Fit against OneVsRestClassifier(SVC), C = 10; seconds. Accuracy is on 1,000 test rows."""
    table = Table("set", "fit", "peer", "", "ratio", "accuracy", "peer")
    for name in data.names(SETS):
        X, y, queries, truth = data.split(name)
        seconds, model = ours(lambda: OutputCodeSVC(C=10).fit(X, y))

        def peer(package):
            # intelex uses every core in one fit; libsvm needs a process for each.
            wrapped = OneVsRestClassifier(peer_svc(package, C=10), n_jobs=CORES if package == "sklearn" else None)
            return clock(lambda: wrapped.fit(X, y))[0], wrapped.score(queries[:1000], truth[:1000])

        least, who, accuracy = fastest({who: partial(peer, package) for who, package in reversed(libraries().items())})
        table.add(
            name,
            seconds,
            least,
            who,
            least / seconds,
            percent(model.score(queries[:1000], truth[:1000])),
            percent(accuracy),
        )
    table.geometric_means(4)


def grid():
    """A 4 x 4 grid with 5 folds on 4,000 rows, all pairs, against GridSearchCV(SVC); seconds."""
    table = Table("set", "search", "peer", "", "ratio", "best score", "peer")
    for name in data.names(SETS):
        X, y = data.sample(*data.split(name)[:2], 4000)
        Cs = [0.1, 1, 10, 100]
        gammas = list(np.array([0.25, 1, 4, 16]) / (X.shape[1] * X.var()))
        seconds, model = ours(lambda: OutputCodeSVCCV(Cs=Cs, gammas=gammas, code="all_pairs").fit(X, y))

        def peer(package):
            search = GridSearchCV(peer_svc(package), {"C": Cs, "gamma": gammas}, n_jobs=CORES)
            return clock(lambda: search.fit(X, y).best_score_)

        least, who, score = fastest({who: partial(peer, package) for who, package in libraries().items()})
        table.add(name, seconds, least, who, least / seconds, percent(model.best_score_), percent(score))
    table.geometric_means(4)


def large():
    """All 60,000 rows of Fashion-MNIST, all pairs, C = 10."""
    table = Table("library", "fit, s", "peak, GB", "accuracy")

    def measure(build):
        X, y, queries, truth = data.split("fashion-60000")
        build().fit(X[:500], y[:500])
        seconds, model = clock(lambda: build().fit(X, y))
        return seconds, peak_gb(), percent(model.score(queries, truth))

    table.add("nearwise", *apart(lambda: measure(lambda: OutputCodeSVC(code="all_pairs", C=10))))
    who, package = list(libraries().items())[-1]
    table.add(who, *apart(lambda: measure(lambda: peer_svc(package, C=10))))


def small():
    """Iris, against scikit-learn; microseconds."""
    (X, y) = load_iris(return_X_y=True)
    table = Table("estimator", "fit", "predict one row")
    for model in (OutputCodeSVC(), OutputCodeSVC(code="all_pairs"), SVC()):
        works = (
            lambda: [model.fit(X, y) for _ in range(100)],
            lambda: [model.predict(X[:1]) for _ in range(100)],
        )
        table.add(repr(model), *(round(ours(work)[0] * 1e4) for work in works))


def probabilities():
    """Test log loss with default C, against CalibratedClassifierCV(SVC(), ensemble=False)."""
    kinds = [(code, way) for code in ("opc", "all_pairs") for way in (True, "coupling")]
    table = Table("set", *(f"{code}, {way}" for code, way in kinds), "peer")
    for name in data.names(["isolet", "banking77"]):
        X, y, queries, truth = data.split(name)
        models = [OutputCodeSVC(code=code, probability=way) for code, way in kinds]
        models.append(CalibratedClassifierCV(SVC(), ensemble=False, n_jobs=CORES))
        table.add(
            name,
            *(apart(lambda: log_loss(truth, model.fit(X, y).predict_proba(queries))) for model in models),
        )


SECTIONS = [all_pairs, one_per_class, grid, sparse_text, large, small, probabilities]
