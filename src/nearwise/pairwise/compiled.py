"""How loops are compiled: serial, free of the interpreter lock, on first use, and cached on disk.

numba's cache does not notice when a callee in another file changes, so compiled functions call only
compiled functions of their own file.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

_lock = threading.RLock()
_before_loading: list[Callable[[str | None], None]] = []


class Loop:
    """Loading numba takes about a second, so nothing is handed to it until some loop has to run."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function, self.options = function, options
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self.load())(*arguments)

    def load(self) -> Any:
        import numba

        with _lock:
            if self._dispatcher is None:
                names = self.function.__globals__
                # numba looks a callee up by its name, and must find its own kind of function there.
                names |= {name: each.for_numba() for name, each in names.items() if isinstance(each, _Helper)}
                folder = _cache_folder()
                if _before_loading:
                    _before_loading.pop()(folder)
                options = {"nogil": True, "error_model": "numpy", "cache": folder is not None}
                self._dispatcher = numba.njit(self.function, **options, **self.options)
        return self._dispatcher


def _cache_folder() -> str | None:
    import numba

    try:
        return numba.njit(_cache_folder, cache=True).stats.cache_path
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return None


class _Helper(Loop):
    def for_numba(self) -> Any:
        import numba

        # Without a Python entry point it compiles faster.
        return numba.njit(self.function, error_model="numpy", no_cpython_wrapper=True, **self.options)


def _decorator(kind: type[Loop], function: Callable[..., Any] | None = None, **options: Any) -> Any:
    if function is None:
        return partial(_decorator, kind, **options)
    return kind(function, no_cfunc_wrapper=True, **options)


compiled = partial(_decorator, Loop)
helper = partial(_decorator, _Helper)  # is called only by other compiled functions
# Lets sums vectorise. Full fastmath would also break infinities.
compiled_sum = partial(compiled, fastmath={"reassoc", "nsz"})
# For loops whose input is known to be finite.
compiled_finite = partial(compiled, fastmath={"reassoc", "nsz", "nnan", "ninf", "contract"})


@contextmanager
def before_first_loop(action: Callable[[str | None], None]) -> Iterator[None]:
    """Within the context, call `action` with the folder of numba's cache, if any, before a loop is first loaded."""
    _before_loading[:] = [action]
    try:
        yield
    finally:
        _before_loading.clear()


class _Allowance:
    """How many more steps NumPy may take in place of compiled loops."""

    left = 0


@contextmanager
def numpy_first(steps: int = 10**8) -> Iterator[None]:
    """For a short process: NumPy does a small job in less time than numba takes to load."""
    _Allowance.left = steps
    try:
        yield
    finally:
        _Allowance.left = 0


def is_small(steps: int) -> bool:
    """Whether so much work should go to NumPy. If so, it is taken from the allowance."""
    if steps >= _Allowance.left:
        return False
    _Allowance.left -= steps
    return True
