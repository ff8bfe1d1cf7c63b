"""A fast search for many strings at once."""

from collections.abc import Iterable, Iterator
from itertools import chain

from ahocorasick_rs import BytesAhoCorasick, MatchKind

# The search is vectorised only for leftmost matches of up to 64 strings, and compares as many
# leading bytes (up to four) as the shortest has. Two vectorised passes beat one plain pass.
_MOST_STRINGS = 64


class Search:
    """Finds the lines of a block that hold any of the given strings."""

    def __init__(self, strings: Iterable[str]) -> None:
        distinct = sorted({text.encode() for text in strings}, key=lambda text: (-len(text), text))
        self._passes = [
            BytesAhoCorasick(distinct[first : first + _MOST_STRINGS], MatchKind.LeftmostFirst)
            for first in range(0, len(distinct), _MOST_STRINGS)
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
