"""Run every method on one split. Scaling, distances and neighbour lists are computed once for all of them."""

from time import perf_counter
from typing import Any

import numpy as np

from nearwise.coding.tuning import OutputCodeSVCCV
from nearwise.hubness.knn import HubnessKNN
from nearwise.hubness.reductions import SHARED_NEIGHBORS
from nearwise.io.modelfile import stored_size
from nearwise.model.training import Prepared, for_estimator
from nearwise.pairwise.metrics import EUCLIDEAN
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.pairwise.validation import check_rows
from nearwise.prototypes.base import take_rows
from nearwise.study.plan import Task

Record = dict[str, Any]  # JSON values: the true classes, and each method's answers and costs or its error


def run_fold(tasks: list[Task], job: tuple[int, int]) -> Record:
    task = tasks[job[0]]
    (train, test), protocol = task.splits[job[1]], task.protocol
    groups = None if task.groups is None else task.groups[train]
    y = task.classes[task.codes[train]]
    prepared = Prepared(take_rows(task.X, train), y, groups, protocol.scaling, protocol.approximate)
    queries = check_rows(prepared.preprocessor.transform(take_rows(task.test_X, test)))
    estimators = {name: prepared.build(method) for name, method in task.methods.items()}
    shared = _share(prepared.space, queries, list(estimators.values()))

    outcomes: dict[str, Any] = {}
    for name, method in task.methods.items():
        estimator = estimators.pop(name)  # so that its memory is freed once it is scored
        try:
            start = perf_counter()
            prepared.fit(method, estimator)
            fitted = perf_counter()
            answers = estimator.predict(for_estimator(estimator, queries))
            before = shared.get(type(estimator), (0.0, 0.0))
            outcomes[name] = {
                "fit_seconds": fitted - start + before[0],
                "predict_seconds": perf_counter() - fitted + before[1],
                "model_bytes": stored_size(estimator),
                "answers": np.searchsorted(task.classes, np.ravel(answers)).tolist(),
            }
        except Exception as error:  # one method's failure must not end the study
            outcomes[name] = {"error": f"{type(error).__name__}: {' '.join(str(error).split())}"}
    return {"training_rows": len(train), "truth": task.test_codes[test].tolist(), "methods": outcomes}


def _share(space: Space, queries: Space, estimators: list[Any]) -> dict[type, tuple[float, float]]:
    """Compute what several methods read. Returns the seconds, to fit and to predict, that each kind is charged."""
    start = perf_counter()
    if any(isinstance(estimator, OutputCodeSVCCV) for estimator in estimators):
        space.keep_products()
    products = perf_counter() - start
    charges: dict[type, tuple[float, float]] = {OutputCodeSVCCV: (products, 0.0)}
    voters = [each for each in estimators if isinstance(each, HubnessKNN) and each.metric == "euclidean"]
    if voters and space.metric == EUCLIDEAN:
        k = min(SHARED_NEIGHBORS if any(voter.reduction for voter in voters) else 5, len(space) - 1)
        neighbors(space, k)
        middle = perf_counter()
        neighbors(space, k, queries)
        charges[HubnessKNN] = middle - start, perf_counter() - middle
    return charges
