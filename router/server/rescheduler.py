"""Decides when work that did not succeed is tried again."""

from dataclasses import dataclass

from msgspec.structs import replace

from router.model.errors import NotFoundError, ServiceError
from router.server.database import Database
from router.server.failed import list_failure
from router.server.logs import describe, log
from router.server.queues import Queues
from router.server.settings import Timings
from router.server.work import CheckLookup, Lookup, Reconcile, Task

GIVE_UP_SECONDS = 30 * 24 * 3600


@dataclass
class Rescheduler:
    """Queues failed tasks again, with growing pauses, and lists those that need the operator."""

    database: Database
    queues: Queues
    timings: Timings

    def after_error(self, task: Task, error: Exception) -> str:
        """Postpones, retries or gives up the task. Returns which it did, as a label for metrics."""
        name = str(task.work)
        text = describe(error)
        if isinstance(error, ServiceError) and error.retry_at is not None:
            return self._postpone(task, error.retry_at, text)
        if task.tries < len(self.timings.retries):
            if not (isinstance(error, ServiceError) and error.transient):
                # Somebody has to act, so they are told before the tries run out.
                list_failure(self.database, name, text)
            log.warning("will retry", error=text, seconds=self._retry(task))
            return "retried"
        list_failure(self.database, name, text)
        # A sweep comes again by itself, and a deleted pull request or run needs no more tries.
        is_worth_retrying = isinstance(
            task.work, Reconcile | Lookup | CheckLookup
        ) and not isinstance(error, NotFoundError)
        if is_worth_retrying and not self._has_expired(task):
            log.error("still failing", error=text, seconds=self._retry(task))
        else:
            log.error("gave up", error=text, tries=task.tries + 1)
        return "failed"

    def until_rules_are_mended(self, task: Task) -> None:
        if not self._has_expired(task):
            self._retry(task)

    def _retry(self, task: Task) -> float:
        """Queues the task's next try, and returns the seconds until then."""
        now = self.database.now()
        pauses = (*self.timings.retries, self.timings.slow_retry)
        pause = pauses[task.tries]
        tries = min(task.tries + 1, len(pauses) - 1)
        since = task.failing_since or now
        self.queues.submit(replace(task, due=now + pause, tries=tries, failing_since=since))
        return pause

    def _postpone(self, task: Task, until: float, why: str) -> str:
        """Queues the task for after a rate limit or a busy lock, without using up a try."""
        timings = self.timings
        count = task.postponements
        if count >= len(timings.retries):
            list_failure(self.database, str(task.work), why)
        # The least pause grows, or a service that keeps saying "in a second" would never get a
        # rest.
        least = min(timings.postponement * 2 ** min(count, 20), timings.sweep)
        pause = max(until - self.database.now(), least)
        self.queues.submit(replace(task, due=self.database.now() + pause, postponements=count + 1))
        log.warning("postponed", error=why, seconds=round(pause, 1))
        return "postponed"

    def _has_expired(self, task: Task) -> bool:
        since = task.failing_since
        return since is not None and self.database.now() - since > GIVE_UP_SECONDS
