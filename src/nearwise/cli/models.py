"""The commands that make and use models. Their docstrings are the help text."""

from pathlib import Path
from typing import Annotated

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
    Output,
    Reading,
    Resources,
    Scaling,
    check_model_target,
    check_target,
)
from nearwise.errors import InputError


def fit(
    data: str,
    /,
    *,
    target: Output,
    method: str = "kernel",
    goal: Goal = "accuracy",
    unlabelled: str | None = None,
    reject: float | None = None,
    encoder: EncoderName = "auto",
    scaling: Scaling = "auto",
    approximate: Approximate = False,
    json: Json = False,
    reading: Reading = READING,
    resources: Resources = RESOURCES,
) -> None:
    """Fit a model and save it.

    Parameters
    ----------
    method
        A name from `nearwise methods`.
    unlabelled
        A file of more rows without labels. They help where each class has few examples.
    reject
        Answer "unknown" for unfamiliar rows, at the price of this share of known ones, such as 0.05.
    """
    from nearwise.io.read import read_unlabelled

    check_model_target(target, *reading.inputs(data))
    with resources.use():
        rows = reading.read(data, encoder=encoder)
        others = None if unlabelled is None else read_unlabelled(unlabelled, rows.schema, encoding=reading.encoding)
        with output.progress():
            model = nearwise.fit_model(
                rows,
                method=method,
                goal=goal,
                encoder=encoder,
                unlabelled=others,
                reject=reject,
                scaling=scaling,
                approximate=approximate,
            )
    nearwise.save(model, target)
    output.further_notes(model.notes_, rows.summary)
    if json:
        facts = {"model": str(target), "method": model.method, "scaling": model.preprocessor_.scaling_, "goal": goal}
        baseline = None if (estimate := model.predictor_.decision.estimate) is None else estimate.baseline
        output.show_json(facts | {"estimate": model.estimate_, "baseline": baseline, "verdict": model.verdict})
    else:
        output.say(model.verdict)
    output.note(f"Wrote {target}: {model.summary}")


