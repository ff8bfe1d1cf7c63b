"""Turns logs and test reports, however they are packed, into findings."""

from router.parse.inputs import parse_stream
from router.parse.paths import parse_path

__all__ = ["parse_path", "parse_stream"]
