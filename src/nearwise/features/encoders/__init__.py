"""Vectors for texts and photos. An encoder sees no label, and runs once for a row, before any split."""
