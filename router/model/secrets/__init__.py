"""Finds the secrets in a text: by their label, by their place, and by how random they look.

Each finder takes linear time, and first looks for plain strings that all its matches hold. That
spares most texts its patterns, and most runs the time to compile them.
"""

from router.model.secrets.labels import labelled
from router.model.secrets.places import placed
from router.model.secrets.randomness import Span, random_strings


def secret_spans(text: str) -> list[Span]:
    """Where each secret starts and ends, in order. Spans may overlap."""
    return sorted([*labelled(text), *placed(text), *random_strings(text)])
