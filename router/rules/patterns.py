"""Path patterns as GitHub reads them in CODEOWNERS.

Each piece is placed at its leftmost fit and never moved again, so no pattern can backtrack.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

_TOKEN = r"\\.|\*+|."


class Glob(Struct, frozen=True):
    """One segment of a pattern that has `*` or `?` in it."""

    text: str

    def matches(self, name: str) -> bool:
        return self.text == "*" or _glob_regex(self.text).fullmatch(name) is not None


Segments = tuple[str | Glob, ...]


class PathPattern(Struct, frozen=True):
    # The runs of segments between one `**` and the next. The first starts at the root.
    runs: tuple[Segments, ...]
    # A trailing `/*` covers direct children only; any other pattern covers all below its match.
    closed: bool
    # A trailing `/` or `/**` covers what is in a folder, and not a file of that name.
    folder: bool

    def matches(self, parts: Sequence[str]) -> bool:
        """Whether the pattern covers the path with these segments."""
        end = len(parts) - self.folder
        first, *rest = self.runs
        if len(first) > end or not _fits(first, parts, 0):
            return False
        position = len(first)
        for index, run in enumerate(rest, 1):
            last_start = end - len(run)
            earliest = max(position, last_start) if self.closed and index == len(rest) else position
            starts = (at for at in range(earliest, last_start + 1) if _fits(run, parts, at))
            if (start := next(starts, None)) is None:
                return False
            position = start + len(run)
        return position == end or not self.closed

    @property
    def prefix(self) -> tuple[str, ...]:
        """The literal segments that every match starts with."""
        literal = []
        for segment in self.runs[0]:
            if isinstance(segment, Glob):
                break
            literal.append(segment)
        return tuple(literal)

    @property
    def specificity(self) -> tuple[int, int, int, int]:
        """A sort key that is greater for a more specific pattern.

        It counts the segments other than a bare `*`, then the literal segments, then all segments,
        and last the characters in globs.
        """
        segments = [segment for run in self.runs for segment in run]
        globs = [len(s.text.replace("*", "")) for s in segments if isinstance(s, Glob)]
        literal = len(segments) - len(globs)
        return literal + sum(map(bool, globs)), literal, len(segments), sum(globs)


@lru_cache(maxsize=4096)
def path_pattern(text: str, *, rooted: bool = True) -> PathPattern:
    """Compiles a pattern. Unless `rooted`, one with no slash before its end matches anywhere."""
    names = [name for name in text.split("/") if name]
    if not rooted and "/" not in text.rstrip("/"):
        names.insert(0, "**")
    folder = text.endswith("/") or names[-1:] == ["**"]
    runs: list[list[str | Glob]] = [[]]
    for name in names:
        if name != "**":
            runs[-1].append(_segment(name))
        elif runs[-1] or len(runs) == 1:
            runs.append([])
    closed = names[-1:] == ["*"] and not folder
    return PathPattern(tuple(map(tuple, runs)), closed, folder)


def matches_path(patterns: Iterable[str], path: str) -> bool:
    parts = path.split("/")
    return any(path_pattern(pattern).matches(parts) for pattern in patterns)


def _segment(name: str) -> str | Glob:
    if "\\" not in name:
        return Glob(name) if "*" in name or "?" in name else name
    tokens = re.findall(_TOKEN, name, re.DOTALL)
    if any(token[0] in "*?" for token in tokens):
        return Glob(name)
    return "".join(token[-1] for token in tokens)


def _fits(run: Segments, parts: Sequence[str], start: int) -> bool:
    for index, segment in enumerate(run, start):
        if segment != parts[index] and (
            isinstance(segment, str) or not segment.matches(parts[index])
        ):
            return False
    return True


@lru_cache(maxsize=4096)
def _glob_regex(text: str) -> re.Pattern[str]:
    pieces = [""]
    for token in re.findall(_TOKEN, text, re.DOTALL):
        if token[0] == "*":
            pieces.append("")
        else:
            pieces[-1] += "." if token == "?" else re.escape(token[-1])
    first, *rest = pieces
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL)
