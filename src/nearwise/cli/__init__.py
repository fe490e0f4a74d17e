"""The command line: options in, tables out. Commands import what they need, so that `--help` is quick."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence

from nearwise.errors import InputError


def program() -> int:
    """`main`, as a process of its own. The libraries make a great many objects that live to its end.

    Collecting among those, while they load and once more on the way out, would take a fifth of a short command.
    """
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives 2 and one message on standard error."""
    from cyclopts import CycloptsError

    from nearwise.cli import output
    from nearwise.cli.app import app

    arguments = sys.argv[1:] if arguments is None else list(arguments)
    output.invocation[:] = ["nearwise", *arguments]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: output.note(f"Warning: {message}")
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        output.note(f"nearwise: {error}")
        return 2
    except MemoryError:
        output.note("nearwise: There is not enough memory. Lower --memory, or use fewer rows.")
        return 1
    except KeyboardInterrupt:
        resumes = arguments[:1] == ["compare"]
        output.note("Stopped. The same command goes on from the last finished fold." if resumes else "Stopped.")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        _drop_output()
    except OSError as error:  # such as a full disk
        _drop_output()
        output.note(f"nearwise: Cannot write {error.filename or 'the output'}: {error.strerror}.")
        return 1
    return 0


def _drop_output() -> None:
    """Python would try to write it again on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
