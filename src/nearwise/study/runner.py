"""Run a study, or open one that was run before."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

from nearwise.analysis.audit import audit_rows
from nearwise.analysis.findings import Audit
from nearwise.errors import InputError
from nearwise.hubness.diagnosis import Diagnosis, diagnose_space
from nearwise.io.modelfile import load
from nearwise.pairwise.metrics import EUCLIDEAN
from nearwise.pairwise.tasks import distribute
from nearwise.progress import announce
from nearwise.selection.problem import Problem
from nearwise.study.fold import Job, run_fold
from nearwise.study.folder import Folder
from nearwise.study.plan import Datasets, Labelled, Methods, Task, by_name, plan_task, tests_by_name
from nearwise.study.records import Fold
from nearwise.study.results import Study
from nearwise.study.signatures import signature
from nearwise.study.splits import Protocol
from nearwise.study.trial import Trial
from nearwise.training.keeping import Kept
from nearwise.training.model import Model
from nearwise.types import Progress


def compare(
    datasets: Datasets,
    *,
    methods: Methods | None = None,
    goal: str = "accuracy",
    encoder: str = "auto",
    folds: int = 5,
    repeats: int | None = None,
    test: Labelled | Mapping[str, Labelled] | None = None,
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
    datasets : dict, Dataset or list of Dataset
        `{name: (X, y)}`, `{name: (X, y, groups)}`, or what `read_dataset` gives. Rows of one group, rows with one id,
        and copies stay on one side of each split.
    methods : list or dict, optional
        Names from `nearwise methods`, scikit-learn estimators, or "module:name" for one to import; a dict gives them
        titles. "usual", the default, and "papers" each stand for several, less those that the data's size rules out.
    goal : {"accuracy", "balanced"}, default="accuracy"
        What our methods are tuned and weighted for, and what all are ranked and chosen by.
    encoder : str, default="auto"
        As in `fit_model`.
    folds : int, default=5
        The count of stratified folds.
    repeats : int, optional
        How often to repeat them. By default up to three times, until 1,500 rows were tested.
    test : tuple, Dataset or dict, optional
        A fixed test set `(X, y)` instead, or one for each name. Its rows that are also training rows, or share their
        group, are not scored.
    per_class : int, optional
        Instead, `repeats` (10) random splits with this many training rows for each class.
    scaling : str, default="auto"
        As in `Preprocessor`.
    approximate : bool, default=False
        Whether neighbour methods search only nearby cells.
    seed : int, default=0
        For the splits.
    out : str or path, optional
        A folder that keeps each method's outcome on each fold, so that a later call runs only what is new, edited or
        failed; and then the score tables.
    overwrite : bool, default=False
        Whether to replace the results in `out`. Otherwise a folder with results for other data is refused.
    progress : callable, optional
        Is told the counts of finished and of all folds.

    Returns
    -------
    Study
        The scores and their statistics and, for one data set, the winner fitted on all rows.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> study = compare({"wine": load_wine(return_X_y=True)}, methods=["knn", "svm"])
    >>> study.scores.groupby("method")["accuracy"].mean().gt(0.95).to_dict()
    {'knn': True, 'svm': True}
    """
    protocol = Protocol(folds, repeats, per_class, scaling, approximate, seed, encoder, goal)
    tasks, problem = plan_tasks(datasets, test, methods, protocol)
    return run_study(tasks, problem, None if out is None else Folder(out), overwrite, progress)


def run_study(
    tasks: list[Task],
    problem: Problem | None,
    folder: Folder | None,
    overwrite: bool,
    progress: Progress | None = None,
) -> Study:
    """What follows the plan: diagnose, run the folds, refit and write."""
    with folder.locked() if folder else nullcontext():
        if folder:
            folder.claim(tasks, overwrite)
        findings = [_diagnose(number, task, problem, folder) for number, task in enumerate(tasks)]
        trials = run_folds(tasks, folder, progress)
        for trial, found in zip(trials, findings, strict=True):
            trial.diagnosis, trial.audit = found
        study = Study(trials)
        if problem and study.best_method:
            study.best_model = _refit(trials[0], tasks[0], problem, study.best_method)
        if folder:
            study.write_tables(folder.path)
    return study


def score(datasets: Datasets, methods: Methods | None, protocol: Protocol, progress: Progress | None = None) -> Study:
    """`compare`, with no diagnosis and no model."""
    return Study(run_folds(plan_tasks(datasets, None, methods, protocol)[0], None, progress))


def plan_tasks(
    datasets: Datasets, test: Labelled | Mapping[str, Labelled] | None, methods: Methods | None, protocol: Protocol
) -> tuple[list[Task], Problem | None]:
    """A task for each data set and, if there is only one, its rows as the refit needs them."""
    named, tasks, problem = by_name(datasets), [], None
    tests = tests_by_name(test, list(named))
    for name, given in named.items():
        task, problem = plan_task(name, given, tests.get(name), methods, protocol)
        if not task.splits:
            raise InputError(f"{name} has too few rows or groups in each class to leave any for testing.")
        tasks.append(task)
    return tasks, problem if len(tasks) == 1 else None


