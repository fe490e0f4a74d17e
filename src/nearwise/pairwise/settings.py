"""The threads, memory budget and backend of the current context."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from nearwise.pairwise.backends.interface import Backend

DEFAULT_MEMORY = 2 * 2**30


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # joblib and batch schedulers share cores out among processes through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdecimal() and int(share) else cores


@dataclass(frozen=True)
class Settings:
    threads: int = _cores()
    memory: int = DEFAULT_MEMORY
    backend: Backend = field(default_factory=Backend)


_current = ContextVar("nearwise_settings", default=Settings())  # noqa: B039 (frozen)
settings = _current.get


@contextmanager
def using(chosen: Settings) -> Iterator[None]:
    token = _current.set(chosen)
    try:
        yield
    finally:
        _current.reset(token)


def matrix_budget() -> int:
    """The bytes that rows x rows matrices may take together. The rest is for blocks, strips and solvers."""
    return 3 * settings().memory // 4