def predict(
    model: Path,
    data: str,
    /,
    *,
    top: int = 1,
    precision: float | None = None,
    coverage: float | None = None,
    reject: float | None = None,
    explain: bool = False,
    label: str | None = None,
    ignore: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    encoding: str | None = None,
    transpose: bool = False,
    json: Json = False,
    resources: Resources = RESOURCES,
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
    precision
        Answer only where this share of the answers will be right, such as 0.99.
    coverage
        Also give each row the fewest classes that hold the truth this often, such as 0.95.
    reject
        Answer "unknown" for unfamiliar rows, at the price of this share of known ones, such as 0.05.
    explain
        Also give the training rows that did most for each answer.
    label
        The label's column, if it has another name than in training; or FILE or FILE:COLUMN.
    ignore
        A column to leave out, where columns are matched by position.
    encoding
        The text's encoding, if it is misjudged.
    transpose
        The file has a row for each feature.
    """
    import tempfile

    from nearwise.io.modelfile import load_predictor
    from nearwise.io.predict import FilePrediction
    from nearwise.io.write import csv_text
    from nearwise.pairwise.compiled import numpy_first

    # Nothing is printed until the whole file has been read: half a table could pass for a whole one.
    with (
        resources.use(),
        numpy_first(),
        tempfile.SpooledTemporaryFile(2**24, "w+", encoding="utf-8", newline="") as held,
    ):
        predictor = load_predictor(model)
        loaded = nearwise.load(model) if predictor.features.schema.cells else predictor  # it may be fitted again
        answers = FilePrediction(
            loaded, data, top, label, encoding, ignore, transpose, precision, coverage, explain, reject
        )
        records = []
        for number, table in enumerate(answers):
            if json:
                records += table.to_dict("records")
            else:
                held.write(csv_text(table.round(6), header=number == 0))
        output.note(answers.summary)
        held.seek(0)
        output.show_csv(held)
    if json:
        output.show_json({"predictions": records, "accuracy": answers.accuracy, "counts": dict(answers.counts)})
    for line in answers.outcome:
        output.note(line)


def update(
    model: Path,
    data: str | None = None,
    /,
    *,
    target: Output,
    forget: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    rename: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    label: str | None = None,
    groups: str | None = None,
    encoding: str | None = None,
    json: Json = False,
    resources: Resources = RESOURCES,
) -> None:
    """Add rows and classes to a model, correct its labels, or rename, merge or remove its classes.

    Parameters
    ----------
    model
        A file from `compare` or `fit`. It may be the output too.
    data
        Labelled rows. One that has the id of a training row, or is a copy of one, corrects it. Or give only ids and
        labels, or the findings of `audit` with their labels edited.
    forget
        A class to remove, with every trace of its rows. Repeat for more.
    rename
        OLD=NEW gives a class another name. Classes that end with one name merge. Repeat for more.
    label
        The label's column, if it has another name than in training.
    groups
        The column of the groups, if it has another name than in training.
    encoding
        The text's encoding, if it is misjudged.
    """
    from nearwise.data.dataset import Dataset
    from nearwise.io.atomic import sole_writer
    from nearwise.io.read import read_news
    from nearwise.training.updating import Wishes
    from nearwise.words import counted

    if data is None and not forget and not rename:
        raise InputError("Name a file of rows to add, or a class to --forget or to --rename.")
    check_model_target(target, *filter(None, [data]))
    # The lock spans reading and writing, so that a second update of the file starts from the first one's result.
    with sole_writer(target), resources.use(), output.progress():
        loaded = nearwise.load(model)
        if not isinstance(loaded, nearwise.Model):
            raise InputError(f"{model} holds a bare {type(loaded).__name__}. Only a model from fit can be updated.")
        examples, news = loaded.predictor_.examples, None
        if data is not None:
            id_columns = examples.rows.id_columns if examples else {}
            news = read_news(data, loaded.schema_, id_columns, label=label, groups=groups, encoding=encoding)
        if isinstance(news, Dataset):
            output.note(news.summary)
        loaded.revise(Wishes(news, rename=_renamings(rename, loaded.classes_.tolist()), forget=forget or None))
        nearwise.save(loaded, target)
    if json:
        facts = {"model": str(target), "classes": loaded.classes_.tolist(), "estimate": loaded.estimate_}
        output.show_json(facts | vars(loaded.changes_) | {"verdict": loaded.verdict})
    else:
        output.say(f"{loaded.changes_} {loaded.verdict}")
    output.note(f"Wrote {target}: {counted(len(loaded.classes_), 'class', 'classes')}")


def _renamings(pairs: tuple[str, ...], classes: list[object]) -> dict[object, object] | None:
    """A name may hold "=" itself, as "<=50K" does. So a pair is cut where its first part is a class."""
    names: dict[object, object] = {}
    for pair in pairs:
        cuts = [(pair[:place].strip(), pair[place + 1 :].strip()) for place, sign in enumerate(pair) if sign == "="]
        if not cuts:
            raise InputError(f"--rename takes OLD=NEW, not {pair!r}.")
        old, new = next((cut for cut in cuts if cut[0] in map(str, classes)), cuts[0])
        if names.setdefault(old, new) != new:
            raise InputError(f"--rename gives {old!r} two new names.")
    return names or None


def reduce(
    data: str,
    /,
    *,
    target: Output,
    budget: str = "0.1",
    method: str | None = None,
    encoder: EncoderName = "auto",
    scaling: Scaling = "auto",
    json: Json = False,
    reading: Reading = READING,
    resources: Resources = RESOURCES,
) -> None:
    """Write a few prototypes that stand for all rows, as a .csv, .tsv, .npz or .svm file.

    Parameters
    ----------
    budget
        A share of the rows (0.1 or 10%) or a count (200).
    method
        prototypes or npbasir (new rows); medoids, prototypes-select, npbasir-select or insight (real rows).
    """
    from nearwise.io.write import write_dataset

    check_target(target, *reading.inputs(data))
    try:
        amount = int(budget) if budget.isdecimal() else float(budget.rstrip("% ")) / (100 if "%" in budget else 1)
    except ValueError:
        raise InputError(f"--budget must be a share (0.1 or 10%) or a count, not {budget!r}.") from None
    with resources.use():
        rows = reading.read(data, encoder=encoder)
        X, y = nearwise.reduce_dataset(rows, budget=amount, method=method, scaling=scaling, encoder=encoder)
    write_dataset(target, X, y, rows.schema)
    if json:
        output.show_json({"file": str(target), "prototypes": len(y), "rows": rows.X.shape[0]})
    output.note(f"Wrote {target}: {len(y):,} prototypes for {rows.X.shape[0]:,} rows")


def methods(*, json: Json = False) -> None:
    """List the names that --method and --methods take."""
    import pandas as pd

    from nearwise.training.methods import METHODS

    described = {name: method.description for name, method in METHODS.items()}
    if json:
        output.show_json(described)
    else:
        output.show(pd.DataFrame(described.items(), columns=["method", "what it is"]))
