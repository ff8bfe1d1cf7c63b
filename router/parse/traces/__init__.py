"""Reads the error and the stack out of one failure's text, a module for each language.

Logs and reports share these, so that both give a failure the same cause.
"""

from collections.abc import Iterable
from itertools import islice

_MESSAGE_LINES = 6


def gist(lines: Iterable[str]) -> str | None:
    """The first few non-blank lines of a message, which may run on into a long diff."""
    return "\n".join(islice(filter(None, map(str.strip, lines)), _MESSAGE_LINES)) or None


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
