"""Bring what an older model file holds up to the current format, one version at a time. Parts come before wholes."""
