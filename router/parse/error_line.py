"""Picks the line that most likely states the error, among the last lines of a failed step."""

from collections.abc import Sequence
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Finding, Kind
from router.model.patterns import rx
from router.parse.cursor import ERROR_MARK
from router.parse.faults import fault_kind
from router.parse.finding import Error, finding
from router.parse.operators import is_harmless, operator_errors
from router.parse.python_errors import native_frame, own_frames, typed_error
from router.parse.tools import tool_error
from router.parse.wrappers import is_wrapper


class Rank(IntEnum):
    WRAPPER = 1
    ORDINARY = 2
    COMPLAINT = 3
    # A signal says less than the error before it.
    SIGNAL = 4
    ERROR = 5
    OPERATOR = 6


# Shell traces, the runner's own lines, rules, stack frames, statistics and farewells.
_NOISE = (
    r"\++ |##\[|\[command\]|::(?:group|endgroup|debug)|[\W_]*+$|(?:real|user|sys)\s++\d|at \S++ \("
    r'|File "|raise \w|ERROR: pip\'s dependency resolver'
    r"|Traceback \(|frame #\d|#\d++ ++0x|g?make\S*+ (?:Leaving|Entering)|={5}|sudo[: ]"
    r"|(?:Cache|Compil\w++|Non-\w++|Average|Forced|Failed distributed|Unsupported compiler) "
    r"[\w /+()-]{0,50}?\s\s\d|(?:Cache location|Version \(client\)|Max cache size|Use direct/)"
    r"|Node(?:\.js)? \d++ |For more (?:details|information)|Tip: |If running on CI|hint: "
    r"|Failed to (?:parse and )?upload|Cleaning up orphan|Terminate orphan"
)
_NOT_FINAL = (
    r"(?i)^\W{0,3}warn|\bwarning\b|retrying|will retry|before retry|ignor(?:ed|ing)|^W\d{4}"
)
_ERROR = (
    r"(?:^|[\s\]:])(?:\w++\.)*+(?:[A-Z]\w{0,60}?)?(?:Error|Exception): "
    r"|(?i:^(?:[\w./-]{1,80}+: ){0,2}\[?(?:fatal|error|panic)(?:\[\w++\])?[:\]!] ?\S)"
    r"|^E: |^::error|^[EF] (?:[\d:.]++ |\[)executorch|what\(\): |uncaught exception"
    r"|[Aa]ssert(?:ion)?\b.{0,200}? failed|Check failed|Sanitizer: |runtime error: "
    r"|^g?make\S*+ \*\*\* |^curl: \(\d|^(?:FAIL|REGRESSION|CRITICAL): "
)
_SIGNAL = r"Segmentation fault|core dumped|Bus error|Illegal instruction|\b(?:Killed|Aborted)\b"
_COMPLAINT = (
    r"(?i)\b(?:errors?|fail(?:ed|ures?|s)?|fatal|cannot|can't|could ?n[o']t|unable|denied|refus\w++"
    r"|not (?:found|exist|registered|supported|set|allowed|match)|no such|missing|invalid|unknown"
    r"|unsupported|unrecognized|mismatch\w*+|unbound|regress\w++|exceed\w++|must|out of \w++"
    r"|undefined|broken|incompatible|conflicts?|fault|not recognized)\b"
)
_COUNT_OF_NONE = r"(?i)\b(?:0|no) (?:errors|fail\w++)|\b(?:errors?|fail\w++)[:= ]++0\b"
_STRICT = "treated as error"

# An error this many lines before the end still outranks what follows it.
_NEAR = 25
_MORE_LINES = 5
_PLAIN_LINES = 6
_RANKED_CHARS = 600


class ErrorLine(Struct, frozen=True):
    finding: Finding
    rank: Rank
    # Of the chosen line, among those given.
    index: int
    # No ordinary output follows it.
    is_last: bool


