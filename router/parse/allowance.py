"""Lets a caller give up on an input as soon as it turns out to hold very many failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_left: ContextVar[Iterator[int] | None] = ContextVar("findings left", default=None)


class TooManyFindings(Exception):
    pass


@contextmanager
def at_most(findings: int) -> Iterator[None]:
    """Within the block, making more findings than this raises TooManyFindings."""
    token = _left.set(iter(range(findings)))
    try:
        yield
    finally:
        _left.reset(token)


def count_finding() -> None:
    if (left := _left.get()) is not None and next(left, None) is None:
        raise TooManyFindings
