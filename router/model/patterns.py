"""Regular expressions and searches for phrases, compiled on first use for a quick start.

Patterns run on untrusted text, so each must take linear time: anchor it, bound its repeats or make
them possessive.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from ahocorasick_rs import BytesAhoCorasick, Implementation

# The cache would hide from mypy that `re.compile` takes both text and bytes.
if TYPE_CHECKING:
    rx = re.compile
else:
    rx = cache(re.compile)


def phrases_in(text: str, phrases: tuple[str, ...]) -> list[int]:
    """The indexes of the phrases that a short text holds, in order. `phrases` is a constant."""
    data = text.encode(errors="replace")
    matches = _automaton(phrases).find_matches_as_indexes(data, overlapping=True)
    return sorted({index for index, _, _ in matches}) if matches else []


@cache
def _automaton(phrases: tuple[str, ...]) -> BytesAhoCorasick:
    encoded = [phrase.encode() for phrase in phrases]
    return BytesAhoCorasick(encoded, implementation=Implementation.ContiguousNFA)
