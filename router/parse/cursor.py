"""A position in a log, and the lines around it."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cache, lru_cache, partial
from io import BytesIO
from itertools import accumulate, compress, count, groupby

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from router.model.patterns import rx
from router.parse import limits
from router.parse.prefixes import decoded_lines, without_prefix
from router.parse.search import Search

ERROR_MARK = "##[error]"
STEP_STARTS = ("##[group]Run ", "Post job cleanup.")
STEP_FAILED = ERROR_MARK + "Process completed with exit code"

_STEP_EDGES = (
    *STEP_STARTS,
    STEP_FAILED,
    ERROR_MARK + "The operation was canceled",
    ERROR_MARK + "The action ",
    ERROR_MARK + "The runner has ",
    "travis_time:",
)
_STEP_MARKS = tuple(start.encode() for start in STEP_STARTS)
_GROUP_END = b"##[endgroup]"
_BATCH_BYTES = 2000
# The usual length of a line, to guess how many bytes to fetch when looking back.
_LINE_BYTES = 120


class Cursor:
    """What a dialect sees of the log: the hit's line, what came before and what comes next.

    Lines come with no timestamp, colour, trailing space or "##[error]", and from no other step.
    Positions are opaque numbers that grow through the log.
    """

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._source = blocks
        self._blocks: list[bytes] = []
        self._starts: list[int] = []
        self._loaded = 0
        self._hit_block = (0, b"")
        # The batch of lines decoded last, where each starts, and which of them end a step.
        self._lines: list[str] = []
        self._bounds = [0]
        self._edges: list[int] = []
        # Where the hit's line starts.
        self.position = 0
        # Where the first line that has not been read or taken starts.
        self.next = 0
        self.step_start = 0
        # Called with each block that is about to be forgotten, and its position.
        self.on_forget: Callable[[int, bytes], None] | None = None

    def before(self, count: int, since: int = 0) -> list[str]:
        """Up to `count` lines before the hit, oldest first, none of them from before `since`."""
        return _unmarked(self.marked_before(self.position, count, since))

    def since(self, position: int) -> list[str]:
        """The lines from an earlier position up to the hit, or the last `BLOCK_LINES` of them."""
        return self.before(limits.BLOCK_LINES, position)

    def ahead(self, count: int) -> list[str]:
        """The next lines, which are left for other dialects to see."""
        return [line for lines, _ in self._batches(count) for line in lines]

    def lazily_ahead(self, count: int) -> Iterator[str]:
        """Like `ahead`, but decodes lines only as they are asked for."""
        return (line for lines, _ in self._batches(count) for line in lines)

    def take(self, until: Callable[[str], object], limit: int | None = None) -> list[str]:
        """Consumes the next lines, up to but not including the first for which `until` holds.

        No dialect is called for them. Of very many, the first and the last are returned.
        """
        taken: list[str] = []
        for lines, ends in self._batches(sys.maxsize if limit is None else limit):
            stop = next(compress(count(), map(until, lines)), len(lines))
            taken += lines[:stop]
            self.next = ends[stop]
            if len(taken) > limits.BLOCK_LINES:
                del taken[limits.BLOCK_LINES // 2 : -limits.BLOCK_LINES // 2]
            if stop < len(lines):
                break
        return taken

    def take_line(self) -> str | None:
        """Consumes the next line. None at the end of the step."""
        for lines, ends in self._batches(1):
            if lines:
                self.next = ends[1]
                return lines[0]
        return None

    def skip_to(self, *texts: str) -> None:
        """Consumes lines unread, up to one that holds one of `texts` or a mark of the runner's."""
        while found := self._block_at(self.next):
            base, block = found
            start = self.next - base
            end = len(block)
            for text in (*texts, "##["):
                at = block.find(text.encode(), start, end)
                end = end if at < 0 else at
            if end < len(block):
                self.next = base + block.rfind(b"\n", 0, end) + 1
                return
            self.next = base + len(block)

    def containing(self, needles: Collection[str], since: int) -> Iterator[str]:
        """The recent lines from `since` up to the hit that hold one of `needles`."""
        position = max(since, self._starts[0] if self._starts else 0)
        while position < self.position and (found := self._block_at(position)):
            base, block = found
            yield from lines_with(needles, block, position - base, self.position - base)
            position = base + len(block)

    def hits(self, search: Search, on_steps: Callable[[list[int]], None]) -> Iterator[str]:
        """Moves to each line that holds a trigger, and yields it with any "##[error]".

        Hits of `STEP_STARTS` go to `on_steps` instead, all that follow one another at once.
        """
        while found := self._block_at(self.next):
            base, block = self._hit_block = found
            matches = search.matches(block, self.next - base, len(block))
            for are_steps, offsets in groupby(matches, partial(block.startswith, _STEP_MARKS)):
                if are_steps:
                    on_steps([base + at for at in offsets])
                    continue
                for at in offsets:
                    if base + at >= self.next:
                        yield self.move_to(base + at)
            self.position = self.next = max(self.next, base + len(block))

    def move_to(self, hit: int) -> str:
        """Moves to the line of a hit in the block that `hits` is in, and returns the line."""
        base, block = self._hit_block
        start, end = block.rfind(b"\n", 0, hit - base) + 1, block.index(b"\n", hit - base)
        self.position, self.next = base + start, base + end + 1
        return without_prefix(block[start:end].decode("utf-8", "replace"))

    def marked_before(self, end: int, count: int, since: int = 0) -> list[str]:
        """Like `before`, from any recent position, and with each "##[error]" kept."""
        floor = max(since, self.step_start, self.next - limits.LOOK_BACK_BYTES)
        if end <= floor or not count:
            return []
        size = min(count, 100) * _LINE_BYTES
        while True:
            start = max(floor, end - size)
            lines = _split(self._bytes(start, end))
            if start == floor or len(lines) > count:
                return decoded_lines(lines[-count:])
            size *= 4

    @property
    def has_timestamps(self) -> bool:
        return bool(
            self._blocks and rx(r"[-0-9]{10}T").match(self._blocks[-1][:11].decode("latin-1"))
        )

    def skip_group(self) -> bytes:
        """Skips the group that the hit opens, if it is a step's header, and returns it."""
        base, block = self._hit_block
        start = self.next - base
        # Searching for one byte is fastest, and the first "#" is usually that of the mark.
        end = block.find(b"##[", max(start, block.find(b"#", start)), start + limits.CONTEXT_CHARS)
        if end < 0 or end - start > limits.CONTEXT_CHARS - len(_GROUP_END):
            block, start = self._bytes(self.next, self.next + limits.CONTEXT_CHARS), 0
            end = block.find(b"##[")
        if end < 0 or not block.startswith(_GROUP_END, end):
            return b""
        header = block[start : block.rfind(b"\n", start, end) + 1]
        # A script can open a group of its own whose title starts with "Run".
        if header.rfind(b"env:\n") < 0 and b"shell: " not in header and b"with:\n" not in header:
            return b""
        self.next += len(header)
        return header

    def _batches(self, most: int) -> Iterator[tuple[list[str], list[int]]]:
        """The step's next lines, with the position before each and the one after the last."""
        position = self.next
        while most > 0:
            if not self._bounds[0] <= position < self._bounds[-1] and not self._decode(position):
                return
            first = bisect_left(self._bounds, position)
            last = min(first + most, len(self._lines))
            if self._edges:
                last = next((edge for edge in self._edges if first <= edge < last), last)
            lines, bounds = self._lines[first:last], self._bounds[first : last + 1]
            most = most - len(lines) if last == len(self._lines) else 0
            position = bounds[-1]
            yield lines, bounds

    def _decode(self, position: int) -> bool:
        """Makes the batch at `position` the current one. False at the end of the log."""
        found = self._block_at(position)
        if not found:
            return False
        base, block = found
        start = position - base
        raw = block[start : block.find(b"\n", start + _BATCH_BYTES) + 1 or len(block)]
        lines = _split(raw)
        self._bounds = list(accumulate(map(len, lines), initial=position))
        self._lines, self._edges = decoded_lines(lines), []
        if _edge_search().find_matches_as_indexes(raw):
            self._edges = [i for i, line in enumerate(self._lines) if line.startswith(_STEP_EDGES)]
            self._lines = _unmarked(self._lines)
        return True

    def _bytes(self, start: int, end: int) -> bytes:
        parts = []
        while start < end and (found := self._block_at(start)):
            base, block = found
            parts.append(block[start - base : end - base])
            start = base + len(block)
        return b"".join(parts)

    def _block_at(self, position: int) -> tuple[int, bytes] | None:
        while position >= self._loaded:
            block = next(self._source, None)
            if block is None:
                return None
            self._blocks.append(block)
            self._starts.append(self._loaded)
            self._loaded += len(block)
            stale = bisect_right(self._starts, self.next - limits.LOOK_BACK_BYTES) - 1
            if stale > 0:
                if self.on_forget:
                    for index in range(stale):
                        self.on_forget(self._starts[index], self._blocks[index])
                del self._blocks[:stale], self._starts[:stale]
        index = bisect_right(self._starts, position) - 1
        return (self._starts[index], self._blocks[index]) if index >= 0 else None


# A log with many test runs asks for the same failing tests after each of them.
_search = lru_cache(maxsize=4)(Search)


@cache
def _edge_search() -> BytesAhoCorasick:
    """Finds whether some lines may hold the edge of a step, or a mark of the runner's."""
    marks = (ERROR_MARK, *(edge for edge in _STEP_EDGES if ERROR_MARK not in edge))
    return BytesAhoCorasick([mark.encode() for mark in marks], MatchKind.LeftmostFirst)


def lines_with(needles: Collection[str], block: bytes, first: int, last: int) -> Iterator[str]:
    end = -1
    for at in _search(frozenset(needles)).matches(block, first, last):
        if at > end:
            start, end = block.rfind(b"\n", 0, at) + 1, block.index(b"\n", at)
            yield without_prefix(block[start:end].decode(errors="replace"))


def _split(raw: bytes) -> list[bytes]:
    # Unlike `bytes.splitlines`, this does not look at each byte in turn.
    return BytesIO(raw).readlines()


def _unmarked(lines: list[str]) -> list[str]:
    return [line.removeprefix(ERROR_MARK) for line in lines]
