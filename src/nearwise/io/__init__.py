"""Files in and out: data sets as people save them, and model files that are safe to share."""
