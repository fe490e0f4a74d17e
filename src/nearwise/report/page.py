"""One self-contained HTML page for a study or a reproduced paper."""

import os

import jinja2
from markupsafe import Markup

import nearwise
from nearwise.papers.faces import COMPLEXITY
from nearwise.papers.reproduction import Reproduction
from nearwise.report import plots
from nearwise.report.diagram import plot_ranking
from nearwise.report.style import svg
from nearwise.study.folder import write_text
from nearwise.study.results import Study
from nearwise.study.tables import is_numeric, readable


def write_report(result: Study | Reproduction, path: str | os.PathLike[str], command: str | None = None) -> None:
    """Write the page. It loads nothing and runs no script. `command` is shown as the way to run it again."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("nearwise.report"), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    templates.filters |= {"readable": readable, "svg": lambda ax: Markup(svg(ax))}
    templates.tests["numeric"] = is_numeric
    templates.globals |= {"plots": plots, "plot_ranking": plot_ranking, "version": nearwise.__version__}
    page = templates.get_template("study.html" if isinstance(result, Study) else "paper.html")
    write_text(path, page.render(result=result, command=command, complexity=COMPLEXITY))
