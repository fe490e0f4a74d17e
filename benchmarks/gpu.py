"""The device code on a CUDA GPU."""

import numpy as np

from benchmarks import data
from benchmarks.timing import Table, ours
from nearwise import config, fit_model, kneighbors


def gpu():
    """A graph against torch.cdist with topk, and the default fit of Fashion-MNIST against our own CPU path; seconds."""
    import torch

    X = np.random.default_rng(0).standard_normal((400_000, 768), np.float32)
    rows, y = data.load("fashion-60000")

    def by_torch():
        resident = torch.tensor(X, device="cuda")
        return [torch.cdist(part, resident).topk(11, largest=False).indices.cpu() for part in resident.split(4096)]

    def fit():
        fit_model(rows, y)

    with config(device="cuda"):
        graph, fitted = ours(lambda: kneighbors(X, 10))[0], ours(fit)[0]
    table = Table("job", "on the GPU", "peer", "ratio")
    for job, seconds, peer in (("graph", graph, ours(by_torch)[0]), ("fit", fitted, ours(fit)[0])):
        table.add(job, seconds, peer, peer / seconds)


SECTIONS = [gpu]
