"""A distance that is learnt from the labels, and a kernel read-out of it.

`distances` learns the maps. `race` tries them with each of the `candidates` on held-out rows, dropping poor ones as it
goes. `solvers` then fits the winners once on all rows, with whichever solver suits their count.
"""
