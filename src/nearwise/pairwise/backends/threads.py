"""A pool of threads, each with a single-threaded BLAS."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController


class _Process:
    """What all callers share. A forked child has none of the threads, so it starts anew."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="nearwise")  # grows on demand
        self.lock = threading.Lock()
        self.serial: set[int] = set()  # the threads that are inside `serial_blas`
        self.limits: list[int] = []  # of each BLAS, from before the first of them came


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Process.__init__(_process))


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_limit(library: LibController, limit: int) -> None:
    library.set_num_threads(limit)
    # From threadpoolctl 3.8, no other thread may change OpenBLAS's limit until this one lets go of it.
    if let_go := getattr(library, "clear_controlling_thread", None):
        let_go()


def _limit_is_per_thread(library: LibController) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Its own threads spin after each call, and would take cores from ours."""
    me = threading.get_ident()
    if me in _process.serial:
        yield
        return
    with _process.lock:
        if not _process.serial:
            _process.limits = [library.num_threads for library in _libraries()]
        _process.serial.add(me)
        for library in _libraries():
            _set_limit(library, 1)
    try:
        yield
    finally:
        with _process.lock:
            _process.serial.discard(me)
            for library, limit in zip(_libraries(), _process.limits, strict=False):
                if not _process.serial or _limit_is_per_thread(library):
                    _set_limit(library, limit)


def at_once(work: Callable[[], None], count: int) -> None:
    """Call `work` on `count` threads, this one among them. Wait for all, and raise the first error."""
    work = serial_blas()(work)
    with serial_blas():
        helpers = [_process.pool.submit(work) for _ in range(count - 1)]
        try:
            work()
        finally:
            wait(helpers)
    for helper in helpers:
        helper.result()
