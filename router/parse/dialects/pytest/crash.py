"""The stacks that faulthandler and pytest-timeout print before the interpreter dies."""

from msgspec import Struct

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.cursor import Cursor
from router.parse.dialects.pytest import ids
from router.parse.finding import Error
from router.parse.python_errors import native_frame, own_frames

FATAL = ("Fatal Python error: ", "Windows fatal exception: ")
TIMEOUT = "+ Timeout +"

_STACK_LINE = r"$|\s|(?:Current t|T)hread 0x|Stack \(most|Extension modules|Python runtime|~++ "
# An uncaught C++ exception under libstdc++ or libc++, and a failed assertion or check.
_NATIVE_ERROR = (
    r"what\(\): ++(.+)|uncaught exception of type (.+)"
    r"|(\S++ (?:\S++ )?(?:Assertion .* failed|Check failed: |LLVM ERROR: ).*)"
)
_REASON_LINES = 40


class Crash(Struct, frozen=True):
    error: Error
    # The test that was running, if that can be told.
    test: str | None
    in_pytest: bool


def read_crash(line: str, log: Cursor, since: int) -> Crash:
    before = [*log.before(200, since), line]
    if TIMEOUT in line:
        message = "Timeout from pytest-timeout"
        lines = log.take(lambda text: TIMEOUT in text or text.startswith("====="), limit=2000)
        log.take(lambda text: TIMEOUT not in text, limit=1)
        frames = _stack(lines, "Stack of MainThread")
    else:
        message = line[min(line.find(mark) for mark in FATAL if mark in line) :]
        frames = _stack(log.take(lambda text: not rx(_STACK_LINE).match(text)), "Current t")[::-1]
        if reason := _reason_for_abort(before):
            message = f"{reason}\n{message}"
    own = own_frames(frames)
    error = Error(message, frames=own, context="\n".join(before))
    return Crash(error, _running(before, own), in_pytest=len(own) < len(frames))


def _reason_for_abort(before: list[str]) -> str | None:
    """What native code said just before it aborted the interpreter."""
    found = map(rx(_NATIVE_ERROR).search, reversed(before[-_REASON_LINES:-1]))
    reason = next(filter(None, found), None) if "Aborted" in before[-1] else None
    return reason[reason.lastindex or 0].strip() if reason else None


def _stack(lines: list[str], heading: str) -> list[Place]:
    """The frames of the thread with that heading, or else of the first."""
    start = next((index for index, line in enumerate(lines) if heading in line), 0)
    frames: list[Place] = []
    for line in lines[start:]:
        if frame := native_frame(line):
            frames.append(frame)
        elif frames and not line.startswith(" "):
            break
    return frames


def _running(before: list[str], frames: tuple[Place, ...]) -> str | None:
    own = next((frame for frame in frames if (frame.function or "").startswith("test")), None)
    last = next((line for line in reversed(before) if ids.started(line)), None)
    # Under xdist the last test to start may be another worker's.
    test = ids.started(last) if last and not ids.word_after(last) else None
    if test or not own:
        return test
    return f"{own.path}::{own.function}"
