"""Studies: folds, running and resuming them, the statistics, and the two papers' protocols."""
