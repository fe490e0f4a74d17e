"""The commands that analyse. Their docstrings are the help text."""

import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

import nearwise
from nearwise.cli import output
from nearwise.cli.options import (
    READING,
    RESOURCES,
    Approximate,
    EncoderName,
    Goal,
    Json,
    Reading,
    Resources,
    Scaling,
    check_target,
)
from nearwise.errors import InputError
from nearwise.progress import announce

if TYPE_CHECKING:
    from nearwise.study.results import Study


def compare(
    data: list[str],
    /,
    *,
    out: Path | None = None,
    methods: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    goal: Goal = "accuracy",
    folds: int = 5,
    repeats: int | None = None,
    test: str | None = None,
    per_class: int | None = None,
    seed: int = 0,
    encoder: EncoderName = "auto",
    scaling: Scaling = "auto",
    approximate: Approximate = False,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    resources: Resources = RESOURCES,
) -> None:
    """Compare methods and baselines, and save a report and the best model.

    Parameters
    ----------
    data
        One data set or several.
    out
        The folder for the results. By default nearwise-NAME. The same command goes on where it stopped.
    methods
        Names from `nearwise methods`, parted by commas or spaces; module:name for your own; usual (the default) or
        papers for several.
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
    from nearwise.io.read import label_file, read_test_set
    from nearwise.study.folder import Folder
    from nearwise.study.runner import plan_tasks, run_study
    from nearwise.study.splits import Protocol

    with resources.use():
        datasets = [reading.read(path, encoder=encoder) for path in data]
        held_out = None
        if test:
            sheet = (
                reading.label if datasets[0].schema.columns and label_file(reading.label, Path(test).parent) else None
            )
            held_out = read_test_set(test, datasets[0].schema, label=sheet, encoding=reading.encoding)
            output.note(held_out.summary)
        out = out or Path("nearwise-" + (re.sub(r"[^\w.-]+", "-", datasets[0].name) if len(data) == 1 else "study"))
        names = methods and [name for word in methods for name in word.replace(",", " ").split()]
        if any(":" in name for name in names or ()):
            sys.path.insert(0, "")  # as `python -m` does, so that a module in this folder is found
        folder = Folder(out, reading.inputs(*data, *filter(None, [test])))
        protocol = Protocol(folds, repeats, per_class, scaling, approximate, seed, encoder, goal)
        with output.progress():
            tasks, prepared = plan_tasks(datasets, held_out, names, protocol)
            with folder.locked():
                study = run_study(tasks, prepared, folder, overwrite)
                saved = _save_winner(study, out / "model.nw")
                announce("Writing the report")
                nearwise.write_report(study, out / "report.html", shlex.join(output.invocation), saved)
    if json:
        output.show_json(study.to_dict())
    else:
        _show_study(study, goal, saved)
    model = f" and model.nw ({study.best_model.summary})" if study.best_model and saved else ""
    output.note(f"Wrote report.html, scores.csv{model} in {out}")


def _save_winner(study: "Study", path: Path) -> str | None:
    from nearwise.io.modelfile import can_be_saved

    if study.best_model is None:
        return None
    if not can_be_saved(study.best_model):
        output.note(f"No model is saved: {study.best_method} is your own code, which a model file cannot hold.")
        return None
    nearwise.save(study.best_model, path)
    return shlex.quote(str(path))


def _show_study(study: "Study", goal: str, saved: str | None) -> None:
    from nearwise.runtime.estimate import GOALS
    from nearwise.study.tables import readable

    for note in study.notes:
        output.note(note)
    output.say(f"{study.verdict} It is saved as {saved}." if saved else study.verdict)
    if steps := study.next_steps(saved):
        output.say_list("Next:", steps)
    output.show(
        readable(study.table), f"From {study.only.plan.design}:" if study.only else f"{GOALS[goal].capitalize()}, %:"
    )
    for name, trial in study.trials.items():
        if trial.diagnosis:
            output.say(trial.diagnosis.verdict if study.only else f"{name}: {trial.diagnosis.verdict}")


def diagnose(
    data: str,
    /,
    *,
    k: Annotated[int, Parameter(name=["--k", "-k"])] = 5,
    metric: str = "euclidean",
    no_label: bool = False,
    plot: Path | None = None,
    encoder: EncoderName = "auto",
    scaling: Scaling = "auto",
    approximate: Approximate = False,
    json: Json = False,
    reading: Reading = READING,
    resources: Resources = RESOURCES,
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
        check_target(plot, *reading.inputs(data))
    with resources.use():
        rows = reading.read(data, labelled=not no_label, encoder=encoder)
        with output.progress():
            found = nearwise.diagnose(
                rows, encoder=encoder, k=k, metric=metric, scaling=scaling, approximate=approximate
            )
    if plot:
        from nearwise.report.style import save_plot

        save_plot(nearwise.plot_occurrence(found), plot)
    if json:
        return output.show_json(found.to_dict())
    output.say(found.verdict)
    output.show(found.measures, f"{found.basis}:")
    for title, numbers in found.row_lists.items():
        names = map(str, numbers[:12] if rows.ids is None else rows.ids.iloc[numbers[:12]])
        kind = ", rows count from 0" if rows.ids is None and len(numbers) else ""
        more = ", ..." if len(numbers) > 12 else ""
        output.say(f"{title} ({len(numbers):,}{kind}): {', '.join(names) or 'none'}{more}")
    if found.classes is not None:
        output.show(readable(found.classes.head(10)), "The classes that suffer most:")
    return None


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
        A line for each data set and a column for each method; or a line for each data set and method, in three
        columns or as in a study's scores.csv.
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


def reproduce(
    paper: Literal["hubness", "faces"],
    data: list[str],
    /,
    *,
    out: Path | None = None,
    runs: int = 4,
    overwrite: bool = False,
    json: Json = False,
    reading: Reading = READING,
    resources: Resources = RESOURCES,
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
        with output.progress():
            if paper == "faces":
                result = nearwise.reproduce_faces(datasets[0], runs=runs)
            else:
                result = nearwise.reproduce_hubness(datasets)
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
