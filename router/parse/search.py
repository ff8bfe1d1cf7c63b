"""Fast searches for many strings at once."""

from collections.abc import Iterable
from math import ceil

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

# The search is vectorised only for leftmost matches of up to 64 strings, and compares as many
# leading bytes (up to four) as the shortest has. Several vectorised passes beat one plain pass.
_MOST_STRINGS = 64
# For a few strings, the library stops at each of their rarest letters, which are everywhere in a
# log. It finds a single string many times as fast, so each of them gets a pass of its own.
_FEW_STRINGS = 16
# The quickest kind of automaton to build.
_COMPACT = Implementation.ContiguousNFA


class Search:
    """Finds any of the given strings in a block."""

    def __init__(self, strings: Iterable[str]) -> None:
        # Strings that start alike share a pass, which then stops at fewer places in vain.
        distinct = sorted({text.encode() for text in strings})
        count = ceil(len(distinct) / _MOST_STRINGS)
        size = ceil(len(distinct) / count) if len(distinct) > _FEW_STRINGS else 1
        self._passes = [
            BytesAhoCorasick(distinct[first : first + size], MatchKind.LeftmostFirst, _COMPACT)
            for first in range(0, len(distinct), size)
        ]

    def matches(self, block: bytes, first: int, last: int) -> list[int]:
        """Where each match between two offsets starts, in order."""
        view = memoryview(block)[first:last]
        found = (one.find_matches_as_indexes(view) for one in self._passes)
        return sorted([first + start for matches in found for _, start, _ in matches])
