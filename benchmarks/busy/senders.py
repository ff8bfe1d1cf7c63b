"""The Action and the server, each taking a busy repository's events on the simulated clock."""

import json
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch
from uuid import uuid4

from benchmarks.busy.traffic import HOUR
from router.reconcile import Runtime
from router.server import tables
from router.server.cache import DatabaseCache
from router.server.database import Database
from router.server.events import read_event
from router.server.intake import Intake
from router.server.reconciler import Reconciler
from router.server.settings import Timings, read_settings
from router.server.status import StatusStore
from router.server.sweep import Sweeper
from router.server.work import Maintenance, Task, key_of
from router.server.worker import Worker
from tests.action.runner import SCHEDULE, Workflow

# The default of `serve --group-wait`.
GROUP_WAIT = 60


@contextmanager
def action(traffic):
    """The example workflow, with this repository's CI workflows named in it.

    Each job runs at once and alone. GitHub would drop some that wait in one concurrency group.
    """
    workflow = Workflow(traffic.world, names=traffic.workflows)

    def hourly():
        workflow.run(SCHEDULE)
        traffic.timeline.after(HOUR, hourly)

    for minute in workflow.minutes:
        traffic.timeline.after(minute * 60, hourly)
    yield workflow.run


class _SimulatedQueues:
    """Stands in for DBOS. As there, events join the task that is waiting for the same work."""

    def __init__(self, timeline):
        self._timeline, self._waiting = timeline, {}
        self.perform = None

    def place(self, connection, task):
        self.submit(task)

    def submit(self, task):
        waiting = self._waiting.get(key_of(task.work))
        if waiting is None or task.due < waiting.due:
            self._waiting[key_of(task.work)] = task
            self._timeline.after(task.due - time.time(), self.perform, task, "")

    def begin(self, task, workflow):
        key = key_of(task.work)
        return self._waiting.get(key) is task and bool(self._waiting.pop(key))

    def prune(self, before):
        pass


@contextmanager
def server(traffic):
    """The server's own intake, worker and sweep on SQLite, without its HTTP and its threads."""
    world, timeline = traffic.world, traffic.timeline
    with (
        TemporaryDirectory() as folder,
        patch("time.time", lambda: world.clock().timestamp()),
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
    ):
        variables = {"GITHUB_WEBHOOK_SECRET": "unused", "DATABASE_URL": f"sqlite:///{folder}/db"}
        settings = read_settings(variables, GROUP_WAIT, Timings())
        database = Database(settings.database_url)
        status = StatusStore(database.engine)
        first_start = tables.prepare(database, status.metadata)
        runtime = Runtime(
            environment=world.environment,
            send=True,
            cache=DatabaseCache(database),
            clock=world.clock,
            sleep=lambda seconds: None,
        )
        queues = _SimulatedQueues(timeline)
        intake = Intake(database, queues, GROUP_WAIT)
        parts = (runtime, database, queues, status)
        reconciler, sweeper = Reconciler(*parts, settings), Sweeper(*parts, intake, first_start)
        lease = SimpleNamespace(hold=lambda: None)
        worker = Worker(database, queues, reconciler, sweeper, lease, settings.timings)
        queues.perform = worker.perform

        def receive(event):
            if trigger := read_event(event[0], str(uuid4()), json.dumps(event[1]).encode()):
                database.transact(lambda connection: intake.store(connection, [trigger]))

        def maintain():
            queues.submit(Task(Maintenance(), time.time()))
            timeline.after(settings.timings.sweep, maintain)

        timeline.after(settings.timings.sweep, maintain)
        yield receive
