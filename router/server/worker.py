"""Carries out a task, and decides what follows from a failure."""

import time
from dataclasses import dataclass

from msgspec.structs import replace
from structlog.contextvars import bound_contextvars

from router.model.errors import BrokenRulesError, MissingRulesError, RouterError, ServiceError
from router.server import metrics
from router.server.database import Database
from router.server.failed import clear_failure, list_failure
from router.server.lease import Lease
from router.server.logs import describe, log
from router.server.queues import Queues
from router.server.reconciler import Reconciler
from router.server.settings import Timings
from router.server.sweep import Sweeper
from router.server.work import Lookup, Maintenance, Reconcile, Sweep, Task


@dataclass
class Worker:
    database: Database
    queues: Queues
    reconciler: Reconciler
    sweeper: Sweeper
    lease: Lease
    timings: Timings

    def perform(self, task: Task, workflow: str) -> None:
        self.lease.hold()
        if not self.queues.begin(task, workflow):
            return
        with bound_contextvars(work=str(task.work), delivery=task.delivery):
            result = self._attempt(task)
        metrics.work.labels(type(task.work).__name__.lower(), result).inc()

    def _attempt(self, task: Task) -> str:
        work = task.work
        try:
            if task.tries > len(self.timings.retries):
                raise RouterError("The server stopped during the last try. Is it short of memory?")
            self._carry_out(task)
        except MissingRulesError:
            log.info("ignored: the repository has no owners.yaml")
            clear_failure(self.database, _rules_of(task))
            return "ignored"
        except BrokenRulesError as error:
            if list_failure(self.database, _rules_of(task), describe(error)):
                log.error("broken rules", error=describe(error))
            return "broken_rules"
        except Exception as error:
            if isinstance(error, ServiceError) and error.retry_at is not None:
                return self._postpone(task, error.retry_at, describe(error))
            return self._retry_or_list(task, error)
        clear_failure(self.database, str(work))
        return "done"

    def _carry_out(self, task: Task) -> None:
        match task.work:
            case Reconcile() as work:
                # A reconcile that meets no failure may never have read the rules.
                if self.reconciler.reconcile(work).failures:
                    clear_failure(self.database, _rules_of(task))
            case Lookup() as work:
                self.reconciler.look_up(work, task)
            case Sweep(repo):
                self.sweeper.sweep(repo)
            case Maintenance():
                self.sweeper.maintain()

    def _postpone(self, task: Task, until: float, why: str) -> str:
        """A rate limit or a lock is no fault of the work, so it keeps its tries."""
        timings, count = self.timings, task.postponements
        if count >= len(timings.retries):
            list_failure(self.database, str(task.work), why)
        # Without a growing pause, a service that keeps asking for a second would never rest.
        least = min(timings.postponement * 2 ** min(count, 20), timings.sweep)
        pause = max(until - time.time(), least)
        self.queues.submit(replace(task, due=time.time() + pause, postponements=count + 1))
        log.warning("postponed", error=why, seconds=round(pause, 1))
        return "postponed"

    def _retry_or_list(self, task: Task, error: Exception) -> str:
        name, text = str(task.work), describe(error)
        if task.tries >= len(self.timings.retries):
            list_failure(self.database, name, text)
            log.error("gave up", error=text, tries=task.tries + 1)
            return "failed"
        if not (isinstance(error, ServiceError) and error.transient):
            # Somebody has to act, and the remaining tries leave them time to.
            list_failure(self.database, name, text)
        pause = self.timings.retries[task.tries]
        self.queues.submit(replace(task, due=time.time() + pause, tries=task.tries + 1))
        log.warning("will retry", error=text, seconds=pause)
        return "retried"


def _rules_of(task: Task) -> str:
    return "owners.yaml" if isinstance(task.work, Maintenance) else f"{task.work.repo} owners.yaml"
