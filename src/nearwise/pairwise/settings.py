"""Threads, memory budget, device and cluster, for the current context."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from nearwise.errors import InputError

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_LEAST_MEMORY = 2**20


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # joblib and batch schedulers share cores out among processes through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdecimal() and int(share) else cores


@dataclass(frozen=True)
class Settings:
    threads: int = _cores()
    memory: int = 2 * 2**30
    device: Any = None  # a torch.device, or None for NumPy
    client: Any = None  # a dask.distributed.Client


_current = ContextVar("nearwise_settings", default=Settings())  # noqa: B039 (frozen)
settings = _current.get


@contextmanager
def using(chosen: Settings) -> Iterator[None]:
    token = _current.set(chosen)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def config(
    *, threads: int | None = None, memory: int | str | None = None, device: Any = None, scheduler: Any = None
) -> Iterator[None]:
    """Set the resources that nearwise may use inside a `with` block. None keeps the current value.

    Parameters
    ----------
    threads : int
        By default, one for each core that this process may use.
    memory : int or str
        The budget for working memory, in bytes or as text such as "500MB". By default 2 GB.
    device : str or torch.device
        "cpu" (the default), or a PyTorch device such as "cuda". Needs the `gpu` extra.
    scheduler : str or dask.distributed.Client
        A cluster for the folds of studies and the blocks of large graphs. Needs the `cluster` extra.

    Examples
    --------
    >>> with config(threads=1, memory="500MB"):
    ...     settings().memory // 2**20
    500
    """
    changes: dict[str, Any] = {}
    if threads is not None:
        if not isinstance(threads, Integral) or threads < 1:
            raise InputError(f"threads must be a whole number, at least 1, not {threads!r}.")
        changes["threads"] = int(threads)
    if memory is not None:
        changes["memory"] = _bytes(memory)
    if device is not None:
        from nearwise.pairwise.device import open_device

        changes["device"] = open_device(device)
    with ExitStack() as stack:
        if scheduler is not None:
            from nearwise.pairwise.cluster import connect

            changes["client"] = stack.enter_context(connect(scheduler))
        with using(replace(settings(), **changes)):
            yield


def _bytes(size: int | str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt]?)(?:i?b)?", str(size).strip().lower())
    count = int(float(match[1]) * _UNITS[match[2]]) if match else 0
    if count < _LEAST_MEMORY:
        raise InputError(f"memory must be a size of at least 1MB, such as 500MB or 4GB, not {size!r}.")
    return count
