"""Opening a PyTorch device, and screening neighbours on it. All other arithmetic is the same code as the CPU's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nearwise.arrays import spans
from nearwise.errors import InputError, import_extra
from nearwise.pairwise.backends.interface import Backend, Blocks
from nearwise.pairwise.block import Block
from nearwise.types import Array, Graph

if TYPE_CHECKING:
    from torch import Tensor
    from torch import device as Device

_ROWS, _COLUMNS = 2**13, 2**15  # one tile on the device: 512 MB of float16
_GROUP = 64  # columns that one maximum stands for


def on_device(backend: Backend, device: "str | Device") -> Backend:
    """The backend with its arithmetic on a device. The name "cpu" is NumPy; `torch.device("cpu")` is PyTorch."""
    if isinstance(device, str) and device == "cpu":
        return replace(backend, put=None, screen=None, device=None)
    torch = import_extra("torch", "gpu")
    try:
        opened = torch.device(device)
        if opened.type == "cuda" and not torch.cuda.is_available():
            raise RuntimeError("PyTorch finds no CUDA GPU on this machine")
        torch.zeros(1, dtype=torch.float64, device=opened).cpu()
    except (RuntimeError, TypeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}.") from error
    return replace(backend, put=partial(_put, opened), screen=partial(_screen, opened), device=str(opened))


def _put(device: "Device", values: Array) -> "Tensor":
    """A program may have let PyTorch coarsen its float32 products, which would void our bounds on their error."""
    import torch

    matmul = torch.backends.cuda.matmul
    precision = getattr(matmul, "fp32_precision", None) or ("tf32" if matmul.allow_tf32 else "ieee")
    tensor = torch.tensor(np.ascontiguousarray(values), device=device)
    return tensor if precision in ("ieee", "none") else tensor.double()


@contextmanager
def _float32_sums() -> Iterator[None]:
    """The bound on the error assumes that float16 products are summed in float32."""
    import torch

    matmul = torch.backends.cuda.matmul
    names = ["allow_fp16_reduced_precision_reduction", "allow_fp16_accumulation"]
    before = {name: getattr(matmul, name) for name in names}
    try:
        for name in names:
            setattr(matmul, name, False)
        yield
    finally:
        for name, value in before.items():
            setattr(matmul, name, value)


@_float32_sums()
def _screen(device: "Device", rows: Blocks, queries: Blocks, width: int, cosine: bool) -> Graph:
    """Candidates from float16 products, with bounds lowered by all that float16 can lose."""
    import torch

    blocks = [rows.take(cut) for cut in spans(rows.size, _COLUMNS)]
    depth = blocks[0].values.shape[1]
    # Rows of at most this length keep products far from float16's overflow, and from most of its underflow.
    shrink = 64 / np.sqrt(max(block.norms.max() for block in blocks) or 1)
    slack = 2.0**-9 + depth * 2.0**-22

    def halved(block: Block) -> tuple["Tensor", "Tensor"]:
        values = torch.tensor(block.values, device=device) * shrink
        # A far query is moved inwards. That shortens its distances, so they are still lower bounds.
        values *= (256 / values.norm(dim=1, keepdim=True)).clamp(max=1)
        norms = torch.tensor(block.norms * shrink**2, device=device) if cosine else values.double().square().sum(dim=1)
        return values.half(), (norms * (1 - slack) - 1e-5 * depth**0.5).float()

    columns = [halved(block) for block in blocks]
    width = min(2 * width + 8, rows.size)
    bounds = np.empty((queries.size, width), np.float32)
    found = np.empty((queries.size, width), np.int64)
    for cut in spans(queries.size, _ROWS):
        values, terms = halved(queries.take(cut))
        lowest, numbers, start = [], [], 0
        for others, other_terms in columns:
            least, places = _least(torch.add(other_terms, values @ others.T, alpha=-2), width)
            lowest.append(least)
            numbers.append(places + start)
            start += len(others)
        least, places = torch.cat(lowest, dim=1).topk(width, largest=False)
        bounds[cut] = ((least + terms[:, None]) / shrink**2).cpu().numpy()
        found[cut] = torch.cat(numbers, dim=1).gather(1, places).cpu().numpy()
    return bounds, found


def _least(tile: "Tensor", count: int) -> tuple["Tensor", "Tensor"]:
    """Each row's least entries. They lie in the groups with the least minima, and `topk` is slow on long rows."""
    import torch

    if tile.shape[1] <= 4 * count * _GROUP:
        return tile.topk(min(count, tile.shape[1]), largest=False)
    whole = tile.shape[1] // _GROUP * _GROUP
    groups = tile[:, :whole].unflatten(1, (-1, _GROUP)).amin(dim=2).topk(count, largest=False).indices
    places = (groups[:, :, None] * _GROUP + torch.arange(_GROUP, device=tile.device)).flatten(1)
    rest = torch.arange(whole, tile.shape[1], device=tile.device).expand(len(tile), -1)
    places = torch.cat([places, rest], dim=1)
    least, chosen = tile.gather(1, places).topk(count, largest=False)
    return least, places.gather(1, chosen)
