"""Users' choice of resources."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from nearwise.checks import check_count
from nearwise.errors import InputError
from nearwise.pairwise.backends.dask import on_cluster
from nearwise.pairwise.backends.torch import on_device
from nearwise.pairwise.settings import settings, using

if TYPE_CHECKING:
    import torch
    from distributed import Client

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_LEAST_MEMORY = 2**20


@contextmanager
def config(
    *,
    threads: int | None = None,
    memory: int | str | None = None,
    device: "str | torch.device | None" = None,
    scheduler: "str | Client | None" = None,
) -> Iterator[None]:
    """Set the resources that nearwise may use inside a `with` block.

    An option that is left out keeps its current value, so blocks may be nested.

    Parameters
    ----------
    threads : int, optional
        The count of threads. Outside any block it is one for each core that this process may use, or
        `OMP_NUM_THREADS` if that is lower.
    memory : int or str, optional
        The budget for working memory beside the data and the results, in bytes or as text such as "500MB". It is
        at least 1 MB, and outside any block 2 GB. More makes an SVM quicker if its kernel matrix did not fit.
    device : str or torch.device, optional
        Where distances, kernels and encoders are computed. Outside any block it is "cpu". A PyTorch device such as
        "cuda" needs the `gpu` extra.
    scheduler : str or dask.distributed.Client, optional
        A Dask cluster, or its address, for the folds of studies and the blocks of neighbour searches with at least
        20,000 rows and queries. It needs the `cluster` extra.

    Yields
    ------
    None
        The settings hold until the block ends.

    Examples
    --------
    >>> from nearwise import kneighbors
    >>> with config(threads=1, memory="500MB"):
    ...     distances, rows = kneighbors([[0.0], [1.0], [5.0]], 1)
    >>> rows.ravel().tolist()
    [1, 0, 1]
    """
    chosen = settings()
    if threads is not None:
        chosen = replace(chosen, threads=check_count("threads", threads))
    if memory is not None:
        chosen = replace(chosen, memory=_bytes(memory))
    if device is not None:
        chosen = replace(chosen, backend=on_device(chosen.backend, device))
    connection = nullcontext(chosen.backend) if scheduler is None else on_cluster(chosen.backend, scheduler)
    with connection as backend, using(replace(chosen, backend=backend)):
        yield


def _bytes(size: int | str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt]?)(?:i?b)?", str(size).strip().lower())
    count = int(float(match[1]) * _UNITS[match[2]]) if match else 0
    if count < _LEAST_MEMORY:
        raise InputError(f"memory must be a size of at least 1MB, such as 500MB or 4GB, not {size!r}.")
    return count
