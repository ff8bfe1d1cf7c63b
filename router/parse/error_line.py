"""Finds the error in output that no dialect explains, such as the end of a failed step."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.parse import limits
from router.parse.cursor import ERROR_MARK, STEP_FAILED
from router.parse.error_choice import choose_error
from router.parse.faults import fault_kind, is_checkouts_own_fault
from router.parse.finding import Error, finding
from router.parse.native import LINKER, TARGET_LINES, is_linker_error, link_target
from router.parse.python_errors import native_frame, own_frames, typed_error
from router.parse.ranks import RANKED_CHARS, Rank, RankedLine, rank_lines
from router.parse.tools import place_in, tool_error

# A fault within this many lines of the error is taken for its cause.
_FAULT_DISTANCE = 3
_LINES_BEFORE = 4
_TRACEBACK_LINES = 120


class ErrorLine:
    """The line that most likely states the error, with the others of its message."""

    def __init__(self, lines: Sequence[str], ranked: list[RankedLine]) -> None:
        self._lines = lines
        self.kind, self._chosen = _with_fault(ranked, choose_error(ranked))
        self._text = "\n".join(line.text for line in self._chosen)
        lead = self._chosen[0]
        self._place = None
        if self.kind is Kind.ERROR and (tool := tool_error(lead.text[:RANKED_CHARS])):
            self.kind = tool[0]
            self._place = tool[1] or place_in([line.text for line in self._chosen])
        self.rank = lead.rank
        # The index of the leading line in `lines`.
        self.index = lead.index
        last = max(line.index for line in self._chosen if line.rank >= lead.rank)
        # How many lines follow the last error of the message, noise and wrappers aside.
        self.lines_after = sum(line.rank > Rank.WRAPPER and line.index > last for line in ranked)

    @cached_property
    def error(self) -> Error:
        error = typed_error(self._text) if self.kind is Kind.ERROR else Error(self._text)
        if error.error_type:
            # A part of a log may hold the end of a traceback without its start.
            before = self._lines[max(0, self.index - _TRACEBACK_LINES) : self.index]
            error = replace(error, frames=own_frames(filter(None, map(native_frame, before))))
        return error

    @cached_property
    def finding(self) -> Finding:
        excerpt = _around(self._lines, self.index)
        found = finding(self.kind, self.error, place=self._place, excerpt=excerpt)
        if self.kind is Kind.ERROR and self.rank < Rank.ADVICE:
            return replace(found, generic=True, operators=(), target=None)
        if self.kind is Kind.BUILD and is_linker_error(self._text):
            before = self._lines[max(0, self.index - TARGET_LINES) : self.index]
            return replace(
                found, runner=LINKER, module=link_target(before, self._lines[self.index :])
            )
        return found

    def other_files(self) -> list[Finding]:
        """The same compiler's first error in each other file, which may be another team's."""
        if self.kind is not Kind.BUILD or not self._place or not self._place.line:
            return []
        first: dict[str, Finding | None] = {self._place.path: None}
        for text in (line.removeprefix(ERROR_MARK).strip() for line in self._lines):
            kind, place = ("error" in text and tool_error(text[:RANKED_CHARS])) or (None, None)
            if kind is Kind.BUILD and place and place.path not in first:
                first[place.path] = finding(kind, Error(text), place=place)
        return list(filter(None, first.values()))


def find_error_line(lines: Sequence[str]) -> ErrorLine | None:
    """The likeliest error in lines that may have "##[error]" marks. None if all are noise."""
    return _find(tuple(lines))


# Tests, targets and attempts that fail for one reason print the same lines, one after another.
@lru_cache(maxsize=4)
def _find(lines: tuple[str, ...]) -> ErrorLine | None:
    ranked = rank_lines(lines)
    return ErrorLine(lines, ranked) if ranked else None


def _with_fault(
    ranked: list[RankedLine], chosen: list[RankedLine]
) -> tuple[Kind, list[RankedLine]]:
    """The error's kind and lines: INFRA or TIMEOUT if such a fault is in or near the message."""
    lead = chosen[0]
    if is_checkouts_own_fault(lead.text):
        return Kind.ERROR, chosen
    at = next(at for at, line in enumerate(ranked) if line.index == lead.index)
    # An exception is the code's own, and does not follow from a fault that came before it.
    start = at if typed_error(lead.text).error_type else max(0, at - _FAULT_DISTANCE)
    start = max((i for i in range(start, at + 1) if ranked[i].starts_anew), default=start)
    later = [line for line in chosen if line.index > lead.index]
    for line in dict.fromkeys(
        [lead, *ranked[start : at + _FAULT_DISTANCE + 1], *later, ranked[-1]]
    ):
        final = line is lead or not _is_survived(line)
        if final and (kind := fault_kind(line.text[:RANKED_CHARS])):
            if line.rank is Rank.WRAPPER and kind is Kind.INFRA:
                return kind, chosen
            return kind, [line, *(other for other in chosen if other is not line)]
    return Kind.ERROR, chosen


def _is_survived(line: RankedLine) -> bool:
    """Whether the program went on after this line. pip calls even its last attempt a retry."""
    goes_on = line.rank is Rank.WARNING or "retry" in line.text.lower()
    return goes_on and "Retry(total=0" not in line.text


def _around(lines: Sequence[str], index: int) -> list[str]:
    before = _printed(lines[max(0, index - 2 * _LINES_BEFORE) : index])
    return before[-_LINES_BEFORE:] + _printed(lines[index : index + limits.EXCERPT_LINES])


def _printed(lines: Sequence[str]) -> list[str]:
    """The lines that the program printed, without blank lines and the runner's own."""
    unmarked = (line.removeprefix(ERROR_MARK) for line in lines if not line.startswith(STEP_FAILED))
    return [line for line in unmarked if line.strip() and not line.startswith("##[")]
