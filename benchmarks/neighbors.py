"""Neighbour graphs, votes and prototypes beside scikit-learn, intelex and faiss."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks import data
from benchmarks.timing import CORES, Table, apart, clock, fastest, libraries, ours
from nearwise import HubnessKNN, HubPrototypeClassifier, NPBasirClassifier, kneighbors


def peer_graphs(X, k, metric="euclidean"):
    def library(package, algorithm):
        search = import_module(f"{package}.neighbors").NearestNeighbors
        return clock(
            lambda: search(n_neighbors=k, metric=metric, algorithm=algorithm, n_jobs=CORES).fit(X).kneighbors()
        )[0], None

    def flat_index():
        faiss = import_module("faiss")
        return clock(lambda: faiss.knn(X, X, k + 1))[0], None

    peers = {who: partial(library, package, "auto") for who, package in libraries().items()}
    if metric == "euclidean" and not hasattr(X, "nnz") and find_spec("faiss"):
        peers["faiss"] = flat_index
    return peers if metric == "euclidean" else {"scikit-learn": peers["scikit-learn"]}


def _graphs(cases):
    table = Table("set", "graph", "peer", "", "ratio")
    for name, metric in cases:
        gaussian = name == "gaussian"
        X = np.random.default_rng(0).standard_normal((30_000, 128), np.float32) if gaussian else data.load(name)[0]
        X = X if hasattr(X, "nnz") else np.ascontiguousarray(X, np.float32)
        seconds = ours(lambda: kneighbors(X, 10, metric=metric))[0]
        least, who, _ = fastest(peer_graphs(X, 10, metric))
        table.add(
            f"{name}, {X.shape[0]:,} x {X.shape[1]:,}" + f", {metric}" * (metric != "euclidean"),
            seconds,
            least,
            who,
            least / seconds,
        )
    return table


def graph():
    """The exact 10-neighbour graph of all rows; seconds."""
    _graphs(
        (name, "euclidean") for name in [*data.names(["isolet", "clinc150", "fashion-20000"]), "gaussian"]
    ).geometric_means(4)


def other_graphs():
    """The same with few features, sparse rows, and Manhattan distance."""
    _graphs([("letter", "euclidean"), ("la1", "euclidean"), ("isolet", "manhattan")])


def votes_speed():
    """HubnessKNN fit and predict, graph included, against KNeighborsClassifier, which builds none; seconds."""
    table = Table("set", "HubnessKNN", "scikit-learn", "times as long")
    for name in data.names(["isolet", "clinc150"]):
        X, y, queries, _ = data.split(name)
        seconds = ours(lambda: HubnessKNN().fit(X, y).predict(queries))[0]
        peer = apart(lambda: clock(lambda: KNeighborsClassifier().fit(X, y).predict(queries))[0])
        table.add(name, seconds, peer, seconds / peer)


def prototypes_speed():
    """Our prototypes at 10%, and NPBASIR's swarm; seconds."""
    table = Table("set", "fit", "SVC fit", "ratio", "predict", "KNeighborsClassifier", "ratio")
    for name in data.names(["clinc150"]):
        X, y, queries, _ = data.split(name)
        fit, model = ours(lambda: HubPrototypeClassifier().fit(X, y))
        predict = ours(lambda: model.predict(queries))[0]
        svc = apart(lambda: clock(lambda: SVC().fit(X, y))[0])
        knn = apart(lambda: clock(partial(KNeighborsClassifier().fit(X, y).predict, queries))[0])
        table.add(name, fit, svc, svc / fit, predict, knn, knn / predict)
    print()
    table = Table("set", "NPBASIR with the swarm", "pairwise_distances, Manhattan")
    for name in data.names(data.UCI, []):
        X, y = data.load(name)
        fit = ours(lambda: NPBasirClassifier(weights="swarm").fit(X, y))[0]
        table.add(name, fit, clock(lambda: pairwise_distances(X, metric="manhattan"))[0])


SECTIONS = [graph, other_graphs, votes_speed, prototypes_speed]
