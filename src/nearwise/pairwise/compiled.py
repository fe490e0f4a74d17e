"""How loops are compiled: serial, free of the interpreter lock, lazily, and cached on disk.

numba's cache does not notice when a callee in another file changes, so compiled functions call only
compiled functions of their own file.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numba
from numba.core import event


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    decorate = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return decorate(cache=True)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return decorate()


compiled = partial(_compile, no_cfunc_wrapper=True)
# Lets sums vectorise. Full fastmath would also break infinities.
compiled_sum = partial(compiled, fastmath={"reassoc", "nsz"})
# For loops whose input is known to be finite.
compiled_finite = partial(compiled, fastmath={"reassoc", "nsz", "nnan", "ninf", "contract"})
compiled_checked = partial(compiled, boundscheck=True)
# A helper of other compiled functions: without a Python entry point it compiles faster.
helper = partial(numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def on_first_compilation(action: Callable[[], None]) -> AbstractContextManager:
    """Within the context, call `action` when the first loop that is not in the cache starts to compile."""
    pending = [action]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
