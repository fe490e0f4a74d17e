"""Clocks, peers and tables.

Each peer runs in a process of its own, so that its threads cannot disturb the next, and is stopped once it has
taken longer than a peer before it.
"""

import contextlib
import multiprocessing
import os
import platform
import resource
import signal
import time
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

CORES = len(os.sched_getaffinity(0))


def machine():
    model = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    blas = {pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"}
    packages = ["numpy", "numba", "scikit-learn", *["scikit-learn-intelex"] * bool(find_spec("sklearnex"))]
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{model.split(': ')[1]}, {CORES} cores, BLAS {blas}, Python {platform.python_version()}, {versions}"


def clock(work, patience=1.5):
    """The least seconds of up to five runs, within about `patience` seconds; and the result."""
    times = []
    while len(times) < 5 and sum(times) < patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def ours(work):
    """As `clock`, with one more run: the first may compile."""
    return min(clock(work, 1e-9), clock(work), key=lambda run: run[0])


def apart(work, limit=None):
    """The result of `work()` in a forked process, or None if it takes over `limit` seconds or fails."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    if not (child := os.fork()):
        os.setpgid(0, 0)
        try:
            sender.send(work())
        except Exception as error:
            print(f"(failed: {error})", flush=True)
        finally:
            os._exit(0)
    sender.close()
    try:
        return receiver.recv() if receiver.poll(limit) else None
    except EOFError:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def libraries():
    """The peers that offer scikit-learn's names, as {name: package}."""
    return {"scikit-learn": "sklearn"} | ({"intelex": "sklearnex"} if find_spec("sklearnex") else {})


def fastest(peers):
    """(seconds, name, result) of the fastest of {name: function that returns (seconds, result)}."""
    best = None
    for name, work in peers.items():
        if found := apart(work, best and best[0] + 6):  # the allowance covers imports and repeats
            best = min(best or (np.inf,), (found[0], name, found[1]), key=lambda run: run[0])
    return best


class Table:
    """Prints each line as it comes."""

    def __init__(self, *headings):
        self.lines = []
        self.add(*headings)
        self.add(*["---"] * len(headings))
        self.lines.clear()

    def add(self, *cells):
        self.lines.append(cells)
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
            flush=True,
        )

    def geometric_means(self, *columns):
        means = {j: float(np.exp(np.mean(np.log([line[j] for line in self.lines])))) for j in columns}
        self.add("geometric mean", *(means.get(j, "") for j in range(1, len(self.lines[0]))))


def percent(share):
    return f"{100 * share:.2f}"
