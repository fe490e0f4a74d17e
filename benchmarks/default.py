"""The default model beside its peers: errors on the check sets, speed on large ones, and the truth of its estimate."""

import time
import tracemalloc
from functools import cache, partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, train_test_split

import nearwise as nw
from benchmarks import data
from benchmarks.study import tuned_svc
from benchmarks.timing import CORES, Table, apart, clock, ours, peak_gb, percent
from nearwise.kernel.candidates import HEADS
from nearwise.kernel.distances import DISTANCES
from nearwise.selection.weights import ensemble_selection

CHECK_SETS = [
    *("banana", "flare", "german", "kr-vs-k", "nursery", "saheart", "spectfheart", "arcene", "letter", "lymphoma"),
    *("pendigits", "satimage", "hypothyroid", "soybean", "la1", "banking77", "clinc150"),
]


@cache
def splits(name):
    """Three times: two thirds of the raw rows, at most 1,000, to train on, and up to 3,000 others to test on."""
    rows = nw.read_dataset(data.find(name))
    X, y, found = rows.X, np.unique(rows.y, return_inverse=True)[1], []
    for seed in range(3):
        count = min(1000, 2 * len(y) // 3)
        stratify = y if np.bincount(y).min() > 1 else None
        train, test = train_test_split(np.arange(len(y)), train_size=count, random_state=seed, stratify=stratify)
        take = X.iloc if hasattr(X, "iloc") else X
        found.append((take[train], y[train], take[test[:3000]], y[test[:3000]]))
    return found


def tuned_logistic(X, y, Cs=(0.1, 1, 10, 100)):
    return GridSearchCV(LogisticRegression(max_iter=1000), {"C": Cs}, cv=3, n_jobs=CORES).fit(X, y)


def _peers():
    from lightgbm import LGBMClassifier

    return {
        "logistic": tuned_logistic,
        "SVC": tuned_svc,
        "ExtraTrees": ExtraTreesClassifier(300, n_jobs=CORES, random_state=0).fit,
        "LightGBM": LGBMClassifier(n_jobs=CORES, verbose=-1).fit,
    }


def measured(name, fit, scaled=False, count=3):
    """Mean error and seconds. A peer gets the rows as our `Preprocessor` gives them."""
    found = []
    for X, y, queries, truth in splits(name)[:count]:
        if scaled:
            X, queries = map(nw.Preprocessor().fit(X).transform, (X, queries))
            X, queries = (each if hasattr(each, "nnz") else each.astype(np.float64) for each in (X, queries))
        start = time.perf_counter()
        model = fit(X, y)
        seconds = time.perf_counter() - start
        found.append((np.mean(model.predict(queries) != truth), seconds, getattr(model, "estimate_", None) or 0))
    return np.mean(found, axis=0)


def geometric(errors):
    return float(np.exp(np.mean(np.log(np.add(errors, 0.005)))))


def check_sets():
    """The default model against the best, for each set, of four peers; accuracy in percent."""
    table = Table("set", "nearwise", "estimate", *_peers(), "gap to best", "error ratio", "seconds", "the peers'")
    nw.fit_model(*splits("banana")[0][:2])
    for name in data.names(CHECK_SETS):
        error, seconds, estimate = measured(name, nw.fit_model)
        errors, times, _ = np.transpose([measured(name, fit, scaled=True) for fit in _peers().values()])
        shares = (percent(each) for each in (1 - error, estimate, *(1 - errors)))
        table.add(
            name,
            *shares,
            percent(errors.min() - error),
            geometric(error) / geometric(errors.min()),
            seconds,
            times.sum(),
        )
    table.geometric_means(8, 9, 10)


def kernel_ablation():
    """The default model without each part: errors on one split of each check set, as a ratio to the whole."""
    kernels = {head.kernel for head in HEADS}
    variants = {
        "plain distance only": {"distance": "plain"},
        "Gaussian kernels only": {"kernel": "rbf"},
    }
    for word in ("ranked", "weighted", "focused", "projected", "whitened", "spherical"):
        variants[f"no {word} distances"] = {"distance": [name for name in DISTANCES if word not in name]}
    variants |= {f"no {name} kernel": {"kernel": sorted(kernels - {name})} for name in sorted(kernels - {"rbf"})}

    def error(options):
        def fit(X, y):
            return nw.fit_model(X, y, method=nw.LearnedKernelClassifier(**options))

        return geometric([measured(name, fit, count=1)[0] for name in data.names(CHECK_SETS)])

    table, whole = Table("variant", "error ratio"), error({})
    for title, options in variants.items():
        table.add(title, error(options) / whole)
    with patch("nearwise.training.on_folds.ensemble_selection", partial(ensemble_selection, most=1)):
        table.add("no blend", error({}) / whole)


def check_prototypes():
    """Prototypes at a tenth of the rows against HIKNN on all, on the check sets."""
    methods = {
        "HIKNN": "hiknn",
        "prototypes, plain distance": nw.HubPrototypeClassifier(distance="plain"),
        "prototypes": "prototypes",
    }
    table = Table("set", *methods)
    for name in data.names(CHECK_SETS):
        errors = (measured(name, lambda X, y: nw.fit_model(X, y, method=method))[0] for method in methods.values())
        table.add(name, *(percent(1 - error) for error in errors))
    table.add("mean", *(f"{np.mean([float(line[j]) for line in table.lines]):.2f}" for j in (1, 2, 3)))


def balanced():
    """Balanced accuracy on hypothyroid, with --goal balanced, beside class-weighted gradient boosting."""
    table = Table("split", "default goal", "balanced", "HistGradientBoosting")
    rows = nw.read_dataset(data.find("hypothyroid"))
    common = np.flatnonzero(rows.y != "secondary_hypothyroid")  # its two rows cannot be both learnt and tested
    for seed in range(5):
        train, test = train_test_split(common, test_size=1 / 3, random_state=seed, stratify=rows.y[common])
        X, y, queries = rows.X.iloc[train], rows.y[train], rows.X.iloc[test]
        models = [nw.fit_model(X, y, goal=goal) for goal in ("accuracy", "balanced")]
        models.append(
            HistGradientBoostingClassifier(class_weight="balanced", random_state=0).fit(X.dropna(axis=1, how="all"), y)
        )
        answers = [m.predict(queries[list(m.feature_names_in_)]) for m in models]
        table.add(seed, *(percent(balanced_accuracy_score(rows.y[test], each)) for each in answers))
    table.add("mean", *(f"{np.mean([float(line[j]) for line in table.lines]):.2f}" for j in (1, 2, 3)))


def default_speed():
    """The default fit on all rows, beside tuned logistic regression, the untuned SVM and intelex's SVC."""
    table = Table("set", "model", "fit, s", "predict, s", "accuracy", "peak GB")
    for name in data.names(["banking77", "clinc150", "isolet", "fashion-60000"]):
        X, y, queries, truth = data.split(name)
        fits = {
            "nearwise": nw.fit_model,
            "intelex SVC": lambda X, y: import_module("sklearnex.svm").SVC(C=10).fit(X, y),
        }
        if not name.startswith("fashion"):
            fits |= {
                "logistic": lambda X, y: tuned_logistic(X, y, (1, 10, 100)),
                "untuned SVM": nw.OutputCodeSVC(C=10).fit,
            }

        def run(fit):
            fit(X[:: len(X) // 1000], y[:: len(X) // 1000])  # so that imports and compiling are not timed
            seconds, model = clock(lambda: fit(X, y))
            asking, answers = ours(lambda: model.predict(queries))
            return seconds, asking, percent(np.mean(answers == truth)), peak_gb()

        for title, fit in fits.items():
            table.add(name, title, *apart(lambda: run(fit)))


def default_scale():
    """The default fit on generated rows; the memory is the peak beside the rows themselves."""
    table = Table("rows", "classes", "seconds", "accuracy", "estimate", "GB", "solver")
    for classes, rows in ((10, 10_000), (10, 100_000), (10_000, 10), (10_000, 100)):

        def run():
            X, y, queries, truth = data.blobs(classes, rows, 64)
            tracemalloc.start()
            seconds, model = clock(lambda: nw.fit_model(X, y), 1e-9)
            memory, solver = (
                tracemalloc.get_traced_memory()[1] / 2**30,
                type(model.estimator_.blend_.members[0].machine).__name__,
            )
            return (
                seconds,
                percent(model.score(queries[:20_000], truth[:20_000])),
                percent(model.estimate_),
                memory,
                solver,
            )

        table.add(f"{classes * rows:,}", f"{classes:,}", *apart(run))


SECTIONS = [check_sets, kernel_ablation, check_prototypes, balanced, default_speed, default_scale]
