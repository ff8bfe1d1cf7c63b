"""Carries out a task from the queue."""

from dataclasses import dataclass, field

from msgspec.structs import replace
from structlog.contextvars import bound_contextvars

from router.model.errors import BrokenRulesError, MissingRulesError, RenamedError
from router.server import metrics
from router.server.database import Database
from router.server.failed import clear_failure, list_failure
from router.server.lease import Lease
from router.server.logs import describe, log
from router.server.queues import Queues
from router.server.reconciler import Reconciler
from router.server.renames import Renamer
from router.server.rescheduler import Rescheduler
from router.server.shares import Shares
from router.server.sweep import Sweeper
from router.server.work import CheckLookup, Lookup, Maintenance, Reconcile, Sweep, Task

# A task that finds its repository's share full is queued again as soon as there is room. In case
# its replica dies first, it is also due after a pause. The pause grows with the line, or a backlog
# would keep the queue spinning.
_STEP_BACK_SECONDS = 2.0
_SECONDS_PER_PLACE = 0.2


@dataclass
class Worker:
    """Performs tasks. A replica has one, which all the queue's threads call."""

    database: Database
    queues: Queues
    reconciler: Reconciler
    sweeper: Sweeper
    rescheduler: Rescheduler
    renamer: Renamer
    lease: Lease
    shares: Shares = field(default_factory=Shares)

    def perform(self, task: Task, workflow: str) -> None:
        self.lease.hold()
        if not self.queues.begin(task, workflow):
            return
        with bound_contextvars(work=str(task.work), delivery=task.delivery):
            result = self._within_share(task)
        metrics.work.labels(task.work.__struct_config__.tag, result).inc()

    def _within_share(self, task: Task) -> str:
        """Attempts the task, or postpones it if its repository has its share of the workers."""
        work = task.work
        if not isinstance(work, Reconcile):
            return self._attempt(task)
        if place := self.shares.enter(work, task):
            pause = _STEP_BACK_SECONDS + place * _SECONDS_PER_PLACE
            self.queues.submit(replace(task, due=self.database.now() + pause))
            return "postponed"
        try:
            return self._attempt(task)
        finally:
            for waiting in self.shares.leave(work):
                self.queues.submit(replace(waiting, due=self.database.now()))

    def _attempt(self, task: Task) -> str:
        """Carries out the task and handles its errors. Returns the result's label for metrics."""
        work = task.work
        if task.tries > len(self.rescheduler.timings.retries):
            error = "The server stopped during the last try. Is it short of memory?"
            list_failure(self.database, str(work), error)
            log.error("gave up", error=error, tries=task.tries)
            return "failed"
        try:
            self._carry_out(task)
        except RenamedError as error:
            assert not isinstance(work, Maintenance)
            self.renamer.move(task, work, error.new)
        except (MissingRulesError, BrokenRulesError) as error:
            assert not isinstance(work, Maintenance | Sweep)
            return self._without_rules(task, work, error)
        except Exception as error:
            return self.rescheduler.after_error(task, error)
        clear_failure(self.database, str(work))
        return "done"

    def _carry_out(self, task: Task) -> None:
        match task.work:
            case Reconcile() as work:
                # A pull request with no failure may be reconciled without reading the rules.
                has_read_rules = self.reconciler.reconcile(work).failures or work.pr is None
                if has_read_rules and clear_failure(self.database, _rules_entry(work)):
                    self.queues.hasten_pull_requests(work.repo)
            case Lookup() as work:
                self.reconciler.look_up(work, task)
            case CheckLookup() as work:
                self.reconciler.look_up_check(work, task)
            case Sweep(repo):
                self.sweeper.sweep(repo)
            case Maintenance():
                self.sweeper.maintain()

    def _without_rules(
        self, task: Task, work: Reconcile | Lookup | CheckLookup, error: Exception
    ) -> str:
        """Deals with a missing or broken owners.yaml. Returns the result's label for metrics."""
        # Where failures have been routed, the file was there once and is likely to come back.
        if isinstance(error, MissingRulesError) and not self.reconciler.has_routed(work.repo):
            log.info("ignored: the repository has no owners.yaml")
            clear_failure(self.database, _rules_entry(work))
            return "ignored"
        if list_failure(self.database, _rules_entry(work), describe(error)):
            log.error("broken rules", error=describe(error))
        self.rescheduler.until_rules_are_mended(task)
        return "broken_rules"


def _rules_entry(work: Reconcile | Lookup | CheckLookup) -> str:
    """The name under which a repository's bad owners.yaml is listed as failed work."""
    return f"{work.repo} owners.yaml"
