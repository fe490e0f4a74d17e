"""What all plots share: a look, safe text and inline SVG."""

import hashlib
import io
import re
import warnings
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nearwise.errors import InputError
from nearwise.io.atomic import atomic_write

INK = "#1f2933"
ACCENT = "#1668b3"
WARN = "#c8501e"
MUTED = "#6f7b87"

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def new_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or new axes on a figure of this size in inches, unknown to pyplot."""
    if ax is not None:
        return ax
    ax = Figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(MUTED)
    ax.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize=9)
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
        text.set_color(INK)
    return ax


def plain(text: object) -> str:
    r"""Make a user's text safe to draw: no mathematics between dollars, no control characters.

    >>> print(plain("$1_$\a"))
    \$1_\$
    """
    return _UNPRINTABLE.sub("", str(text)).replace("$", r"\$")


def short(text: object, most: int = 26) -> str:
    """`plain`, for a label with little room. Names often differ only at their ends, so the middle goes."""
    text = str(text)
    return plain(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")


def save_plot(ax: Axes, path: Path) -> None:
    kind, figure = path.suffix.lower().lstrip("."), ax.figure.figure
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot write {path}: end its name with .png, .svg or .pdf.")
    assert isinstance(figure, Figure)
    with atomic_write(path) as file:
        figure.savefig(file, format=kind, dpi=150)


def svg(ax: Axes) -> str:
    """The figure of `ax` as an element for an HTML page. It shrinks to the width that the page gives it.

    >>> svg(new_axes(None, 2, 1)).startswith('<svg viewBox="0 0 144 72"')
    True
    """
    root = ElementTree.fromstring(_document(ax))
    # HTML needs no namespaces.
    for element in root.iter():
        element.tag = _local(element.tag)
        element.attrib = {_local(name): value for name, value in element.attrib.items()}
    # Matplotlib's style sheet would apply to the whole page, so its rules move to the root.
    for parent in [root, *root.findall("defs")]:
        parent[:] = [child for child in parent if child.tag not in ("style", "metadata")]
    width = f"{1.45 * float(root.attrib['viewBox'].split()[2]):.0f}"  # so that all figures have one size of text
    root.attrib = {"viewBox": root.attrib["viewBox"], "width": width, "stroke-linejoin": "round"}
    # Matplotlib's ids are random or the same in every figure. Number them, then add a digest of the result.
    _rename_ids(root, "")
    _rename_ids(root, f"plot-{hashlib.sha256(ElementTree.tostring(root)).hexdigest()[:10]}-")
    return ElementTree.tostring(root, encoding="unicode")


def _document(ax: Axes) -> str:
    figure, buffer = ax.figure.figure, io.StringIO()
    assert isinstance(figure, Figure)
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.image_inline": True})
    with settings, warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg")
    return buffer.getvalue()


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _rename_ids(root: ElementTree.Element, prefix: str) -> None:
    references = {}
    for number, element in enumerate(root.iterfind(".//*[@id]")):
        references["#" + element.attrib["id"]] = f"#{prefix}{number}"
        element.set("id", f"{prefix}{number}")
    reference = re.compile(r"(?:^|(?<=url\())#[^)]+")
    for element in root.iter():
        for name in element.attrib.keys() & {"href", "clip-path", "style"}:
            element.set(name, reference.sub(lambda old: references.get(old[0], old[0]), element.attrib[name]))
