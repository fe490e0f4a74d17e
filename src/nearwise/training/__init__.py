"""A whole model, from raw rows to answers, and the one table of method names."""
