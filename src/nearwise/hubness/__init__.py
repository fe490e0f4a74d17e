"""Hubness: some rows turn up in far more neighbour lists than others.

`occurrence` counts that, `votes` and `reductions` are two kinds of remedy, `remedies` tries them by
leave-one-out, and `diagnosis` says what was found. All of them read one neighbour graph.
"""
