"""The base of every record that a marker holds."""

from msgspec import Struct


class Stored(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A part of a marker. The format is permanent: add fields with defaults, and rename none."""
