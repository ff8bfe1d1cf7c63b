"""Finds the secrets in a text: by their label, by their place, and by how random they look.

Each finder takes linear time. A pattern is tried only if the text holds one of its hints: plain
strings, in lower case, of which every match has one. That spares most texts every pattern, and most
runs the time to compile them.
"""

from collections.abc import Iterator

from router.model.patterns import phrases_in, rx
from router.model.secrets.labels import LABEL_HINTS, labelled
from router.model.secrets.places import PLACE_HINTS, placed
from router.model.secrets.randomness import Span, random_strings

_HINTS = (*LABEL_HINTS, *PLACE_HINTS)
_PLACE_HINTS = frozenset(PLACE_HINTS)
# Punctuation as addresses, JSON, XML and word processors write it.
_ENCODED = (
    r"%(2[027CFcf]|3[ADad]|40)|\\u00(2[267]|3[CDEcde])|&(?:quot|apos|[lg]t|amp|#3[49]|#x2[27]);"
    r"|\\/|[\u201c\u201d]"
)
_NAMED = {"&lt;": "<", "&gt;": ">", "&amp;": "&", "\\/": "/"}
_APOSTROPHES = ("&apos;", "&#39;", "&#x27;")


def secret_spans(text: str) -> list[Span]:
    """Where each secret starts and ends, in order. Spans may overlap."""
    spans = [*random_strings(text), *_announced(text)]
    if rx(_ENCODED).search(text):
        decoded, offsets = _decoded(text)
        spans += ((offsets[start], offsets[end]) for start, end in _announced(decoded))
    return sorted(spans)


def _announced(text: str) -> Iterator[Span]:
    """The secrets that a label or a place gives away."""
    # Unlike str.lower, this keeps every character at its offset.
    lower = text.encode("ascii", "replace").lower().decode()
    if found := phrases_in(lower, _HINTS):
        hints = {_HINTS[index] for index in found}
        if not hints.isdisjoint(_PLACE_HINTS):
            yield from placed(text, hints)
        if not hints.isdisjoint(LABEL_HINTS):
            yield from labelled(text, lower)


def _decoded(text: str) -> tuple[str, list[int]]:
    """The text with escapes such as "%3D" decoded, and each character's original offset."""
    pieces: list[str] = []
    offsets: list[int] = []
    at = 0
    for found in rx(_ENCODED).finditer(text):
        code, quote = found[1] or found[2], "'" if found[0] in _APOSTROPHES else '"'
        sign = chr(int(code, 16)) if code else _NAMED.get(found[0], quote)
        pieces += (text[at : found.start()], sign)
        offsets += range(at, found.start() + 1)
        at = found.end()
    return "".join(pieces) + text[at:], [*offsets, *range(at, len(text) + 1)]
