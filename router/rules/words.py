"""Whole-word patterns, for `tests`, `errors` and `jobs`.

Letters and digits make a word, `*` stands for anything, all else is literal, and case is ignored.
"""

from collections.abc import Iterable


def matches_words(patterns: Iterable[str], text: str) -> bool:
    return bool(Words(patterns).found_in(text))


class Words:
    """Whole-word patterns, prepared once for matching against many texts."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [(pattern, pattern.casefold().split("*")) for pattern in patterns]

    def found_in(self, text: str) -> list[str]:
        """The patterns that occur in the text."""
        folded = text.casefold()
        return [
            pattern
            for pattern, pieces in self._patterns
            if pieces[0] in folded and _occurs(pieces, folded)
        ]


def _occurs(pieces: list[str], text: str) -> bool:
    # The leftmost place for each piece leaves the most room for the rest, so nothing is retried.
    position = 0
    for index, piece in enumerate(pieces):
        position = _find(piece, text, position, starts=index == 0, ends=index == len(pieces) - 1)
        if position < 0:
            return False
    return True


def _find(piece: str, text: str, position: int, *, starts: bool, ends: bool) -> int:
    """The end of the first occurrence that starts and ends a word as asked, or -1."""
    starts = starts and piece[:1].isalnum()
    ends = ends and piece[-1:].isalnum()
    while (start := text.find(piece, position)) >= 0:
        end = start + len(piece)
        joined_left = starts and start > 0 and text[start - 1].isalnum()
        joined_right = ends and text[end : end + 1].isalnum()
        if not (joined_left or joined_right):
            return end
        position = start + 1
    return -1
