"""Held-out scores, and the choice of a blend by them. Nothing here knows one family of learner from another.

A `Problem` is rows to learn from, and a `Fold` holds some of them out: no other code makes held-out scores. `halving`
drops poor candidates fold by fold, and `weights` blends the rest. Whatever is chosen is chosen once more without each
fifth of the rows, so that every row is answered by a choice in which it played no part.
"""
