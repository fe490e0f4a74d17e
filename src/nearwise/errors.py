"""The error that bad input raises, and the import of optional libraries."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Data, a file or an option cannot be used. The message names the cause and the fix."""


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
