"""Long jobs say here how far they are, and whoever started them may listen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, int, int], None]  # is told a step's name, and how many of its parts are done

_listener: ContextVar[Listener | None] = ContextVar("nearwise_listener", default=None)


def announce(step: str, done: int = 0, total: int = 1) -> None:
    if listener := _listener.get():
        listener(step, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Tell `listener` of the steps inside the block. With None, nobody hears of them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
