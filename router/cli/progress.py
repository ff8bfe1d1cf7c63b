"""Progress on standard error, for work that takes long enough to wonder about."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

# Quick work shows nothing, and so never pays for importing rich.
DELAY_SECONDS = 0.4


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the amount just done. Any thread may call it."""
    if not sys.stderr.isatty():
        yield lambda _amount: None
        return
    with ExitStack() as stack:
        yield _Bar(description, total, stack).advance


class _Bar:
    def __init__(self, description: str, total: int | None, stack: ExitStack) -> None:
        self._description = description
        self._total = total
        self._stack = stack
        self._due = time.monotonic() + DELAY_SECONDS
        self._done = 0
        self._show: Callable[[int], None] | None = None
        self._lock = Lock()

    def advance(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            if self._show is None and time.monotonic() >= self._due:
                self._show = self._start()
            if self._show:
                self._show(self._done)

    def _start(self) -> Callable[[int], None]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        task = bar.add_task(escape(self._description), total=self._total, completed=self._done)
        self._stack.enter_context(bar)
        return lambda done: bar.update(task, completed=done)
