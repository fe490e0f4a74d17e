"""What the rest of nearwise asks of threads, a cluster, a device or an index library."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from nearwise.pairwise.backends import faiss, threads
from nearwise.pairwise.block import Block
from nearwise.types import Array, Graph

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


class Blocks(NamedTuple):
    """Rows that a backend may cut into blocks as it likes."""

    size: int
    take: Callable[[slice], Block]


class Cluster(Protocol):
    def __call__(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """Yield (a task's place, `function(shared, task)`) as tasks finish on other machines."""


class Screen(Protocol):
    def __call__(self, rows: Blocks, queries: Blocks, width: int, cosine: bool, /) -> Graph:
        """For each query, lower bounds on its keys to the `width` or more rows whose bounds are least."""


@dataclass(frozen=True)
class Backend:
    """The defaults use this machine's processors. A cluster or a device replaces the parts that it does better."""

    at_once: Callable[[Callable[[], None], int], None] = threads.at_once  # call a function on so many threads
    centroids: Callable[[Array, int, int], Array] = faiss.centroids  # k-means, for approximate search
    put: Callable[[Array], Array] | None = None  # copy an array to the device
    screen: Screen | None = None
    cluster: Cluster | None = None
    device: str | None = None  # PyTorch's name for it
