"""Run tasks on a pool of threads, each with a single-threaded BLAS.

Work is cut into tasks by the size of the data, never by the number of threads, so that the count of threads
cannot change a result.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from nearwise.pairwise.settings import settings, using

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Shared:
    """What all callers in a process share. A forked child has none of the threads, so it starts anew."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="nearwise")  # grows on demand
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared))


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Its own threads spin after each call, and would take cores from ours."""
    with _shared.lock:
        if not _shared.users:
            _shared.limit = _blas().limit(limits=1)
        _shared.users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.users -= 1
            if not _shared.users:
                _shared.limit.restore_original_limits()


def run(function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Return `function(task)` for each task, in order. A `run` inside a task stays on its thread."""
    tasks = list(tasks)
    if len(tasks) <= 1:
        with serial_blas():
            return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    queue = list(enumerate(tasks))[::-1]
    outer = settings()
    inner = replace(outer, threads=1)

    def work() -> None:
        with using(inner):
            try:
                while True:
                    try:
                        place, task = queue.pop()
                    except IndexError:
                        return
                    results[place] = function(task)
            finally:
                queue.clear()  # after an error or Ctrl-C, the other threads stop too

    with serial_blas():
        helpers = [_shared.pool.submit(work) for _ in range(min(outer.threads, len(tasks)) - 1)]
        try:
            work()
        finally:
            wait(helpers)
    for helper in helpers:
        helper.result()
    return results


def spans(count: int, size: int) -> list[slice]:
    """Cut `count` items into near-equal slices of at most `size`."""
    pieces = -(-count // max(size, 1))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def strips(count: int, width: int, most: int = 256) -> list[slice]:
    """Cut `count` rows into strips, so that float64 arrays of `width` columns stay small."""
    return spans(count, min(most, min(settings().memory // 32, 2**25) // (8 * max(width, 1))))
