"""Failures that name a file and a line and little else: C++, Swift, Ruby, PHP and the rest."""

from collections.abc import Sequence

from router.model.failure import Place
from router.model.patterns import rx
from router.parse.finding import Error
from router.parse.traces import gist

_FILE = r"((?:[A-Za-z]:)?[^\s:()]++)(?<=\w)"
_SOURCE = r"\.[A-Za-z]\w{0,5}$"
# Ruby and PHP frames, and the line with which GoogleTest and Catch2 place an assertion.
_ALONE = rf"(?:# |at )?{_FILE}[:(](\d{{1,9}})\)?(?::in [`'].*|: Failure)?"
_LEADING = rf"{_FILE}:(\d{{1,9}})(?::\d++)?: (?:error: )?(.*)"
# Frames that say more than their place: .NET, Dart, Elixir and PHP.
_CALLS = (
    r"at [^(]++\([^)]*+\) in (.+):(?:line )?(\d{1,9})",
    r"(?:package:)?(\S+\.dart) (\d{1,9}):\d++ .*",
    r"(?:\([\w .-]++\) )?(\S+\.exs?):(\d{1,9}): (?:\(test\)|\S+/\d++)",
    r"#\d++ (\S+\.php)\((\d{1,9})\): .*",
)


def other_error(lines: Sequence[str]) -> Error:
    frames: list[Place] = []
    message: list[str] = []
    for text in map(str.strip, lines):
        whole = (rx(pattern).fullmatch(text) for pattern in (_ALONE, *_CALLS))
        found = next(filter(None, whole), None) or rx(_LEADING).match(text)
        if found and rx(_SOURCE).search(found[1]):
            frames.append(Place(found[1], int(found[2])))
            message += found.groups()[2:]
        elif text != "unknown file":
            message.append(text)
    return Error(gist(message), None, tuple(reversed(frames)))
