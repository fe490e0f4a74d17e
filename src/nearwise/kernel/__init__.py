"""A distance that is learnt from the labels, and a kernel read-out of it.

`distances` learns the maps, and `trials` tries each with the `candidates` on folds. `solvers` then fits the winners on
all rows, with whichever solver suits their count. `learner` is the blend's way to all of them.
"""
