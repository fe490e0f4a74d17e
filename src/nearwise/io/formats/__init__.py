"""A file for each format. A reader finds the cells, and leaves what they mean to the `Schema`."""
