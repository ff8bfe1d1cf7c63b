"""What a failed Rust test prints."""

from collections.abc import Sequence
from itertools import takewhile

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.finding import Error
from router.parse.traces import gist

PANIC = r"thread '([^']*+)' (?:\(\d++\) )?panicked at (.*)"
_POSITION = r"(?:^|(?<= ))(\S+\.rs):(\d{1,9})(?::\d++)?:?$"
_AFTER_MESSAGE = ("note: ", "stack backtrace:", "thread '", "---- ", "FAILED", "failures:", "test ")
_VERDICT = (
    r"Error: (.+)|note: ((?:test did not panic|panic did not).*)|error(?:\[\w++\])?: (?!test )(.+)"
    r"|thread '.*(has overflowed its stack)|\((test (?:aborted|timed out).*)\)"
)
_LIBRARY = r"^/rustc/|^library/|\.cargo[/\\]"


def rust_error(lines: Sequence[str]) -> Error | None:
    texts = [line.strip() for line in lines]
    for number, text in enumerate(texts):
        if panic := rx(PANIC).search(text[:1000]):
            more = takewhile(lambda t: t and not t.startswith(_AFTER_MESSAGE), texts[number + 1 :])
            return _panic(panic[2], list(more))
    for text in texts:
        if verdict := rx(_VERDICT).match(text):
            message = verdict[verdict.lastindex or 0]
            message, frames = _without_position(message)
            return Error(message.removesuffix(" at "), None, frames)
    return None


def rust_module(binary: str | None, test: str) -> str | None:
    crate = [binary.replace("-", "_")] if binary else []
    return None if " " in test else "::".join([*crate, *test.split("::")[:-1]]) or None


def _panic(rest: str, more: list[str]) -> Error:
    if not rest.startswith("'"):
        return Error(gist(more), None, _without_position(rest)[1])
    # Before Rust 1.73: panicked at 'message', src/lib.rs:1:2
    lines = [rest[1:], *more]
    for number, line in enumerate(lines):
        start, frames = _without_position(line)
        if start.endswith("', "):
            return Error(gist([*lines[:number], start.removesuffix("', ")]), None, frames)
    return Error(gist(lines))


def _without_position(text: str) -> tuple[str, tuple[Place, ...]]:
    found = rx(_POSITION).search(text)
    if not found:
        return text, ()
    frames = () if rx(_LIBRARY).search(found[1]) else (Place(found[1], int(found[2])),)
    return text[: found.start()], frames
