"""k-means by faiss."""

from nearwise.errors import import_extra
from nearwise.types import Array


def centroids(rows: Array, count: int, threads: int) -> Array:
    faiss = import_extra("faiss", "approximate")
    faiss.omp_set_num_threads(threads)
    means = faiss.Kmeans(rows.shape[1], count, niter=10, seed=0, min_points_per_centroid=1)
    means.train(rows)
    return means.centroids