def _diagnose(number: int, task: Task, problem: Problem | None, folder: Folder | None) -> tuple[Diagnosis, Audit]:
    problem = problem or Problem.of(task.data, task.scaling)
    inputs = problem.inputs_of(task.data)
    space = inputs.space.under(EUCLIDEAN, task.protocol.approximate)
    announce("Diagnosing hubness")
    stored = folder.diagnosis(number) if folder else None
    found = stored or diagnose_space(space, task.data, task.dataset.schema.n_features, problem.features.scaling)
    audit = audit_rows(task.data, inputs, space)
    found.suspect_labels = audit.wrong_labels
    if folder:
        folder.put_diagnosis(number, found)
    return found, audit


def run_folds(tasks: list[Task], folder: Folder | None, progress: Progress | None) -> list[Trial]:
    """Run each method on each fold, unless the folder holds that outcome for the method as it is now."""
    signatures = [
        {name: signature((each.method, task.protocol.goal)) if folder else "" for name, each in task.recipes.items()}
        for task in tasks
    ]
    places = [(number, place) for number, task in enumerate(tasks) for place in range(len(task.splits))]
    folds = {place: fold for place in places if folder and (fold := folder.fold(*place))}
    jobs = [Job(*place, _missing(folds.get(place), signatures[place[0]])) for place in places]
    reuse = [_reuse(task, [job for job in jobs if job.task == number]) for number, task in enumerate(tasks)]
    jobs = [job for job in jobs if job.methods]

    def tell(done: int) -> None:
        announce("Folds", done, len(places))
        if progress:
            progress(done, len(places))

    tell(done := len(places) - len(jobs))
    for which, fold in distribute(run_fold, tasks, jobs):
        number, place, _ = jobs[which]
        new = {name: replace(each, signature=signatures[number][name]) for name, each in fold.methods.items()}
        folds[number, place] = replace(fold, methods=folds.get((number, place), fold).methods | new)
        if folder:
            folder.put_fold(number, place, folds[number, place])
        tell(done := done + 1)
    return [
        Trial(
            replace(task.plan(), notes=task.notes + reuse[number]),
            [folds[number, place] for place in range(len(task.splits))],
            task,
        )
        for number, task in enumerate(tasks)
    ]


def _missing(fold: Fold | None, signatures: dict[str, str]) -> tuple[str, ...]:
    """The methods that are new or edited, or that failed."""
    held = {name: each.signature for name, each in (fold.methods if fold else {}).items() if each.error is None}
    return tuple(name for name in signatures if held.get(name) != signatures[name])


def _reuse(task: Task, jobs: list[Job]) -> list[str]:
    counts = {name: sum(name not in job.methods for job in jobs) for name in task.recipes}
    kept = [name if n == len(jobs) else f"{name} ({n} of {len(jobs)} folds)" for name, n in counts.items() if n]
    return [f"Reused from the folder: {', '.join(kept)}. --overwrite runs them again."] if kept else []


def _refit(trial: Trial, task: Task, problem: Problem, name: str) -> Model:
    announce(f"Fitting {name} on all rows")
    recipe, protocol = task.recipes[name], task.protocol
    model = Model(
        recipe.method,
        goal=protocol.goal,
        encoder=protocol.encoder,
        scaling=protocol.scaling,
        approximate=protocol.approximate,
    )
    predictor = model.train(Kept(task.data), problem, recipe).predictor_
    # The study tested this recipe on more rows, or on the user's own test set.
    model.predictor_ = replace(predictor, decision=replace(predictor.decision, estimate=trial.estimate(name)))
    return model


def open_study(path: str | os.PathLike[str]) -> Study:
    """Open the finished study in a folder, without its data.

    Parameters
    ----------
    path : str or path
        The `out` of `compare`, or the `--out` of the command.

    Returns
    -------
    Study
        With its `best_model`, if the folder holds one.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = compare({"iris": load_iris(return_X_y=True)}, methods="knn", out=folder)
    ...     open_study(folder).best_method
    'knn'
    """
    folder, trials = Folder(path), []
    for number, plan in enumerate(folder.plans()):
        folds = [fold for place in range(plan.folds) if (fold := folder.fold(number, place))]
        if len(folds) < plan.folds or any(set(plan.methods) - set(fold.methods) for fold in folds):
            raise InputError(f"The study in {path} is not finished. Run the same command again to go on.")
        trials.append(Trial(plan, folds, None, folder.diagnosis(number)))
    saved = folder.path / "model.nw"
    return Study(trials, load(saved) if len(trials) == 1 and saved.exists() else None)
