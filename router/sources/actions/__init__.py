"""Reads the present state from GitHub. Nothing here writes."""
