"""Small sets of vectors that stand for a whole training set.

`npbasir` holds the two methods of the hubness paper, `baselines` two classic ones, and `learned` ours.
"""
