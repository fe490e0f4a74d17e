"""Thousands of classes and a million rows."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.svm import fit_and_predict
from benchmarks.timing import Table, apart, clock, ours, peak_gb, percent
from nearwise import HubPrototypeClassifier, OutputCodeSVC, ShortlistSVC, config, diagnose

MANY = "generated-2000x20x256"


def many_classes():
    """ShortlistSVC and the class tree against our own OPC, C = 10, with memory for OPC's whole kernel; seconds."""
    table = Table("set", "model", "fit", "predict", "accuracy")
    models = {
        "OPC": OutputCodeSVC(C=10),
        "ShortlistSVC": ShortlistSVC(C=10),
        "class tree": OutputCodeSVC(C=10, code="class_tree"),
        "class tree, beam 4": OutputCodeSVC(C=10, code="class_tree", beam=4),
    }
    for name in data.names([MANY, "clinc150", "banking77"], [MANY]):
        rows = data.split(name)
        for title, model in models.items():
            with config(memory="10GB"):
                fit, predict, accuracy = apart(lambda: fit_and_predict(ours, model, *rows))
            table.add(name, title, fit, predict, percent(accuracy))
    X, tile = data.split(MANY)[0], np.empty((4000, 4000), np.float32)
    tiles = [(a, b) for a in np.split(X, 10) for b in np.split(X.copy(), 10)]
    table.add(
        MANY,
        "one float32 product of all rows",
        clock(lambda: [np.matmul(a, b.T, out=tile) for a, b in tiles])[0],
        "",
        "",
    )

    def huge():
        measured = fit_and_predict(clock, ShortlistSVC(C=10), *data.split("generated-10000x20x256"))
        return f"ShortlistSVC, peak {peak_gb():.1f} GB", *measured[:2], percent(measured[2])

    table.add("generated-10000x20x256", *apart(huge))


def _curved(count, path):
    """Rows of 128 features near a curved surface of 20 dimensions, as a memory map."""
    rng = np.random.default_rng(0)
    lift = rng.standard_normal((20, 128), np.float32) / 6
    X = np.lib.format.open_memmap(path, "w+", np.float32, (count, 128))
    for part in np.split(X, count // 10_000):
        part[:] = np.tanh(rng.standard_normal((len(part), 20), np.float32) @ lift)
        part += 0.02 * rng.standard_normal(part.shape, np.float32)
    X.flush()


def many_rows():
    """Diagnosis of a memory-mapped file; and prototypes, 200 of them, as rows grow."""
    table = Table("job", "seconds", "peak above the data, GB", "recall")
    for count, approximate in ((200_000, False), (1_000_000, True)):

        def measure(path):
            X, before = np.load(path, mmap_mode="r"), peak_gb()
            seconds, found = clock(lambda: diagnose(X, approximate=approximate))
            return seconds, peak_gb() - before - X.nbytes / 2**30, found.recall or "exact"

        with tempfile.TemporaryDirectory() as folder:
            apart(lambda: _curved(count, Path(folder) / "rows.npy"))
            table.add(f"diagnose {count:,} x 128", *apart(lambda: measure(Path(folder) / "rows.npy")))
    for count in (10_000, 100_000):
        X, y = data.blobs(20, count // 20, 128)[:2]
        seconds = ours(lambda: HubPrototypeClassifier(200).fit(X, y))[0]
        tracemalloc.start()
        HubPrototypeClassifier(200).fit(X, y)
        table.add(f"prototypes of {count:,} x 128", seconds, tracemalloc.get_traced_memory()[1] / 2**30, "")
        tracemalloc.stop()


SECTIONS = [many_classes, many_rows]
