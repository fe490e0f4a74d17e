"""The program, and its commands in the order of the help."""

from collections.abc import Callable

from cyclopts import App, Parameter

import nearwise
from nearwise.cli.analysis import compare, diagnose, rank, reproduce
from nearwise.cli.audit import audit
from nearwise.cli.models import fit, methods, predict, reduce, update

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
_COMMANDS: list[Callable[..., None]] = [
    fit,
    predict,
    update,
    audit,
    compare,
    diagnose,
    reduce,
    rank,
    reproduce,
    methods,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)
