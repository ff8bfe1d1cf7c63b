"""A position in a log, and the lines around it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from router.parse import limits
from router.parse.patterns import rx

ERROR_MARK = "##[error]"
STEP_STARTS = ("##[group]Run ", "Post job cleanup.")
STEP_FAILED = ERROR_MARK + "Process completed with exit code"

# A timestamp from Actions or Jenkins, then the step and seconds of `docker build`.
_PREFIX = r"\ufeff?+(?:\[?\d{4}-\d\d-\d\dT[\d:.]{8,18}+Z\]? ?\ufeff?+)?+(?:#\d++ \d++\.\d++ )?+"
_STEP_EDGES = (
    *STEP_STARTS,
    STEP_FAILED,
    ERROR_MARK + "The operation was canceled",
    ERROR_MARK + "The action ",
    ERROR_MARK + "The runner has ",
)


def matcher(strings: Iterable[str]) -> BytesAhoCorasick:
    # Only leftmost matching is vectorised.
    return BytesAhoCorasick([text.encode() for text in strings], MatchKind.LeftmostFirst)


class Cursor:
    """What a dialect sees of the log: the hit's line, what came before and what comes next.

    Lines come with no timestamp, colour, line end or "##[error]", and never from another step.
    Positions are opaque numbers that grow through the log.
    """

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._source = blocks
        self._blocks: list[bytes] = []
        self._starts: list[int] = []
        self._loaded = 0
        self._prefix = rx(_PREFIX).match
        # Where the hit's line starts.
        self.position = 0
        # Where the first line that has not been read or taken starts.
        self.next = 0
        self.step_start = 0

    def before(self, count: int, since: int = 0) -> list[str]:
        """Up to `count` lines before the hit, oldest first, none of them from before `since`."""
        lines = islice(self.backward(self.position, since), count)
        return [line.removeprefix(ERROR_MARK) for line, _ in lines][::-1]

    def since(self, position: int) -> list[str]:
        """The lines from an earlier position up to the hit. Of very many, the last."""
        return self.before(limits.BLOCK_LINES, position)

    def ahead(self, count: int) -> list[str]:
        """The next lines, which are left for other dialects to see."""
        return [line for line, _ in islice(self._forward(), count)]

    def take(self, until: Callable[[str], object], limit: int | None = None) -> list[str]:
        """Consumes the next lines, up to but not including the first for which `until` holds.

        No dialect is called for them. Of very many, the first and the last are returned.
        """
        half = limits.BLOCK_LINES // 2
        head: list[str] = []
        tail: deque[str] = deque(maxlen=half)
        for line, end in islice(self._forward(), limit):
            if until(line):
                break
            (head if len(head) < half else tail).append(line)
            self.next = end
        head += tail
        return head

    def take_line(self) -> str | None:
        """Consumes the next line. None at the end of the step."""
        for line, end in self._forward():
            self.next = end
            return line
        return None

    def containing(self, needles: Iterable[str], since: int) -> Iterator[str]:
        """Searches the recent lines from `since` up to the hit, without reading each."""
        search = matcher(needles)
        position = max(since, self.position - limits.LOOK_BACK_BYTES)
        while position < self.position and (found := self._block_at(position)):
            base, block = found
            for start, end in _lines_hit(search, block, position - base, self.position - base):
                yield self._text(block[start:end])
            position = base + len(block)

    def hits(self, search: BytesAhoCorasick) -> Iterator[str]:
        """Moves to each line that holds a trigger, and yields it with any "##[error]"."""
        while found := self._block_at(self.next):
            base, block = found
            for start, end in _lines_hit(search, block, self.next - base, len(block)):
                if base + start >= self.next:
                    self.position, self.next = base + start, base + end + 1
                    yield self._text(block[start:end])
            self.position = self.next = max(self.next, base + len(block))

    def backward(self, position: int, since: int = 0) -> Iterator[tuple[str, int]]:
        """The step's lines before `position`, newest first, with their marks and positions."""
        floor = max(since, self.step_start, self.position - limits.LOOK_BACK_BYTES)
        while position > floor and (found := self._block_at(position - 1)):
            base, block = found
            while position > base:
                start = block.rfind(b"\n", 0, position - base - 1) + 1
                if base + start < floor:
                    return
                yield self._text(block[start : position - base - 1]), base + start
                position = base + start

    def skip_group(self, signs: tuple[bytes, ...]) -> bytes | None:
        """Skips the group that the hit opens if one of `signs` is in it, and returns that sign."""
        seen = b""
        while len(seen) < limits.CONTEXT_CHARS and (found := self._block_at(self.next + len(seen))):
            base, block = found
            start = self.next + len(seen) - base
            end = block.find(b"##[endgroup]", start)
            seen += block[start : block.index(b"\n", end) + 1 if end >= 0 else None]
            if end >= 0 and len(seen) < limits.CONTEXT_CHARS:
                sign = next((sign for sign in signs if sign in seen), None)
                if sign is None or b"##[error]" in seen:
                    return None
                self.next += len(seen)
                return sign
        return None

    def _forward(self) -> Iterator[tuple[str, int]]:
        position = self.next
        while found := self._block_at(position):
            base, block = found
            start, size = position - base, len(block)
            while start < size:
                end = block.index(b"\n", start)
                line = self._text(block[start:end])
                if line.startswith(_STEP_EDGES):
                    return
                start = end + 1
                yield line.removeprefix(ERROR_MARK), base + start
            position = base + size

    def _text(self, raw: bytes) -> str:
        line = raw.decode(errors="replace")
        prefix = self._prefix(line)
        return line[prefix.end() :] if prefix else line

    def _block_at(self, position: int) -> tuple[int, bytes] | None:
        while position >= self._loaded:
            block = next(self._source, None)
            if block is None:
                return None
            self._blocks.append(block)
            self._starts.append(self._loaded)
            self._loaded += len(block)
            stale = bisect_right(self._starts, self.next - 2 * limits.LOOK_BACK_BYTES) - 1
            if stale > 0:
                del self._blocks[:stale], self._starts[:stale]
        index = bisect_right(self._starts, position) - 1
        return (self._starts[index], self._blocks[index]) if index >= 0 else None


def _lines_hit(
    search: BytesAhoCorasick, block: bytes, first: int, last: int
) -> Iterator[tuple[int, int]]:
    """The start and end of each line with a match between two offsets."""
    end = -1
    for _, at, _ in search.find_matches_as_indexes(memoryview(block)[first:last]):
        at += first
        if at > end:
            end = block.index(b"\n", at)
            yield block.rfind(b"\n", 0, at) + 1, end
