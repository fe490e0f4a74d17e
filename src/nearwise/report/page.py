"""One self-contained HTML page for a study or a reproduced paper."""

import base64
import io
import os

import jinja2
import numpy as np
from markupsafe import Markup
from PIL import Image

import nearwise
from nearwise.io.atomic import write_text
from nearwise.papers.faces import COMPLEXITY
from nearwise.papers.reproduction import Reproduction
from nearwise.report import plots, practice
from nearwise.report.diagram import plot_ranking
from nearwise.report.map import draw_map
from nearwise.report.style import svg
from nearwise.study.results import Study
from nearwise.study.tables import is_numeric, readable
from nearwise.types import Array


def write_report(
    result: Study | Reproduction,
    path: str | os.PathLike[str],
    command: str | None = None,
    model_file: str | None = None,
) -> None:
    """Write a report, as one HTML file that loads nothing and runs no script.

    Parameters
    ----------
    result : Study or Reproduction
        What `compare`, `reproduce_faces` or `reproduce_hubness` gives. A study from `open_study` has no rows, and so
        no map and no audit.
    path : str or path
        The file to write.
    command : str, optional
        Is shown as the way to run it again.
    model_file : str, optional
        Is shown as the place where the winner was saved.

    Examples
    --------
    >>> import tempfile
    >>> from nearwise import compare, read_dataset
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(compare(read_dataset("iris"), methods="knn"), f"{folder}/report.html")
    ...     os.listdir(folder)
    ['report.html']
    """
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("nearwise.report"), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    templates.filters |= {"readable": readable, "svg": lambda ax: Markup(svg(ax)), "thumbnail": _thumbnail}
    templates.tests["numeric"] = is_numeric
    templates.globals |= {"plots": plots, "practice": practice, "plot_ranking": plot_ranking, "draw_map": draw_map}
    page = templates.get_template("study.html" if isinstance(result, Study) else "paper.html")
    facts = {"command": command, "model_file": model_file, "complexity": COMPLEXITY, "version": nearwise.__version__}
    write_text(path, page.render(result=result, **facts))


def _thumbnail(pixels: Array) -> str:
    """An address that holds the image itself."""
    if pixels.ndim == 2:  # grey images come on any scale
        pixels = np.rint(255 * (pixels - pixels.min()).astype(float) / (np.ptp(pixels) or 1)).astype(np.uint8)
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((128, 128))
    image.save(file, "JPEG")
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
