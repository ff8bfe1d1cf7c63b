"""Fast searches for many strings at once."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

# The search is vectorised only for leftmost matches of up to 64 strings, and compares as many
# leading bytes (up to four) as the shortest has. Several vectorised passes beat one plain pass.
_MOST_STRINGS = 64
# The quickest kind of automaton to build.
_COMPACT = Implementation.ContiguousNFA


class Search:
    """Finds the lines of a block that hold any of the given strings."""

    def __init__(self, strings: Iterable[str]) -> None:
        # Strings that start alike share a pass, which then stops at fewer places in vain.
        distinct = sorted({text.encode() for text in strings})
        count = -(-len(distinct) // _MOST_STRINGS)
        size = -(-len(distinct) // count) if count else 1
        self._passes = [
            BytesAhoCorasick(distinct[first : first + size], MatchKind.LeftmostFirst, _COMPACT)
            for first in range(0, len(distinct), size)
        ]

    def lines(self, block: bytes, first: int, last: int) -> Iterator[tuple[int, int]]:
        """The start and end of each line with a match between two offsets."""
        view = memoryview(block)[first:last]
        matches = chain.from_iterable(one.find_matches_as_indexes(view) for one in self._passes)
        end = -1
        for at in sorted([first + start for _, start, _ in matches]):
            if at > end:
                end = block.index(b"\n", at)
                yield block.rfind(b"\n", 0, at) + 1, end


def phrases_in(text: str, phrases: tuple[str, ...]) -> list[int]:
    """The indexes of the phrases that a short text holds, in order. `phrases` is a constant."""
    data = text.encode(errors="replace")
    matches = _automaton(phrases).find_matches_as_indexes(data, overlapping=True)
    return sorted({index for index, _, _ in matches}) if matches else []


@cache
def _automaton(phrases: tuple[str, ...]) -> BytesAhoCorasick:
    encoded = [phrase.encode() for phrase in phrases]
    return BytesAhoCorasick(encoded, implementation=_COMPACT)
