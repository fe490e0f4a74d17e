"""Distances, neighbours and kernel blocks. Every other package reads them from a `Space`.

All three come from one kind of tile: the products of two blocks of centred float32 rows. A tile is one
matrix product, and is used while it is still in cache. Neighbours are screened on lower bounds from those
tiles and then settled in float64, so speed never changes them. This package alone decides precision, ties,
self-exclusion and memory. Where the work runs is left to a `Backend`.
"""
