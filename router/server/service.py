"""Puts the server's parts together. It starts no work and opens no port: `main.py` does that."""

from collections.abc import Mapping

from router.deliver.chat import chat_types
from router.reconcile import Runtime
from router.rules import RuleFile
from router.server import tables
from router.server.app import Pages, build_app
from router.server.cache import DatabaseCache
from router.server.database import Database
from router.server.intake import Intake
from router.server.lease import Lease
from router.server.locks import DatabaseLocks
from router.server.logs import log
from router.server.queues import Queues, Workflows
from router.server.reconciler import Reconciler
from router.server.renames import Renamer
from router.server.rescheduler import Rescheduler
from router.server.settings import Settings
from router.server.status import StatusStore
from router.server.sweep import Sweeper
from router.server.webhooks import Webhooks
from router.server.work import Maintenance, Trigger
from router.server.worker import Worker

# How long a reconcile may pause: enough to look twice for a log, or for a comment whose answer was
# lost. Work that has to wait any longer goes back to the queue, and frees its worker.
_WAIT_BUDGET_SECONDS = 4.0


class Service:
    """The assembled server: `app` takes events and queues work, and `worker` performs it."""

    def __init__(
        self, settings: Settings, runtime: Runtime, database: Database, workflows: Workflows
    ) -> None:
        self._settings = settings
        self._database = database
        status = StatusStore(database.engine)
        first_start = tables.prepare(database, status.metadata)
        self.lease = Lease(database, settings.timings)
        runtime.clock = database.clock
        runtime.cache = DatabaseCache(database)
        runtime.hold = self.lease.hold
        runtime.locks = DatabaseLocks(database, self.lease.replica)
        self.queues = queues = Queues(database, workflows)
        self.intake = Intake(database, queues, settings.group_wait)
        pages = Pages(database, status, dry_run=not runtime.send)
        self.app = build_app(settings, Webhooks(settings, database, self.intake), pages)
        parts = (runtime, database, queues, status)
        self.worker = Worker(
            database,
            queues,
            Reconciler(*parts, settings),
            Sweeper(*parts, self.intake, first_start),
            Rescheduler(database, queues, settings.timings),
            Renamer(*parts),
            self.lease,
        )

    def queue_maintenance(self) -> None:
        # Every replica asks in each period. The period is the identity, so only the first counts.
        period = int(self._database.now() // self._settings.timings.sweep)
        trigger = Trigger(f"rounds {period}", work=Maintenance())
        self._database.transact(lambda connection: self.intake.store(connection, [trigger]))


def server_runtime(
    environment: Mapping[str, str], settings: Settings, send: bool, rule_file: RuleFile | None
) -> Runtime:
    runtime = Runtime(
        environment=environment,
        send=send,
        rule_file=rule_file,
        buttons=send and bool(settings.slack_secret),
        slack_repositories=settings.slack_repositories,
        wait_budget=_WAIT_BUDGET_SECONDS,
        follow_renames=False,
    )
    # Whoever installs an App writes their own owners.yaml, and could name any channel in it.
    if runtime.github.is_app and settings.slack_repositories is None:
        runtime.slack_repositories = ()
        if any(environment.get(chat.variable) for chat in chat_types()):
            log.warning("Chat is off: list the repositories that may use it in SLACK_REPOSITORIES")
    return runtime
