"""When a request to GitHub or Slack is repeated, and how long to wait before it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import get_ident
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception

from router.model.errors import RateLimitError, ServiceError

T = TypeVar("T")

BUDGET_SECONDS = 180.0
TRIES = 3
RATE_LIMIT_TRIES = 4


@dataclass
class RetryPolicy:
    """One reconcile's budget for waiting. Threads wait side by side, so each has all of it."""

    sleep: Callable[[float], None]
    # Called before each request. It returns once the request may be sent.
    hold: Callable[[], None]
    # Seconds since the epoch.
    now: Callable[[], float]
    budget: float = BUDGET_SECONDS
    _spent: dict[int, float] = field(default_factory=dict)

    def wait(self, seconds: float) -> bool:
        """Sleep and return True, or return False at once if that would exceed the budget."""
        if affordable := self._spend(seconds):
            self.sleep(seconds)
        return affordable

    def call(self, request: Callable[[], T], *, idempotent: bool) -> T:
        """Repeat a request while its error may pass, unless it could then take effect twice."""

        def may_pass(error: BaseException) -> bool:
            is_transient = isinstance(error, ServiceError) and error.transient
            return is_transient and (idempotent or isinstance(error, RateLimitError))

        def stop(state: RetryCallState) -> bool:
            tries, pause = _backoff(state)
            return state.attempt_number >= tries or not self._spend(pause)

        return Retrying(
            self.sleep, stop, lambda s: _backoff(s)[1], retry_if_exception(may_pass), reraise=True
        )(request)

    def _spend(self, seconds: float) -> bool:
        spent = self._spent.get(get_ident(), 0.0) + seconds
        if spent <= self.budget:
            self._spent[get_ident()] = spent
        return spent <= self.budget


def _backoff(state: RetryCallState) -> tuple[int, float]:
    """How many tries the last error allows in all, and the pause before the next."""
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, RateLimitError):
        return RATE_LIMIT_TRIES, error.seconds
    return TRIES, state.attempt_number / 2
