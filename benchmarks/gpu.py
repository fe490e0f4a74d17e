"""The device code on a CUDA GPU."""

import numpy as np

from benchmarks import data
from benchmarks.timing import Table, ours
from nearwise import OutputCodeSVC, config, kneighbors


def gpu():
    """A graph against torch.cdist with topk, and a one-per-class fit against our own CPU path; seconds."""
    import torch

    X = np.random.default_rng(0).standard_normal((400_000, 768), np.float32)
    rows, y = data.blobs(10, 6000, 784, noise=8)[:2]

    def by_torch():
        resident = torch.tensor(X, device="cuda")
        return [torch.cdist(part, resident).topk(11, largest=False).indices.cpu() for part in resident.split(4096)]

    def fit():
        with config(memory="16GB"):
            OutputCodeSVC(C=10).fit(rows, y)

    with config(device="cuda"):
        graph, fitted = ours(lambda: kneighbors(X, 10))[0], ours(fit)[0]
    table = Table("job", "on the GPU", "peer", "ratio")
    for job, seconds, peer in (("graph", graph, ours(by_torch)[0]), ("fit", fitted, ours(fit)[0])):
        table.add(job, seconds, peer, peer / seconds)


SECTIONS = [gpu]
