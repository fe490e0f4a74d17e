"""Run tasks on a dask.distributed cluster. What they share is sent to each worker once."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from nearwise.errors import InputError, import_extra
from nearwise.pairwise.settings import settings, using

_PATIENCE = 4  # seconds to wait for a scheduler
_WORKER_PATIENCE = 60


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address, closed afterwards; or the user's own client, left open."""
    distributed = import_extra("distributed", "cluster")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    try:
        client = distributed.Client(str(scheduler), timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`.") from error
    with client:
        yield client


def spread(function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """Yield (place, `function(shared, task)`) as tasks finish. Those of a worker that dies are run again."""
    from distributed import as_completed

    client, chosen = settings().client, replace(settings(), client=None)
    try:
        client.wait_for_workers(1, timeout=_WORKER_PATIENCE)
    except TimeoutError as error:
        raise InputError("The Dask scheduler has no workers. Start some with `dask worker`.") from error
    # Every worker gets a copy, so that the data outlives any one of them.
    (remote,) = client.scatter([Parcel(shared)], broadcast=True, hash=False)
    name = f"nearwise-{uuid.uuid4().hex}"
    futures = {
        client.submit(_work, function, remote, Parcel(task), chosen, key=f"{name}-{place}"): place
        for place, task in enumerate(tasks)
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            yield futures[future], future.result()
    finally:
        client.cancel([*futures, remote])


class Parcel:
    """Keeps Dask from looking for tasks inside lists, tuples and dicts."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _work(function: Callable[[Any, Any], Any], shared: Parcel, task: Parcel, chosen: Any) -> Any:
    # Dask gives each of a worker's threads a task, so a task keeps to one.
    with using(replace(chosen, threads=1)):
        return function(shared.content, task.content)
