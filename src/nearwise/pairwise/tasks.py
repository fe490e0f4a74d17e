"""Run tasks on the backend, under the caller's settings.

Work is cut into tasks by the size of the data, never by the number of threads, so that the count of threads
cannot change a result.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from nearwise.arrays import spans
from nearwise.pairwise.backends.interface import Result, Shared, Task
from nearwise.pairwise.backends.threads import serial_blas
from nearwise.pairwise.settings import Settings, settings, using
from nearwise.types import Json

__all__ = ["distribute", "one_thread_if", "openmp_threads", "run", "serial_blas", "strips"]


def run(function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Return `function(task)` for each task, in order. A `run` inside a task stays on its thread."""
    tasks, outer = list(tasks), settings()
    if len(tasks) <= 1 or outer.threads == 1:
        with serial_blas():
            return [function(task) for task in tasks]
    results: dict[int, Result] = {}
    queue = list(enumerate(tasks))[::-1]
    inherited = _inherited(outer)

    def work() -> None:
        with inherited():
            try:
                while True:
                    try:
                        place, task = queue.pop()
                    except IndexError:
                        return
                    results[place] = function(task)
            finally:
                queue.clear()  # after an error or Ctrl-C, the other threads stop too

    outer.backend.at_once(work, min(outer.threads, len(tasks)))
    return [results[place] for place in range(len(tasks))]


def distribute(
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
) -> Iterator[tuple[int, Result]]:
    """Yield (a task's place, `function(shared, task)`) as tasks finish: on the cluster, or here one by one."""
    backend = settings().backend
    if backend.cluster is None:
        return ((place, function(shared, task)) for place, task in enumerate(tasks))
    remote = replace(settings(), backend=replace(backend, cluster=None))
    return backend.cluster(partial(_call_within, _inherited(remote), function), shared, tasks)


def _inherited(chosen: Settings) -> Callable[[], AbstractContextManager[None]]:
    """Our settings and scikit-learn's belong to a thread. This carries them to another, where a task gets one core."""
    scikit_learn = sys.modules.get("sklearn")  # a saved default model answers without it
    return partial(_within, replace(chosen, threads=1), scikit_learn.get_config() if scikit_learn else None)


@contextmanager
def _within(chosen: Settings, scikit_learn: Json | None) -> Iterator[None]:
    with using(chosen), nullcontext() if scikit_learn is None else _scikit_learn_settings(scikit_learn):
        yield


def _scikit_learn_settings(wanted: Json) -> AbstractContextManager[None]:
    import sklearn

    return nullcontext() if sklearn.get_config() == wanted else sklearn.config_context(**wanted)


def _call_within(
    context: Callable[[], AbstractContextManager[None]],
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    task: Task,
) -> Result:
    with context():
        return function(shared, task)


def one_thread_if(tiny: bool) -> AbstractContextManager[None]:
    """Tiny tasks spend their time in Python, where more threads would only queue for its lock."""
    return using(replace(settings(), threads=1)) if tiny else nullcontext()


def strips(count: int, width: int, most: int = 256) -> list[slice]:
    """Cut `count` rows into strips, so that float64 arrays of `width` columns stay small."""
    return spans(count, min(most, min(settings().memory // 32, 2**25) // (8 * max(width, 1))))


def openmp_threads(n_rows: int) -> AbstractContextManager:
    """For scikit-learn's own loops: our count of threads, but one on few rows, where more would only spin."""
    return threadpool_limits(settings().threads if n_rows > 5000 else 1, "openmp")
