"""The two papers' experiments, as studies with fixed settings."""
