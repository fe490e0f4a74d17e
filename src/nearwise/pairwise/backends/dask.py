"""Tasks on a dask.distributed cluster. What they share is sent to each worker once."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Generic

from nearwise.errors import InputError, import_extra
from nearwise.pairwise.backends.interface import Backend, Result, Shared, Task

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE = 4  # seconds to wait for a scheduler
_WORKER_PATIENCE = 60
_ATTEMPTS = 4  # rounds in a row that may end without one finished task


@contextmanager
def on_cluster(backend: Backend, scheduler: "str | Client") -> Iterator[Backend]:
    """The backend with a cluster. A client for an address is closed afterwards; the user's own is left open."""
    distributed = import_extra("distributed", "cluster")
    try:
        connection = (
            nullcontext(scheduler)
            if isinstance(scheduler, distributed.Client)
            else distributed.Client(str(scheduler), timeout=_PATIENCE, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`.") from error
    with connection as client:
        yield replace(backend, cluster=partial(_distribute, client))


class _Parcel(Generic[Shared]):
    """Keeps Dask from looking for tasks inside lists, tuples, dicts and dataclasses."""

    def __init__(self, content: Shared) -> None:
        self.content = content


def _distribute(
    client: "Client", function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
) -> Iterator[tuple[int, Result]]:
    """Dask drops spare copies of data, so the last copy may die with a worker. It is then sent again."""
    from distributed import KilledWorker

    waiting, failures = dict(enumerate(tasks)), 0
    while waiting:
        try:
            for place, result in _one_round(client, function, shared, dict(waiting)):
                del waiting[place]
                failures = 0
                yield place, result
        except (CancelledError, KilledWorker, OSError) as error:
            failures += 1
            if failures == _ATTEMPTS:
                raise InputError(f"The cluster's workers keep dying. Is there enough memory? ({error})") from error


def _one_round(
    client: "Client", function: Callable[[Shared, Task], Result], shared: Shared, tasks: dict[int, Task]
) -> Iterator[tuple[int, Result]]:
    from distributed import as_completed

    try:
        client.wait_for_workers(1, timeout=_WORKER_PATIENCE)
    except TimeoutError as error:
        raise InputError("The Dask scheduler has no workers. Start some with `dask worker`.") from error
    (remote,) = client.scatter([_Parcel((function, shared))], broadcast=True, hash=False)
    name = f"nearwise-{uuid.uuid4().hex}"
    futures = {client.submit(_work, remote, _Parcel(task), key=f"{name}-{i}"): i for i, task in tasks.items()}
    try:
        for future in as_completed(futures, loop=client.loop):
            yield futures[future], future.result()
    finally:
        client.cancel([*futures, remote])


def _work(job: _Parcel[tuple[Callable[[Shared, Task], Result], Shared]], task: _Parcel[Task]) -> Result:
    function, shared = job.content
    return function(shared, task.content)
