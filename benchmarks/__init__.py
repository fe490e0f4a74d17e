"""Timings beside the peers, and accuracy on public data. Run `python -m benchmarks --help`."""
