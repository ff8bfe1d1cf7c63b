"""Errors and stacks of JavaScript, as Node and its test runners print them."""

from collections.abc import Sequence
from itertools import takewhile

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.finding import Error
from router.parse.traces import gist

_POSITION = r":(\d{1,9}):\d++\)?(?: \{)?$"
# Node's own frames, and Vitest's.
_FRAME_STARTS = ("at ", "\u276f ")
PLAYWRIGHT_TITLE = (
    r"(?P<project>\[[^\]]++\] \u203a )?(?P<file>\S+?):(?P<line>\d{1,9}):\d++ \u203a "
    r"(?P<title>[^\u2500]*[^\u2500 ]) ?\u2500*+\s*+$"
)
NODE_CANCELLED = "test did not finish before its parent and was cancelled"
_PLAYWRIGHT_AFTER_ERROR = ("Retry #", "Error Context: ", "attachment #")
_THROWN = r"(?:Uncaught )?((?=\w*?(?:Error|Exception)\b)\w++)(?: \[\w++\])?:\s*+(.*)"
# An excerpt of the source, or Mocha's diff.
_AFTER_MESSAGE = r"(?:> *+)?\d++ \||\+ expected - actual"
_TEST_FILE = r"(?:^|[/\\._-])(?:tests?|spec|cy)\.\w++$|(?:^|[/\\])(?:tests?|specs?|__tests__)[/\\]"


def is_js(lines: Sequence[str]) -> bool:
    return any(_is_frame(line.strip()) and rx(_POSITION).search(line.strip()) for line in lines)


def js_error(lines: Sequence[str]) -> Error:
    texts = [text for line in lines if (text := line.strip())]
    if texts and texts[0].startswith("[Error [ERR_TEST_FAILURE]"):
        # Node's JUnit report wraps the test's error in one of its own.
        at = next((n for n, text in enumerate(texts) if text.startswith("cause: ")), 0)
        texts = [texts[at].removeprefix("cause: "), *texts[at + 1 :]]
    head = list(takewhile(lambda text: not _is_frame(text), texts))
    # Mocha's report gives the message, then again with its type.
    start = next((n for n, text in enumerate(head) if rx(_THROWN).match(text)), 0)
    error_type = None
    thrown = rx(_THROWN).match(head[start]) if head else None
    if thrown and (start == 0 or thrown[2] == head[0]):
        # Jest leaves a plain "Error" out of its log, but not out of its report.
        error_type = None if thrown[1] == "Error" else thrown[1]
        head = [thrown[2], *head[start + 1 :]]
    message = gist(takewhile(lambda text: not rx(_AFTER_MESSAGE).match(text), head))
    frames = filter(None, map(_place, reversed(texts)))
    return Error(message, error_type, tuple(frames))


def playwright_error(lines: Sequence[str]) -> Error:
    """The error of a test's first attempt."""
    first = takewhile(lambda line: not line.lstrip().startswith(_PLAYWRIGHT_AFTER_ERROR), lines)
    return js_error(list(first))


def spec_place(error: Error) -> Place | None:
    """The outermost frame that lies in a test file."""
    return next((frame for frame in error.frames if rx(_TEST_FILE).search(frame.path)), None)


def _is_frame(text: str) -> bool:
    if text.startswith("at ") and text.endswith(")"):
        return True
    return text.startswith(_FRAME_STARTS) and bool(rx(_POSITION).search(text))


def _place(text: str) -> Place | None:
    if not text.startswith(_FRAME_STARTS) or not (position := rx(_POSITION).search(text)):
        return None
    mark, _, call = text[: position.start()].partition(" ")
    function, _, path = call.rpartition(" (" if mark == "at" else " ")
    path = path.removeprefix("async ").removeprefix("file://")
    if path.startswith(("node:", "internal/")) or "node_modules" in path or "://" in path:
        return None
    return Place(path, int(position[1]), function or None)
