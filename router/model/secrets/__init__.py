"""Finds the secrets in a text: by their label, by their place, and by how random they look.

Each finder takes linear time. A pattern is tried only if the text holds one of its hints: plain
strings, in lower case, of which every match has one. That spares most texts every pattern, and most
runs the time to compile them.
"""

from router.model.patterns import phrases_in
from router.model.secrets.labels import LABEL_HINTS, labelled
from router.model.secrets.places import PLACE_HINTS, placed
from router.model.secrets.randomness import Span, random_strings

_HINTS = (*LABEL_HINTS, *PLACE_HINTS)


def secret_spans(text: str) -> list[Span]:
    """Where each secret starts and ends, in order. Spans may overlap."""
    spans = list(random_strings(text))
    # Unlike str.lower, this keeps every character at its offset.
    lower = text.encode("ascii", "replace").lower().decode()
    if found := phrases_in(lower, _HINTS):
        hints = {_HINTS[index] for index in found}
        spans += placed(text, hints)
        spans += () if hints.isdisjoint(LABEL_HINTS) else labelled(text, lower)
    return sorted(spans)
