"""Carries out an order, and decides what follows from a failure."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace
from structlog.contextvars import bound_contextvars

from router.model.errors import BrokenRulesError, MissingRulesError, RouterError, ServiceError
from router.server import metrics
from router.server.database import Database
from router.server.failed import clear_failure, list_failure
from router.server.logs import describe, log
from router.server.queues import Queues
from router.server.reconciler import Reconciler
from router.server.sweep import Sweeper
from router.server.work import Lookup, Order, Reconcile, Rounds, Sweep


@dataclass(kw_only=True)
class Worker:
    database: Database
    queues: Queues
    reconciler: Reconciler
    sweeper: Sweeper
    hold: Callable[[], None]
    retries: tuple[float, ...]

    def perform(self, order: Order, workflow: str) -> None:
        self.hold()
        if not self.queues.begin(order, workflow):
            return
        with bound_contextvars(work=str(order.work), delivery=order.delivery):
            result = self._attempt(order)
        metrics.work.labels(type(order.work).__name__.lower(), result).inc()

    def _attempt(self, order: Order) -> str:
        work = order.work
        try:
            if order.tries > len(self.retries):
                raise RouterError("The server stopped during the last try. Is it short of memory?")
            self._carry_out(order)
        except MissingRulesError:
            log.info("ignored: the repository has no owners.yaml")
            clear_failure(self.database, _rules_of(order))
            return "ignored"
        except BrokenRulesError as error:
            if list_failure(self.database, _rules_of(order), describe(error)):
                log.error("broken rules", error=describe(error))
            return "broken_rules"
        except Exception as error:
            return self._retry_or_list(order, error)
        clear_failure(self.database, str(work))
        return "done"

    def _carry_out(self, order: Order) -> None:
        match order.work:
            case Reconcile() as work:
                # A reconcile that meets no failure may never have read the rules.
                if self.reconciler.reconcile(work).failures:
                    clear_failure(self.database, _rules_of(order))
            case Lookup() as work:
                self.reconciler.look_up(work, order)
            case Sweep(repo):
                self.sweeper.sweep(repo)
            case Rounds():
                self.sweeper.make_rounds()

    def _retry_or_list(self, order: Order, error: Exception) -> str:
        name, text = str(order.work), describe(error)
        if order.tries >= len(self.retries):
            list_failure(self.database, name, text)
            log.error("gave up", error=text, tries=order.tries + 1)
            return "failed"
        if not (isinstance(error, ServiceError) and error.transient):
            # Somebody has to act, and the remaining tries leave them time to.
            list_failure(self.database, name, text)
        pause = self.retries[order.tries]
        self.queues.submit(replace(order, due=time.time() + pause, tries=order.tries + 1))
        log.warning("will retry", error=text, seconds=pause)
        return "retried"


def _rules_of(order: Order) -> str:
    return "owners.yaml" if isinstance(order.work, Rounds) else f"{order.work.repo} owners.yaml"
