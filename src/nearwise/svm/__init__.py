"""The binary solver. It knows kernels and ±1 labels, not classes.

All machines of a model are solved together over one kernel cache: `solver` steers and `smo` loops.
"""
