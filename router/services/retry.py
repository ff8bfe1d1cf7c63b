"""A budget of time to spend waiting for services."""

from collections.abc import Callable
from threading import Lock, get_ident

BUDGET_SECONDS = 180.0


class RetryPolicy:
    """One reconcile's budget. Threads wait side by side, so each has the whole of it."""

    def __init__(self, sleep: Callable[[float], None], hold: Callable[[], None]) -> None:
        self._sleep = sleep
        # The adapters call this before each request, and it returns once that may be sent.
        self.hold = hold
        self._spent: dict[int, float] = {}
        self._lock = Lock()

    def wait(self, seconds: float) -> bool:
        """Sleep and return True, or return False at once if that would exceed the budget."""
        with self._lock:
            spent = self._spent.get(get_ident(), 0.0) + seconds
            if spent > BUDGET_SECONDS:
                return False
            self._spent[get_ident()] = spent
        self._sleep(seconds)
        return True
