"""Finds the specific error in Python failure text: a traceback, or any of pytest's styles."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

from msgspec import Struct

from router.model.failure import Place
from router.model.patterns import rx
from router.parse import limits
from router.parse.finding import Error
from router.parse.headline import names_stream, opens_with_preamble
from router.parse.operators import blames_operator, operators_in
from router.parse.wrappers import is_wrapper

TRACEBACK = "Traceback (most recent call last)"
_CAUSED = "The above exception was the direct cause"
CHAINED = (_CAUSED, "During handling of the above exception")

_TYPE = r"((?:[A-Za-z_]\w*+\.|<locals>\.)*+[A-Za-z_]\w*+)(?::(?: |$)|$)"
_ERROR_ENDINGS = ("Error", "Exception", "Failed", "Failure", "Interrupt", "Exit", "Expired")
_NATIVE_FRAME = r'\s*+File "([^"]++)", line (\d{1,9})(?:,? in (\S++))?'
_PYTEST_FRAME = r"((?:[A-Za-z]:)?[^\s:][^:]{0,500}+):(\d{1,9})(?:$|: ?(?:in (\S++)$|(.*)))"
# The bars of an exception group, and the rank that torch.distributed adds.
_MARGIN = r"\n(?:\[rank\d++\]: ?| ++[|+](?: |(?=\n)))"
_LINK = rf"\n *+({'|'.join(CHAINED)}).*"
# Advice that PyTorch appends to messages.
_TRAILERS = ("To execute this test, run", "Set TORCHDYNAMO_VERBOSE", "Set TORCH_LOGS")
# A message ends before a shell's trace, a log record or the next traceback.
_NEW_OUTPUT = r"\++ |g?make|Traceback|During handling|The above"
_LOG_RECORD = r"\[?(?:INFO|WARNING|ERROR|DEBUG)\b"
# The text after this mark says why the test was expected to fail, and is no error of this run.
_STRICT_XFAIL = "[XPASS(strict)]"
_UNEXPECTED_PASS = Error(f"{_STRICT_XFAIL} The test passed, but is marked as an expected failure")
_RUNNER_FRAMES = r"-packages[/\\](?:_pytest|pluggy)[/\\]"


class _Raised(Struct):
    """One exception of a chain."""

    frames: list[Place] = []
    error_type: str | None = None
    lines: list[str] = []
    # The next exception was raised `from` this one.
    causes_next: bool = False

    @property
    def message(self) -> str:
        return "\n".join(self.lines).strip()


def python_error(lines: Sequence[str]) -> Error | None:
    """The most specific exception of a chain, with its frames. None if the lines hold none."""
    if any(line.startswith(_STRICT_XFAIL) for line in lines[:3]):
        return _UNEXPECTED_PASS
    body, captured = _split_captured(lines)
    chain = (raised for raised in _newest_first(body) if raised.error_type or raised.lines)
    chosen = next(chain, None)
    if not chosen:
        return None
    frames = chosen.frames
    while (earlier := next(chain, None)) and _hides(chosen, earlier):
        chosen = earlier
        frames = frames + chosen.frames
    message = chosen.message
    if message and earlier and earlier.causes_next:
        reason = earlier.message.partition("\n")[0]
        if reason not in message:
            message += f"\nCaused by {earlier.error_type}: {reason}"
    context = captured[-limits.CONTEXT_CHARS :]
    return Error(message or None, chosen.error_type, own_frames(frames), context)


def own_frames(frames: Iterable[Place]) -> tuple[Place, ...]:
    """The frames without those of pytest and pluggy, which start each native traceback."""
    return tuple(frame for frame in frames if not _is_pytests(frame.path))


def typed_error(text: str) -> Error:
    """Splits "ValueError: message". Text that names no exception is all message."""
    if text.startswith(_STRICT_XFAIL):
        return _UNEXPECTED_PASS
    if text.startswith("assert ") and not text.startswith("assert failed"):
        return Error(text, "AssertionError")
    found = rx(_TYPE).match(text.partition("\n")[0])
    if found and (found[1].endswith(_ERROR_ENDINGS) or _is_class_path(found[1])):
        return Error(text[found.end() :].strip() or None, found[1])
    return Error(text or None)


def rest_of_message(first: str, following: Sequence[str]) -> list[str]:
    """The following lines that plainly continue a message, since nothing marks its end."""
    if not following:
        return []
    message = typed_error(first).message or ""
    # What a command printed follows its echo, log records and all.
    quotes_output = _is_echo(message, labelled=any(map(names_stream, following[:2])))
    introduces = quotes_output or first.rstrip().endswith(":")
    lines = []
    for line in following:
        belongs = introduces or line.startswith((" ", "\t")) or blames_operator(line)
        is_new = rx(_NEW_OUTPUT).match(line) or (not quotes_output and rx(_LOG_RECORD).match(line))
        if is_new or not belongs:
            break
        lines.append(line)
    return lines


# The same frames stand in the traceback of every test that fails in a shared layer.
@lru_cache(maxsize=1024)
def native_frame(line: str) -> Place | None:
    found = rx(_NATIVE_FRAME).match(line)
    return Place(found[1], int(found[2]), found[3]) if found else None


@lru_cache(maxsize=16)
def _is_echo(message: str, *, labelled: bool) -> bool:
    """Whether a message echoes a command or a location, so that quoted output follows it.

    The lines after a wrapper are its caller's, unless they have a label such as "Stderr:".
    """
    return (labelled or not is_wrapper(message)) and opens_with_preamble(message)


def _is_pytests(path: str) -> bool:
    return ("_pytest" in path or "pluggy" in path) and bool(rx(_RUNNER_FRAMES).search(path))


def _is_class_path(name: str) -> bool:
    return "." in name and rx(r"_?[A-Z][a-z]").match(name.rpartition(".")[2]) is not None


def _hides(outer: _Raised, inner: _Raised) -> bool:
    """Whether the inner exception says more: the outer is a wrapper, or omits the operator."""
    if is_wrapper(outer.message, outer.error_type):
        return True
    if not inner.causes_next or operators_in(outer.message):
        return False
    return bool(operators_in(f"{inner.error_type}: {inner.message}"))


def _split_captured(lines: Sequence[str]) -> tuple[str, str]:
    text = "\n".join(["", *lines])
    found = rx(r"\n-++ Captured .*").search(text) if "- Captured " in text else None
    return (text[: found.start()], text[found.end() :]) if found else (text, "")


def _newest_first(text: str) -> Iterator[_Raised]:
    """The exceptions of a chain. Each line of `text` follows a line feed."""
    # A native traceback may quote pytest's output in its message.
    opens_native = any(line.startswith(TRACEBACK) for line in text.split("\n", 3)[1:3])
    read = _pytest_style if "\nE  " in text and not opens_native else _native
    if read is _native and ("[rank" in text or "Exception Group" in text):
        text = rx(_MARGIN).sub("\n", text)
    parts = rx(_LINK).split(text) if "the above exception" in text or _CAUSED in text else [text]
    for part, link in reversed(list(zip_longest(parts[::2], parts[1::2]))):
        for raised in reversed(list(read(part.split("\n")))):
            raised.causes_next = link == _CAUSED
            yield raised


def _native(lines: Sequence[str]) -> Iterator[_Raised]:
    """Parses tracebacks as Python prints them. Of a group's members, only the first is read."""
    raised, indent = _Raised(), None
    for line in lines:
        if indent == 0 and not raised.error_type and line.startswith("  "):
            if line[2:3] == "F" and (frame := native_frame(line)):
                raised.frames.append(frame)
            continue
        text = line.lstrip()
        if text.startswith("+-") and rx(r"\+-++ [2-9] -").match(text):
            break
        if text.startswith((TRACEBACK, "Exception Group Traceback", "+-")):
            carries = raised.message.endswith(":") and opens_with_preamble(raised.message)
            if raised.error_type and not (carries or is_wrapper(raised.message, raised.error_type)):
                break
            yield raised
            raised, indent = _Raised(), len(line) - len(text) if text[0] != "+" else None
        elif raised.error_type:
            if text.startswith(_TRAILERS):
                break
            raised.lines.append(line[indent:])
        elif text.startswith('File "') and (frame := native_frame(text)):
            raised.frames.append(frame)
            indent = max(0, len(line) - len(text) - 2) if indent is None else indent
        elif text and (indent is None or len(line) - len(text) <= indent):
            _read_exception_line(raised, text, certain=indent is not None)
    yield raised


