"""Finds the error in output that no dialect explains, such as the end of a failed step."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.parse import limits
from router.parse.cursor import ERROR_MARK, STEP_FAILED
from router.parse.error_choice import choose_error
from router.parse.faults import fault_kind, is_checkouts_own_fault
from router.parse.finding import Error, finding
from router.parse.python_errors import native_frame, own_frames, typed_error
from router.parse.ranks import RANKED_CHARS, Rank, RankedLine, rank_lines
from router.parse.tools import place_in, tool_error

# A fault this close to the error is what the error follows from.
_FAULT_DISTANCE = 3
_LINES_BEFORE = 4
_TRACEBACK_LINES = 120


class ErrorLine(Struct, frozen=True):
    """The line that most likely states the error, and the finding made from it."""

    finding: Finding
    rank: Rank
    # Its index among the lines given.
    index: int
    # How many lines follow the last error of the message, noise and wrappers aside.
    lines_after: int


def find_error_line(lines: Sequence[str]) -> ErrorLine | None:
    """`lines` may have the runner's "##[error]" marks. None if they are all noise."""
    ranked = rank_lines(lines)
    if not ranked:
        return None
    chosen = choose_error(ranked)
    kind, chosen = _with_fault(ranked, chosen)
    lead = chosen[0]
    text, place = "\n".join(line.text for line in chosen), None
    if kind is Kind.ERROR and (tool := tool_error(lead.text[:RANKED_CHARS])):
        kind, place = tool[0], tool[1] or place_in([line.text for line in chosen])
    error = Error(text)
    if kind is Kind.ERROR and (error := typed_error(text)).error_type:
        # A part of a log may hold the end of a traceback without its start.
        frames = filter(
            None, map(native_frame, lines[max(0, lead.index - _TRACEBACK_LINES) : lead.index])
        )
        error = replace(error, frames=own_frames(frames))
    found = finding(kind, error, place=place, excerpt=_around(lines, lead.index))
    if kind is Kind.ERROR and lead.rank < Rank.ADVICE:
        found = replace(found, generic=True, operators=(), target=None)
    last = max(line.index for line in chosen if line.rank >= lead.rank)
    after = sum(line.rank > Rank.WRAPPER and line.index > last for line in ranked)
    return ErrorLine(found, lead.rank, lead.index, after)


def _with_fault(
    ranked: list[RankedLine], chosen: list[RankedLine]
) -> tuple[Kind, list[RankedLine]]:
    """A fault of the machine or the clock in or just around the message gives it its kind."""
    lead = chosen[0]
    if is_checkouts_own_fault(lead.text):
        return Kind.ERROR, chosen
    at = next(at for at, line in enumerate(ranked) if line.index == lead.index)
    # An exception is the code's own, and does not follow from a fault that came before it.
    start = at if typed_error(lead.text).error_type else max(0, at - _FAULT_DISTANCE)
    start = max((i for i in range(start, at + 1) if ranked[i].starts_anew), default=start)
    later = [line for line in chosen if line.index > lead.index]
    for line in [lead, *ranked[start : at + _FAULT_DISTANCE + 1], *later, ranked[-1]]:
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
    """Leaves out blank lines, and the runner's own."""
    unmarked = (line.removeprefix(ERROR_MARK) for line in lines if not line.startswith(STEP_FAILED))
    return [line for line in unmarked if line.strip() and not line.startswith("##[")]
