"""The way from cells, as people type them, to rows that a method can learn from.

A `Table` holds cells from a file or from memory. `learn` finds its `Schema`, and a `Converter` applies that to all
later tables, so a value means the same wherever it comes from. Either gives a `Dataset`, whose features become
`Rows`. `TrainingData` adds class codes and groups to those, and is the only source of splits.
"""
