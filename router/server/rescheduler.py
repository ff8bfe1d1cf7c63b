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
    """Its methods return how the try ended, for the metrics."""

    database: Database
    queues: Queues
    timings: Timings

    def after_error(self, task: Task, error: Exception) -> str:
        name, text = str(task.work), describe(error)
        if isinstance(error, ServiceError) and error.retry_at is not None:
            return self._postpone(task, error.retry_at, text)
        if task.tries < len(self.timings.retries):
            if not (isinstance(error, ServiceError) and error.transient):
                # Somebody has to act, so they are told before the tries run out.
                list_failure(self.database, name, text)
            log.warning("will retry", error=text, seconds=self._retry(task))
            return "retried"
        list_failure(self.database, name, text)
        # A sweep comes again by itself, and what has been deleted is owed nothing.
        is_owed = isinstance(task.work, Reconcile | Lookup | CheckLookup) and not isinstance(
            error, NotFoundError
        )
        if is_owed and not self._has_expired(task):
            log.error("still failing", error=text, seconds=self._retry(task))
        else:
            log.error("gave up", error=text, tries=task.tries + 1)
        return "failed"

    def until_rules_are_mended(self, task: Task) -> None:
        if not self._has_expired(task):
            self._retry(task)

    def _retry(self, task: Task) -> float:
        pauses, now = (*self.timings.retries, self.timings.slow_retry), self.database.now()
        pause, tries = pauses[task.tries], min(task.tries + 1, len(pauses) - 1)
        since = task.failing_since or now
        self.queues.submit(replace(task, due=now + pause, tries=tries, failing_since=since))
        return pause

    def _postpone(self, task: Task, until: float, why: str) -> str:
        """A rate limit or a lock is no fault of the work, so it keeps its tries."""
        timings, count = self.timings, task.postponements
        if count >= len(timings.retries):
            list_failure(self.database, str(task.work), why)
        # Without a growing pause, a service that keeps asking for a second would never rest.
        least = min(timings.postponement * 2 ** min(count, 20), timings.sweep)
        pause = max(until - self.database.now(), least)
        self.queues.submit(replace(task, due=self.database.now() + pause, postponements=count + 1))
        log.warning("postponed", error=why, seconds=round(pause, 1))
        return "postponed"

    def _has_expired(self, task: Task) -> bool:
        since = task.failing_since
        return since is not None and self.database.now() - since > GIVE_UP_SECONDS
