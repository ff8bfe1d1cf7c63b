"""Helps a repository to its first owners.yaml, and keeps that file true to the checkout."""
