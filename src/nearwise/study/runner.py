"""Run a study, or open one that was run before."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from nearwise.errors import InputError
from nearwise.pairwise.settings import settings
from nearwise.study.fold import Record, run_fold
from nearwise.study.folder import Folder
from nearwise.study.plan import Protocol, Task, tasks_for
from nearwise.study.results import Study
from nearwise.study.trial import Trial

Progress = Callable[[int, int], None]


def compare(
    datasets: Any,
    *,
    methods: Any = None,
    folds: int = 5,
    repeats: int | None = None,
    test: Any = None,
    per_class: int | None = None,
    scaling: str = "auto",
    approximate: bool = False,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Study:
    """Score methods on the same splits of one data set or many. Scaling and tuning see training rows only.

    Parameters
    ----------
    datasets : {name: (X, y)}, {name: (X, y, groups)}, or one or a list of what `read_dataset` gives
        Rows of one group, and exact copies, stay on one side of each split.
    methods : list of names and scikit-learn estimators, or a dict that names them
        By default, all the usual methods that the data's size allows.
    folds, repeats : int
        Stratified folds. By default they are repeated, up to three times, until 1,500 rows were tested.
    test : (X, y), or {name: (X, y)}
        A fixed test set instead.
    per_class : int
        Instead, `repeats` (10) random splits with this many training rows for each class.
    scaling, approximate
        As in `Model`.
    out : folder
        Keeps each finished fold, so that the same call goes on where it stopped, and then the score tables.
        A folder with other results is refused unless `overwrite` is set.
    progress : function
        Is told the counts of finished and of all folds.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = compare({"wine": load_wine(return_X_y=True)}, methods=["knn", "svm"])
    >>> study.scores.groupby("method")["accuracy"].mean().gt(0.95).to_dict()
    {'knn': True, 'svm': True}
    """
    tasks = tasks_for(datasets, test, methods, Protocol(folds, repeats, per_class, scaling, approximate, seed))
    return run_study(tasks, None if out is None else Folder(out), overwrite, progress)


def run_study(
    tasks: list[Task], folder: Folder | None = None, overwrite: bool = False, progress: Progress | None = None
) -> Study:
    for task in tasks:
        if not task.splits:
            raise InputError(f"{task.name} has too few rows or groups in each class to leave any for testing.")
    plans = [_plan(task) for task in tasks]
    if folder:
        folder.claim(
            [plan | {"fingerprint": task.fingerprint()} for plan, task in zip(plans, tasks, strict=True)],
            overwrite,
        )
    jobs = [(number, fold) for number, task in enumerate(tasks) for fold in range(len(task.splits))]
    records = {job: record for job in jobs if folder and (record := folder.get(*job))}
    tell = progress or (lambda *_: None)
    tell(len(records), len(jobs))
    for job, record in _results(tasks, [job for job in jobs if job not in records]):
        records[job] = record
        if folder:
            folder.put(*job, record)
        tell(len(records), len(jobs))
    trials = [
        Trial(plan, [records[number, fold] for fold in range(plan["folds"])], number, folder, task)
        for number, (plan, task) in enumerate(zip(plans, tasks, strict=True))
    ]
    study = Study(trials, folder)
    if folder:
        study.write_tables(folder.path)
    return study


def _plan(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "labels": task.labels,
        "methods": list(task.methods),
        "design": task.design,
        "folds": len(task.splits),
        "notes": task.notes,
    }


def _results(tasks: list[Task], jobs: list[tuple[int, int]]) -> Iterator[tuple[tuple[int, int], Record]]:
    if settings().client is None or not jobs:
        return ((job, run_fold(tasks, job)) for job in jobs)
    from nearwise.pairwise.cluster import spread

    return ((jobs[place], record) for place, record in spread(run_fold, tasks, jobs))


def open_study(path: str | os.PathLike[str]) -> Study:
    """The finished study in a folder, without its data."""
    folder, trials = Folder(path), []
    for number, plan in enumerate(folder.plan()):
        records = [folder.get(number, fold) for fold in range(plan["folds"])]
        if not all(records):
            raise InputError(f"The study in {path} is not finished. Run the same command again to go on.")
        trials.append(Trial(plan, records, number, folder, None))
    return Study(trials, folder)
