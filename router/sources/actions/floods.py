"""Reading 100,000 failures takes 150 MB, so a process reads only two such floods at a time."""

import gc
from collections.abc import Callable
from contextlib import suppress
from threading import Semaphore
from typing import TypeVar

from router.parse.allowance import TooManyFindings, at_most

T = TypeVar("T")

FLOOD_FINDINGS = 5000
_turns = Semaphore(2)


def in_turn(read: Callable[[], T]) -> T:
    """Calls `read`. On a flood it stops, waits and starts again, as no download can wait."""
    with suppress(TooManyFindings), at_most(FLOOD_FINDINGS):
        return read()
    # The parser's objects refer to each other, and a full collection seldom comes by itself.
    gc.collect()
    with _turns:
        try:
            return read()
        finally:
            gc.collect()
