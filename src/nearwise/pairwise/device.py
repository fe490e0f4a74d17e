"""Tiles on a PyTorch device. Only the products move; what they mean is decided by the same code as on the CPU."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nearwise.errors import InputError, import_extra
from nearwise.pairwise.executor import spans
from nearwise.pairwise.space import indices
from nearwise.pairwise.tiles import Block
from nearwise.types import Array

if TYPE_CHECKING:
    from nearwise.pairwise.neighbors import Search

_ROWS, _COLUMNS = 2**13, 2**15  # one tile on the device: 512 MB of float16
_GROUP = 64  # columns that one maximum stands for


def open_device(device: Any) -> Any:
    """A `torch.device`, or None for the name "cpu". Pass `torch.device("cpu")` for PyTorch on the CPU."""
    if isinstance(device, str) and device == "cpu":
        return None
    torch = import_extra("torch", "gpu")
    try:
        opened = torch.device(device)
        if opened.type == "cuda" and not torch.cuda.is_available():
            raise RuntimeError("PyTorch finds no CUDA GPU on this machine")
        torch.zeros(1, dtype=torch.float64, device=opened).cpu()
    except (RuntimeError, TypeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {device!r}: {str(error).splitlines()[0]}.") from error
    return opened


def _upload(values: Array, device: Any) -> Any:
    import torch

    return torch.tensor(values, device=device)


def device_product(a: Block, b: Block, out: Array, device: Any) -> None:
    """The products of two blocks. They are taken in float64, which no global setting of PyTorch can coarsen."""
    import torch

    for block in (a, b):
        if block.resident is None or block.resident.device.type != device.type:
            block.resident = _upload(block.values, device).double()
    tile = torch.from_numpy(out)
    tile.copy_((a.resident @ b.resident.T).to(tile.dtype))


def screen_on_device(search: "Search", device: Any) -> tuple[Array, Array]:
    """Candidates from float16 products, with bounds lowered by all that float16 can lose."""
    import torch

    space, count = search.space, search.queries.shape[0]
    blocks = [space.block(cut) for cut in spans(len(space), _COLUMNS)]
    # Rows of at most this length keep products far from float16's overflow, and from most of its underflow.
    shrink = 64 / np.sqrt(max(block.norms.max() for block in blocks) or 1)
    slack = 2.0**-9 + space.shape[1] * 2.0**-22

    def halved(block: Block) -> tuple[Any, Any]:
        values = _upload(block.values, device) * shrink
        values *= (256 / values.norm(dim=1, keepdim=True)).clamp(max=1)  # drawing a far query in only nears it
        norms = values.double().square().sum(dim=1)
        norms = norms if space.metric.kind != "cosine" else _upload(block.norms * shrink**2, device)
        return values.half(), (norms * (1 - slack) - 1e-5 * space.shape[1] ** 0.5).float()

    columns = [halved(block) for block in blocks]
    width = min(2 * search.width + 8, len(space))
    bounds = np.empty((count, width), np.float32)
    found = np.empty((count, width), np.int64)
    reduced = torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False  # the slack assumes float32 sums
    try:
        for cut in spans(count, _ROWS):
            values, terms = halved(search.block(indices(cut)))  # type: ignore[arg-type]
            lowest, rows, start = [], [], 0
            for others, other_terms in columns:
                least, places = _least(torch.add(other_terms, values @ others.T, alpha=-2), width)
                lowest.append(least)
                rows.append(places + start)
                start += len(others)
            least, places = torch.cat(lowest, dim=1).topk(width, largest=False)
            bounds[cut] = ((least + terms[:, None]) / shrink**2).cpu().numpy()
            found[cut] = torch.cat(rows, dim=1).gather(1, places).cpu().numpy()
    finally:
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = reduced
    return bounds, found


def _least(tile: Any, count: int) -> tuple[Any, Any]:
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
