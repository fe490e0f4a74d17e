"""The command that audits labels. Its docstring is the help text."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import nearwise
from nearwise.cli import output
from nearwise.cli.options import READING, RESOURCES, EncoderName, Json, Reading, Resources, Scaling, check_target
from nearwise.errors import InputError


def audit(
    data: str,
    /,
    *,
    target: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    unlabelled: str | None = None,
    encoder: EncoderName = "auto",
    scaling: Scaling = "auto",
    json: Json = False,
    reading: Reading = READING,
    resources: Resources = RESOURCES,
) -> None:
    """Find probable wrong labels, copies that disagree, outliers, bad hubs and classes that are really one.

    Parameters
    ----------
    target
        The CSV file to write all the findings to.
    unlabelled
        A file of rows without labels. The findings then list those most worth labelling next.
    """
    from nearwise.io.atomic import write_text
    from nearwise.io.read import read_unlabelled
    from nearwise.io.write import csv_text
    from nearwise.study.tables import readable

    if target:
        check_target(target, *reading.inputs(data), *filter(None, [unlabelled]))
        _check_replaceable(target)
    with resources.use():
        rows = reading.read(data, encoder=encoder)
        others = None if unlabelled is None else read_unlabelled(unlabelled, rows.schema, encoding=reading.encoding)
        with output.progress():
            found = nearwise.audit(rows, unlabelled=others, encoder=encoder, scaling=scaling)
    table = found.table
    if target:
        write_text(target, csv_text(table.round(3)))
    output.further_notes(found.notes, rows.summary)
    if json:
        output.show_json({"verdict": found.verdict, "findings": table.to_dict("records")})
    else:
        output.say(found.verdict)
        for kind, lines in table.groupby("finding", sort=False):
            top = (
                lines.head(10 if kind == "wrong label" else 5)
                .drop(columns=["finding", "key"])
                .dropna(axis=1, how="all")
            )
            cells = readable(top, "{:.2f}".format).map(lambda cell: cell if len(cell) <= 60 else cell[:59] + "…")
            output.show(cells, f"{kind.capitalize()} (the first {len(top)} of {len(lines):,}):")
    output.note(f"Wrote {target}. Rows count from 0." if target else "Rows count from 0. -o FILE writes all findings.")


def _check_replaceable(path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.readline(200).startswith(b"finding,row,"):
                raise InputError(f"{path} exists and holds no findings, so it would be lost. Choose another name.")
