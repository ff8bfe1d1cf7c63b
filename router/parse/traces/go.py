"""What a failed Go test prints: its log entries, testify's tables, panics and data races."""

from collections.abc import Sequence
from itertools import pairwise, takewhile

from msgspec.structs import replace

from router.model.failure import Finding, Place
from router.model.patterns import rx
from router.parse.finding import Error
from router.parse.traces import gist, indent

# "file.go:12: text", from t.Error and t.Log, or with a column from the compiler and vet.
ENTRY = r"\s*+(?:vet: )?((?:[A-Za-z]:)?[^\s:]++)(?<=\.go):(\d{1,9})(?::\d++)?:(?: (.*))?$"
CRASH = r"(panic|fatal error): (.*)"
_FRAME = r"\s++(\S+\.go):(\d{1,9})(?: \+0x\w++| fp=.*)?\s*+$"
_STANDARD = r"/src/(?:testing|runtime|time|reflect|sync)/|^_testmain\.go"
_TESTIFY_LABEL = r"(?:Error Trace|Test|Messages|Diff):"
_RUNNER = r"\s*+(?:=== [A-Z]|--- [A-Z]{4}|FAIL\b|PASS$|exit status \d)"


def go_error(lines: Sequence[str]) -> Error:
    for number, line in enumerate(lines):
        if crash := rx(CRASH).match(line):
            message = crash[2].partition(" [recovered")[0]
            return Error(message, crash[1], _stack(lines[number:]))
    entries = [(n, entry) for n, line in enumerate(lines) if (entry := rx(ENTRY).match(line))]
    frames = tuple(Place(entry[1], int(entry[2])) for _, entry in entries)
    if testify := _testify(lines):
        return Error(testify, None, frames[:1])
    if not entries:
        return Error(gist(line for line in lines if not rx(_RUNNER).match(line)))
    # Errors and logs look alike. The last entry is the error more often, and always after Fatal.
    number, entry = entries[-1]
    margin = indent(lines[number])
    more = takewhile(lambda line: indent(line) > margin, lines[number + 1 :])
    if "race detected" in (entry[3] or ""):
        return Error(entry[3], None, _stack(lines))
    own = [frame for frame in frames if frame.path.endswith("_test.go")][-1:]
    return Error(gist([entry[3] or "", *more]), None, tuple(dict.fromkeys([*own, frames[-1]])))


def go_test_place(error: Error) -> Place | None:
    return next((frame for frame in error.frames if frame.path.endswith("_test.go")), None)


def go_build_error(lines: Sequence[str]) -> tuple[Error, Place | None]:
    for line in lines:
        if entry := rx(ENTRY).match(line):
            return Error(entry[3]), Place(entry[1], int(entry[2]))
    said = (line for line in lines if not line.startswith(("# ", "ok ", "? ", "PASS")))
    return Error(gist(said) or "build failed"), None


def without_parents(findings: Sequence[Finding]) -> list[Finding]:
    """Drops the tests that only failed along with a subtest."""
    tests = {(found.module, found.test): found for found in findings if found.runner == "go"}
    dropped = set()
    kept = []
    for found in findings:
        above = _parents(found.test or "") if found.runner == "go" else []
        for parent in filter(None, (tests.get((found.module, name)) for name in above)):
            # A subtest's panic is printed under its parent.
            if parent.error_type == "panic" and not found.frames:
                found = replace(parent, test=found.test)
                dropped.add(id(parent))
            elif not parent.frames:
                dropped.add(id(parent))
        kept.append(found)
    return [now for was, now in zip(findings, kept, strict=True) if id(was) not in dropped]


def _parents(test: str) -> list[str]:
    parts = test.split("/", 20)
    return ["/".join(parts[:count]) for count in range(1, len(parts))]


def _testify(lines: Sequence[str]) -> str | None:
    texts = [line.strip() for line in lines]
    for number, text in enumerate(texts):
        if text.startswith("Error:") and "\t" in text:
            more = takewhile(lambda text: not rx(_TESTIFY_LABEL).match(text), texts[number + 1 :])
            return gist([text.removeprefix("Error:"), *more])
    return None


def _stack(lines: Sequence[str]) -> tuple[Place, ...]:
    """The frames of the first goroutine with code outside the standard library, outermost first."""
    frames: list[Place] = []
    for call, line in pairwise(lines):
        if frames and not line.strip():
            break
        if (frame := rx(_FRAME).match(line)) and not rx(_STANDARD).search(frame[1]):
            function = call.rpartition("(")[0].rpartition("/")[2].partition(".")[2]
            frames.append(Place(frame[1], int(frame[2]), function or None))
    return tuple(reversed(frames))
