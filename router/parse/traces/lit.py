"""What lit prints for a failed test: its commands, and what each of them said."""

from collections.abc import Sequence

from router.model.failure import Finding, Kind, Place
from router.model.patterns import rx
from router.parse.error_line import find_error_line
from router.parse.finding import Error, finding
from router.parse.python_errors import TRACEBACK, python_error
from router.parse.ranks import Rank
from router.parse.traces.sanitizers import sanitizer_error

UNEXPECTED_PASS = "Unexpectedly passed"

# The lines with which lit, in any version, echoes a command and frames its output.
_ECHO = (
    r"# (?:RUN: |executed command|\.---|`---|command (?:stderr|output))|RUN: at line|[+$] |--$"
    r"|(?:# )?error: command failed with exit status|Exit Code: |Command Output|Script:$"
)
_DIAGNOSTIC = r"(?:[^\s:]++: )?((?:[A-Za-z]:)?[^\s:]++):(\d{1,9})(?::\d++)?: (?:fatal )?error: (.+)"
_FATAL = r"LLVM ERROR: |Assertion .* failed|UNREACHABLE executed|not found$|(?:^|: )error: "
_FILECHECK = r"[\w-]++: (?:expected|excluded) string|[\w-]++: is (?:not )?on the"
_SEARCHED_LINES = 400


def lit_finding(test: str, output: Sequence[str], verdict: str) -> Finding:
    """The finding for a test named "suite :: path", with `verdict` as its default message."""
    name = test.partition(" :: ")[2]
    said = [rx(r"^# \|(?: |$)").sub("", line) for line in output if not rx(_ECHO).match(line)]
    error, excerpt = _first_error(said[:_SEARCHED_LINES])
    if "Exit Code: 0" in output:
        error = Error(UNEXPECTED_PASS)
    # The name is relative to the suite's folder. The commands spell out the whole path.
    words = (word.strip("'\"") for line in output[:_SEARCHED_LINES] for word in line.split())
    path = next((word for word in words if word.replace("\\", "/").endswith(f"/{name}")), name)
    own = (frame for frame in (error.frames if error else ()) if frame.path == path)
    return finding(
        Kind.TEST,
        error or Error(verdict),
        test=test,
        runner="lit",
        place=next(own, Place(path)),
        excerpt=excerpt,
    )


def _first_error(said: list[str]) -> tuple[Error | None, list[str]]:
    """The first error and its excerpt. Later ones, such as FileCheck's, only follow from it."""
    if error := sanitizer_error(said):
        return error, []
    for index, line in enumerate(said):
        if line.startswith(TRACEBACK):
            return python_error(said[index : _end_of_traceback(said, index)]), []
        if found := rx(_DIAGNOSTIC).match(line):
            message = found[3]
            # Every mismatch is worded alike, so the pattern that FileCheck quotes joins the cause.
            if rx(_FILECHECK).match(message) and said[index + 1 :]:
                message += f": {said[index + 1].partition(':')[2].strip()}"
            frames = () if found[1].startswith("<") else (Place(found[1], int(found[2])),)
            return Error(message, frames=frames), said[index : index + 3]
        if rx(_FATAL).search(line[:1000]) and not line.startswith("FileCheck"):
            return Error(line), []
    best = find_error_line(said[-100:])
    if best and best.rank >= Rank.COMPLAINT:
        return Error(best.error.message, best.error.error_type), []
    # Where no command ran, lit gives its own reason in one line.
    return Error(said[0]) if len(said) == 1 else None, []


def _end_of_traceback(lines: list[str], start: int) -> int:
    ends = (at for at in range(start + 1, len(lines)) if not lines[at].startswith(" "))
    return next(ends, len(lines)) + 1
