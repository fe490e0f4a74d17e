"""Reading, and how long commands take to start."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.study import command
from benchmarks.timing import Table, clock, ours
from nearwise import read_dataset


def csv():
    """A CSV file of 200 MB, against plain pandas.read_csv; seconds."""
    rng = np.random.default_rng(0)
    table = Table("columns", "read_dataset", "pandas", "times as long")
    for width, ids in ((100, False), (1000, False), (6, False), (6, True)):
        frame = pd.DataFrame(rng.normal(size=(2_000_000 // width, width)).round(5)).add_prefix("x")
        frame["label"] = rng.choice(list("abcdefgh"), len(frame))
        text = frame.to_csv(index=False).splitlines()
        lines = text[1:] * round(200e6 / sum(len(line) + 1 + 9 * ids for line in text))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rows.csv"
            body = (f"r{i},{line}" for i, line in enumerate(lines)) if ids else lines
            path.write_text("\n".join(["id," * ids + text[0], *body, ""]))
            mine, peer = (
                clock(lambda: len(read(path).__repr__()), 5)[0]
                for read in (lambda p: read_dataset(p).y, lambda p: pd.read_csv(p).shape)
            )
        table.add(f"{width} numbers{' and a text id' * ids}", mine, peer, mine / peer)


def start_up():
    """Whole commands; seconds."""
    table = Table("command", "seconds")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = f"{folder}/compiled"
        job = ["compare", "digits", "--out", f"{folder}/study", "--overwrite"]
        table.add("compare digits, first run after install", clock(lambda: command(*job))[0])
        for words in (
            job,
            ["predict", f"{folder}/study/model.nw", "digits"],
            ["diagnose", "digits"],
            ["--help"],
        ):
            table.add(words[0], ours(lambda: command(*words))[0])
        del os.environ["NUMBA_CACHE_DIR"]


SECTIONS = [csv, start_up]
