"""The commands. Their docstrings are the help text."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import nearwise
from nearwise.cli import output
from nearwise.cli.options import Approximate, Json, Output, Reading, Resources, Scaling, check_target
from nearwise.errors import InputError

app = App(
    name="nearwise",
    help="Classify data with many classes and many dimensions. DATA is a file, a folder of images, or one of "
    "digits, wine, iris and breast-cancer.",
    version=nearwise.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_READING, _RESOURCES = Reading(), Resources()


@app.command(sort_key=1)
def compare(
    data: list[str],
    /,
    *,
    out: Path | None = None,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    folds: int = 5,
    repeats: int | None = None,
    test: str | None = None,
    per_class: int | None = None,
    seed: int = 0,
    scaling: Scaling = "auto",
    approximate: Approximate = False,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = _READING,
    resources: Resources = _RESOURCES,
) -> None:
    """Diagnose hubness, compare methods, and save a report and the best model.

    Parameters
    ----------
    data
        One data set or several.
    out
        The folder for the results. By default nearwise-NAME. The same command goes on where it stopped.
    methods
        Names from `nearwise methods`, parted by commas or spaces.
    folds
        The count of stratified folds.
    repeats
        How often to repeat them. By default up to three times, for small sets.
    test
        A fixed test file, instead of folds.
    per_class
        Train on this many rows of each class, instead of folds.
    seed
        For the splits.
    overwrite
        Replace the results in the folder.
    """
    from nearwise.io.read import read_test_set

    with resources.use():
        datasets = [reading.read(path) for path in data]
        held_out = test and read_test_set(test, datasets[0].layout, encoding=reading.encoding)
        out = out or Path("nearwise-" + (re.sub(r"[^\w.-]+", "-", datasets[0].name) if len(data) == 1 else "study"))
        names = methods and [name for word in methods for name in word.replace(",", " ").split()]
        with output.fold_progress() as progress:
            study = nearwise.compare(
                datasets, methods=names, folds=folds, repeats=repeats, test=held_out, per_class=per_class, seed=seed,
                scaling=scaling, approximate=approximate, out=out, overwrite=overwrite, progress=progress,
            )  # fmt: skip
        output.show_json(study.to_dict()) if json else _show_study(study)
        nearwise.write_report(study, out / "report.html", shlex.join(output.invocation))
        if study.only:
            nearwise.save(study.best_model, out / "model.nw")
        output.note(
            f"Wrote report.html, scores.csv{f' and model.nw ({study.best_method})' * bool(study.only)} in {out}"
        )


def _show_study(study: Any) -> None:
    from nearwise.study.tables import readable

    for note in study.notes:
        output.note(note)
    for name, trial in study.trials.items():
        output.say(f"{name}: " * (not study.only) + trial.diagnosis.verdict)
    output.show(readable(study.table), f"From {study.only.plan['design']}:" if study.only else "Accuracy, %:")
    output.say(study.verdict)


@app.command(sort_key=2)
def diagnose(
    data: str,
    /,
    *,
    k: Annotated[int, Parameter(name=["--k", "-k"])] = 5,
    metric: str = "euclidean",
    no_label: bool = False,
    plot: Path | None = None,
    scaling: Scaling = "auto",
    approximate: Approximate = False,
    json: Json = False,
    reading: Reading = _READING,
    resources: Resources = _RESOURCES,
) -> None:
    """Say whether there is hubness, whether it hurts, and which rows are to blame.

    Parameters
    ----------
    k
        The length of a neighbour list.
    metric
        euclidean, cosine, manhattan, chebyshev or precomputed.
    no_label
        The file has no label column.
    plot
        Draw the k-occurrence distribution in this .png, .svg or .pdf file.
    """
    from nearwise.study.tables import readable

    if plot:
        check_target(plot, data)
    with resources.use():
        rows = reading.read(data, labelled=not no_label)
        found = nearwise.diagnose(rows.X, rows.y, k=k, metric=metric, scaling=scaling, approximate=approximate)
    if plot:
        from nearwise.report.style import save_plot

        save_plot(nearwise.plot_occurrence(found), plot)
    if json:
        return output.show_json(found.to_dict())
    output.say(found.verdict)
    output.show(found.measures, f"{found.basis}:")
    for title, numbers in found.row_lists.items():
        names = map(str, numbers[:12] if rows.ids is None else rows.ids.iloc[numbers[:12]])
        kind = ", rows count from 0" * (rows.ids is None and len(numbers) > 0)
        output.say(f"{title} ({len(numbers):,}{kind}): {', '.join(names) or 'none'}{', ...' * (len(numbers) > 12)}")
    if found.classes is not None:
        output.show(readable(found.classes.head(10)), "The classes that suffer most:")
    return None


@app.command(sort_key=3)
def fit(
    data: str,
    /,
    *,
    target: Output,
    method: str | None = None,
    reject: float | None = None,
    scaling: Scaling = "auto",
    approximate: Approximate = False,
    json: Json = False,
    reading: Reading = _READING,
    resources: Resources = _RESOURCES,
) -> None:
    """Fit a model and save it.

    Parameters
    ----------
    method
        A name from `nearwise methods`. By default, the one that `compare` would choose.
    reject
        Answer "unknown" for unfamiliar rows, at the price of this share of known ones, such as 0.05.
    """
    from nearwise.features.preprocessor import SCALINGS
    from nearwise.io.read import FORMATS

    if target.exists() and any(target.suffix.lower() in suffixes for suffixes in FORMATS):
        raise InputError(f"{target} is named like a data file, and would be lost. Choose a name such as model.nw.")
    check_target(target, data, reading.label or data)
    with resources.use():
        rows = reading.read(data)
        with output.fold_progress() as progress:
            options: dict[str, Any] = {"scaling": scaling, "approximate": approximate, "progress": progress}
            model = nearwise.fit_model(rows, method=method, reject=reject, **options)
    nearwise.save(model, target)
    if json:
        output.show_json({"model": str(target), "method": model.method, "scaling": model.preprocessor_.scaling_})
    output.note(f"Wrote {target}: {model.method}, {SCALINGS[model.preprocessor_.scaling_]}")


@app.command(sort_key=4)
def predict(
    model: Path,
    data: str,
    /,
    *,
    top: int = 1,
    label: str | None = None,
    ignore: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    encoding: str | None = None,
    json: Json = False,
    resources: Resources = _RESOURCES,
) -> None:
    """Print CSV with each row's prediction and confidence, and report the accuracy if there are labels.

    Parameters
    ----------
    model
        A file from `compare` or `fit`.
    data
        A data file, an image or a folder of images.
    top
        Give this many classes for each row.
    label
        The label's column, if it has another name than in training.
    ignore
        A column to leave out, where columns are matched by position.
    encoding
        The text's encoding, if it is misjudged.
    """
    import shutil
    import tempfile

    from nearwise.io.predict import FilePrediction
    from nearwise.io.write import csv_text

    # Nothing is printed until the whole file has been read: half a table could pass for a whole one.
    with resources.use(), tempfile.SpooledTemporaryFile(2**24, "w+", encoding="utf-8", newline="") as held:
        answers, records = FilePrediction(nearwise.load(model), data, top, label, encoding, ignore), []
        for number, table in enumerate(answers):
            if json:
                records += table.to_dict("records")
            else:
                text = csv_text(table.round(6), header=number == 0)
                held.write(output.harmless(text) if sys.stdout.isatty() else text)
        output.note(answers.summary)
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout)
    if json:
        output.show_json({"predictions": records, "accuracy": answers.accuracy})
    if answers.accuracy is not None:
        output.note(f"Accuracy: {answers.accuracy:.2%} ({answers.right:,} of {answers.labelled:,})")


@app.command(sort_key=5)
def reduce(
    data: str,
    /,
    *,
    target: Output,
    budget: str = "0.1",
    method: str | None = None,
    scaling: Scaling = "auto",
    json: Json = False,
    reading: Reading = _READING,
    resources: Resources = _RESOURCES,
) -> None:
    """Write a few prototypes that stand for all rows, as a .csv, .tsv, .npz or .svm file.

    Parameters
    ----------
    budget
        A share of the rows (0.1 or 10%) or a count (200).
    method
        prototypes, prototypes-select (real rows only), npbasir, npbasir-select or insight.
    """
    from nearwise.io.write import write_dataset
    from nearwise.study.plan import unpack

    check_target(target, data, reading.label or data)
    try:
        amount = int(budget) if budget.isdecimal() else float(budget.rstrip("% ")) / (100 if "%" in budget else 1)
    except ValueError:
        raise InputError(f"--budget must be a share (0.1 or 10%) or a count, not {budget!r}.") from None
    with resources.use():
        rows = reading.read(data)
        X, y = nearwise.reduce_dataset(*unpack(rows.name, rows)[:2], amount, method=method, scaling=scaling)
    write_dataset(target, X, y, rows.layout)
    if json:
        output.show_json({"file": str(target), "prototypes": len(y), "rows": rows.X.shape[0]})
    output.note(f"Wrote {target}: {len(y):,} prototypes for {rows.X.shape[0]:,} rows")


@app.command(sort_key=6)
def rank(
    scores: Path,
    /,
    *,
    test: Literal["holm", "wilcoxon"] = "holm",
    control: str | None = None,
    alpha: float = 0.05,
    score: str | None = None,
    lower_is_better: bool = False,
    plot: Path | None = None,
    encoding: str | None = None,
    json: Json = False,
) -> None:
    """Rank methods from a table of scores, and test which differences are real.

    Parameters
    ----------
    scores
        A line for each data set and a column for each method; or a study's scores.csv.
    test
        Test pairs by mean ranks, or by Wilcoxon's signed ranks.
    control
        Test only the pairs with this method.
    alpha
        The accepted chance of any false finding.
    score
        In a table with a method column: the column to rank by.
    lower_is_better
        The scores are errors or times.
    plot
        Draw the critical-difference diagram in this .png, .svg or .pdf file.
    encoding
        The text's encoding, if it is misjudged.
    """
    from nearwise.study.scorefile import rank_file
    from nearwise.study.tables import readable

    ranking = rank_file(
        scores, test=test, control=control, alpha=alpha, score=score, lower_is_better=lower_is_better, encoding=encoding
    )
    if plot:
        from nearwise.report.style import save_plot

        check_target(plot, scores)
        save_plot(nearwise.plot_ranking(ranking), plot)
    if json:
        return output.show_json(ranking.to_dict())
    output.say(ranking.verdict)
    for title, table in ranking.tables.items():
        output.show(readable(table, "{:.4g}".format), f"{title}:")
    return None


@app.command(sort_key=7)
def reproduce(
    paper: Literal["hubness", "faces"],
    data: list[str],
    /,
    *,
    out: Path | None = None,
    runs: int = 4,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = _READING,
    resources: Resources = _RESOURCES,
) -> None:
    """Repeat the experiment of one of the two papers.

    Parameters
    ----------
    data
        For hubness, several data files. For faces, one folder.
    out
        The folder for the report, with its plots. By default nearwise-faces-paper or nearwise-hubness-paper.
    runs
        For faces: how many runs of the paper's five splits to average.
    overwrite
        Replace a report in the folder. Otherwise the new one gets a number.
    """
    from nearwise.study.folder import free_path

    if paper == "faces" and len(data) > 1:
        raise InputError("The face experiment takes one folder.")
    with resources.use():
        datasets = [reading.read(path) for path in data]
        with output.fold_progress() as progress:
            if paper == "faces":
                result = nearwise.reproduce_faces(datasets[0], runs=runs, progress=progress)
            else:
                result = nearwise.reproduce_hubness(datasets, progress=progress)
    if json:
        output.show_json(result.to_dict())
    else:
        for title, table in result.readable_tables.items():
            output.show(table, f"{title}:")
        for finding in result.findings:
            output.say(finding)
    page = free_path((out or Path(f"nearwise-{paper}-paper")) / "report.html", overwrite)
    nearwise.write_report(result, page, shlex.join(output.invocation))
    output.note(f"Wrote {page}")


@app.command(sort_key=8)
def methods(*, json: Json = False) -> None:
    """List the names that --method and --methods take."""
    import pandas as pd

    from nearwise.model.methods import METHODS

    described = {name: method.description for name, method in METHODS.items()}
    output.show_json(described) if json else output.show(
        pd.DataFrame(described.items(), columns=["method", "what it is"])
    )
