"""Run methods on one split. Scaling, distances and neighbour lists are computed once for all of them."""

from collections.abc import Mapping
from contextlib import suppress
from time import perf_counter
from typing import NamedTuple

import pandas as pd

from nearwise.data.rows import Rows
from nearwise.errors import InputError
from nearwise.estimator import Needs
from nearwise.io.modelfile import stored_size
from nearwise.pairwise.metrics import Metric
from nearwise.pairwise.neighbors import neighbors
from nearwise.pairwise.space import Space
from nearwise.progress import listening
from nearwise.runtime.inputs import Inputs
from nearwise.selection.folds import queries_for
from nearwise.selection.problem import Problem
from nearwise.study.plan import Task
from nearwise.study.records import Fold, Outcome
from nearwise.training.methods import Recipe


class Job(NamedTuple):
    task: int
    fold: int
    methods: tuple[str, ...]


class Seconds(NamedTuple):
    fit: float = 0.0
    predict: float = 0.0


def run_fold(tasks: list[Task], job: Job) -> Fold:
    task = tasks[job.task]
    train, test = task.splits[job.fold]
    with listening(None):
        problem = Problem.of(task.data if len(train) == len(task.data) else task.data.subset(train), task.scaling)
        rows = task.design.rows.take(test)
        queries = queries_for(problem, rows)
        needs = {name: task.recipes[name].needs for name in job.methods}
        shared = _share(problem.inputs.space, queries.space, needs)
        classes = pd.Index(task.data.classes, object)
        outcomes = {name: _outcome(problem, rows, queries, task.recipes[name], shared[name], classes) for name in needs}
    return Fold(len(train), task.design.codes[test].tolist(), outcomes)


def _outcome(
    problem: Problem, rows: Rows, queries: Inputs, recipe: Recipe, shared: Seconds, classes: pd.Index
) -> Outcome:
    try:
        start = perf_counter()
        scorer, fitted = recipe.trainer.fit(problem)
        middle = perf_counter()
        own = queries if fitted.features is problem.features else queries_for(fitted, rows)
        answers = scorer.winners(own)
        seconds = middle - start + shared.fit, perf_counter() - middle + shared.predict
        if len(answers) != len(queries):
            raise ValueError(f"it gave {len(answers)} answers for {len(queries)} rows")
        return Outcome(classes.get_indexer(answers).tolist(), *seconds, stored_size(scorer))
    except Exception as error:  # one method's failure must not end the study
        return Outcome(error=f"{type(error).__name__}: {' '.join(str(error).split())}")


def _share(space: Space, queries: Space, needs: Mapping[str, Needs]) -> dict[str, Seconds]:
    """Compute what several methods read. Each method is charged the seconds of all that it reads."""
    start = perf_counter()
    if any(each.products for each in needs.values()):
        space.keep_products()
    products = perf_counter() - start
    charges = {name: Seconds(products if each.products else 0.0) for name, each in needs.items()}
    for metric in dict.fromkeys((each.metric, each.p) for each in needs.values() if each.neighbors):
        readers = {
            name: each.neighbors for name, each in needs.items() if each.neighbors and (each.metric, each.p) == metric
        }
        with suppress(InputError):  # the methods themselves will report it
            own, k = space.under(Metric.named(*metric)), min(max(readers.values()), len(space) - 1)
            start = perf_counter()
            neighbors(own, k)
            middle = perf_counter()
            neighbors(own, k, queries)
            before = 0.0 if own.products is None else products
            charges |= dict.fromkeys(readers, Seconds(middle - start + before, perf_counter() - middle))
    return charges
