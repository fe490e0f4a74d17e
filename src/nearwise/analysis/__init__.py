"""Questions about data: its wrong labels, its hubness, and the few rows that stand for all."""
