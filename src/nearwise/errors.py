"""The error that bad input raises, and the import of optional libraries."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """The error for data, a file or an option that cannot be used.

    The message names the cause and the fix. It is a `ValueError`, so code that catches those catches it too. A
    command that meets one prints the message and exits with 2.

    Examples
    --------
    >>> from nearwise import code_matrix
    >>> try:
    ...     code_matrix("opc", 1)
    ... except InputError as error:
    ...     print(error)
    n_classes must be a whole number, at least 2, not 1.
    """


class NoRowsError(InputError):
    """A file has no rows. Nothing can be learnt from that, and a prediction has no answers."""


class MissingExtraError(InputError, ImportError):
    """A feature needs an optional library that is not installed."""


def how_to_install(extra: str) -> str:
    return f'In your copy of nearwise, run: pip install ".[{extra}]"'


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"This needs {module}, which is not installed. {how_to_install(extra)}") from error