def _read_exception_line(raised: _Raised, text: str, *, certain: bool) -> None:
    """Sets the type and message of `raised`, if the line names an exception.

    `certain`: the line follows frames, so any name counts, even one without "Error" in it.
    """
    # --tb=line
    if not certain and (found := rx(_PYTEST_FRAME).match(text)) and found[4]:
        raised.frames.append(Place(found[1], int(found[2])))
        text = found[4]
    error = typed_error(text)
    if error.error_type:
        raised.error_type, raised.lines = error.error_type, [error.message or ""]
    elif certain and (found := rx(_TYPE).match(text)):
        raised.error_type, raised.lines = found[1], [text[found.end() :]]


def _pytest_style(lines: Sequence[str]) -> Iterator[_Raised]:
    """Parses pytest's long, short and auto styles, which mark the error's lines with "E"."""
    raised = _Raised()
    marked: list[str] = []
    function = None
    for line in lines:
        if line.startswith("E ") or line == "E":
            marked.append(line[1:])
        elif line.startswith((" ", ">")):
            if function is None and (found := rx(r"[ >]++(?:async )?def (\w++)").match(line)):
                function = found[1]
        elif (found := rx(_PYTEST_FRAME).match(line)) and " = " not in found[1]:
            raised.frames.append(Place(found[1], int(found[2]), found[3] or function))
            function = None
    _read_marked(raised, marked)
    yield raised


def _read_marked(raised: _Raised, marked: list[str]) -> None:
    # A SyntaxError's place and source line come before its name.
    if marked and (frame := native_frame(marked[0])):
        raised.frames.append(frame)
        named = (i for i, line in enumerate(marked) if typed_error(line.strip()).error_type)
        marked = marked[next(named, 0) :]
    if not marked:
        return
    indent = len(marked[0]) - len(marked[0].lstrip())
    _read_exception_line(raised, marked[0].strip(), certain=True)
    raised.lines = raised.lines or [marked[0].strip()]
    for line in marked[1:]:
        if line.lstrip().startswith(_TRAILERS):
            break
        raised.lines.append(line[indent:] if line[:indent].isspace() else line.strip())