def find_error_line(lines: Sequence[str]) -> ErrorLine | None:
    """`lines` are the step's last, with the runner's "##[error]" marks."""
    ranked = _ranked(lines)
    if not ranked:
        return None
    said = [entry for entry in ranked if entry[0] > Rank.WRAPPER]
    near = said[-_NEAR:]
    far = [entry for entry in said[:-_NEAR] if entry[0] >= Rank.ERROR]
    if far and (max(near)[0] <= Rank.ORDINARY or max(far)[0] is Rank.OPERATOR):
        near = far + near
    # Of several wrappers the innermost, which comes first, says most.
    rank, index = max(near) if near else ranked[0]
    if rank is Rank.OPERATOR:
        index = next(first for other, first in near if other is rank)
    kind, index = _kind(lines, ranked, index)
    is_last = not said or index >= said[-1][1]
    text = _bare(lines[index]) if rank <= Rank.ORDINARY else _message(lines, near, index)
    if kind is Kind.ERROR and (tool := tool_error(text.partition("\n")[0][:_RANKED_CHARS])):
        return ErrorLine(finding(tool[0], Error(text), place=tool[1]), rank, index, is_last)
    if kind is Kind.ERROR and rank is Rank.ORDINARY:
        text = "\n".join(_bare(lines[last]) for _, last in near[-_PLAIN_LINES:])
    error = typed_error(text) if kind is Kind.ERROR else Error(text)
    # An excerpt may hold the end of a traceback without its start.
    frames = filter(None, map(native_frame, lines[:index] if error.error_type else ()))
    found = finding(kind, replace(error, frames=own_frames(frames)))
    if kind is Kind.ERROR and rank <= Rank.ORDINARY:
        found = replace(found, generic=True, operators=(), target=None)
    return ErrorLine(found, rank, index, is_last)


def _ranked(lines: Sequence[str]) -> list[tuple[Rank, int]]:
    said = {i: line for i, line in enumerate(lines) if not rx(_NOISE).match(_bare(line))}
    blaming = {line for line, _ in operator_errors("\n".join(said.values()))}
    return [(_rank(line, blaming), index) for index, line in said.items()]


def _rank(line: str, blaming: set[str]) -> Rank:
    text = _bare(line)[:_RANKED_CHARS]
    if line.strip() in blaming:
        return Rank.OPERATOR
    if is_wrapper(text):
        return Rank.WRAPPER
    if line.startswith(ERROR_MARK) or _STRICT in text:
        return Rank.ERROR
    if rx(_NOT_FINAL).search(text) or is_harmless(text):
        return Rank.ORDINARY
    if rx(_ERROR).search(text) or tool_error(text):
        return Rank.ERROR
    if rx(_SIGNAL).search(text):
        return Rank.SIGNAL
    return Rank.COMPLAINT if _complains(text) else Rank.ORDINARY


def _complains(text: str) -> bool:
    return bool(rx(_COMPLAINT).search(text)) and not rx(_COUNT_OF_NONE).search(text)


def _kind(lines: Sequence[str], ranked: list[tuple[Rank, int]], best: int) -> tuple[Kind, int]:
    """A fault in the best line or just around it decides, and its line becomes the best."""
    around = [index for _, index in ranked if abs(index - best) <= 3 or index == ranked[-1][1]]
    for index in sorted(around, key=lambda index: (_is_summary(lines[index]), abs(index - best))):
        text = _bare(lines[index])
        # pip calls even its last attempt a retry.
        final = index == best or "Retry(total=0" in text or not rx(_NOT_FINAL).search(text)
        kind = fault_kind(text[:_RANKED_CHARS]) if final else None
        if kind and (index >= best or _leads_to(lines[index:best], lines[best])):
            keep_best = is_wrapper(text) and not is_wrapper(_bare(lines[best]))
            return kind, best if keep_best and kind is Kind.INFRA else index
    return Kind.ERROR, best


def _is_summary(line: str) -> bool:
    return "failed with exit code" in line


def _leads_to(between: Sequence[str], error: str) -> bool:
    """Whether a fault is what a later error follows from, not something got over before it."""
    new_command = any(line.startswith("+") for line in between)
    return not new_command and not typed_error(_bare(error)).error_type


def _message(lines: Sequence[str], near: list[tuple[Rank, int]], best: int) -> str:
    """The best line, then the lines that complete it."""
    # An exception's own line comes first, even where a later line of it names the operator.
    opening = [i for r, i in near if r >= Rank.ERROR and best - 3 <= i < best]
    if opening and _bare(lines[opening[-1]]).endswith(":"):
        best = opening[-1]
    follows = _bare(lines[best]).endswith((":", ": ["))
    others = [
        index
        for other, index in near
        if index != best
        and (
            other is Rank.OPERATOR
            or (follows and 0 < index - best <= _MORE_LINES)
            or (other >= Rank.COMPLAINT and abs(index - best) <= _MORE_LINES)
            or _warns_of(lines[index], lines[best], best - index)
        )
    ]
    others.sort(key=lambda index: follows and index < best)
    return "\n".join(dict.fromkeys(_bare(lines[index]) for index in [best, *others]))


def _warns_of(line: str, best: str, lines_before: int) -> bool:
    """Few warnings are quoted, since a team's `errors` would match their words."""
    if _STRICT in best:
        return "WARNING" in line
    opens_list = best.endswith("[") and 0 < lines_before <= 2
    return opens_list and _complains(line[:_RANKED_CHARS])


def _bare(line: str) -> str:
    return line.removeprefix(ERROR_MARK).strip()
