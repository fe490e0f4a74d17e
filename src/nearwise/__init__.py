"""nearwise."""
