"""The Action and the server, each taking a busy repository's events on the simulated clock."""

import json
import os
import time
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory
from unittest.mock import DEFAULT, patch
from uuid import uuid4

from sqlalchemy.event import listen

from benchmarks.busy.traffic import HOUR
from router.server import main
from router.server.events import read_event
from router.server.intake import Receipt
from router.server.lease import Lease
from router.server.settings import Timings, read_settings
from router.server.work import key_of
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

    def receive(event):
        with _counted_if(_is_bystanders(event), traffic):
            workflow.run(event)

    yield receive


def _is_bystanders(event):
    return event[1].get("comment", {}).get("body") == "LGTM"


@contextmanager
def _counted_if(is_bystanders, traffic):
    requests = traffic.world.github.requests
    start = len(requests)
    yield
    if is_bystanders:
        traffic.bystander_costs.append(sum(request.status != 304 for request in requests[start:]))


class _SimulatedQueues:
    """Stands in for DBOS. As there, events join the task that is waiting for the same work."""

    def __init__(self, traffic):
        self._traffic, self._timeline, self._waiting = traffic, traffic.timeline, {}
        # The deliveries of bystanders' comments, whose task no other event has joined.
        self.bystanders = set()

    def launch(self, replica, poll, perform):
        def counted(task):
            with _counted_if(task.delivery in self.bystanders, self._traffic):
                perform(task, "")

        self._perform = counted

    def place(self, connection, task):
        self.submit(task)

    def submit(self, task):
        waiting = self._waiting.get(key_of(task.work))
        if waiting and waiting.due <= time.time() + GROUP_WAIT:
            self.bystanders.discard(waiting.delivery)
        if waiting is None or task.due < waiting.due:
            self._waiting[key_of(task.work)] = task
            self._timeline.after(task.due - time.time(), self._perform, task)

    def begin(self, task, workflow):
        key = key_of(task.work)
        return self._waiting.get(key) is task and bool(self._waiting.pop(key))

    def prune(self, before):
        pass


@contextmanager
def server(traffic):
    """The real server on SQLite, less its HTTP, its heartbeat and the threads of its queue."""
    world, timeline, queues = traffic.world, traffic.timeline, _SimulatedQueues(traffic)
    with (
        TemporaryDirectory() as folder,
        patch.dict(os.environ, world.environment),
        patch("time.time", lambda: world.clock().timestamp()),
        patch("signal.signal"),
        patch.object(Lease, "hold"),
        patch.multiple(main, Queues=lambda database: queues, _every=DEFAULT),
        redirect_stdout(StringIO()),
    ):
        variables = {"GITHUB_WEBHOOK_SECRET": "unused", "DATABASE_URL": f"sqlite:///{folder}/db"}
        settings = read_settings(variables, GROUP_WAIT, Timings())
        replica = main._Replica(settings, True, None, "127.0.0.1", 0)
        replica._listener.close()
        replica._runtime.clock, replica._runtime.sleep = world.clock, lambda seconds: None
        database = replica._database
        # Thousands of events would each wait for the disk.
        database.engine.dispose()
        listen(database.engine, "connect", lambda link, _: link.execute("PRAGMA synchronous=OFF"))

        def receive(event):
            delivery = str(uuid4())
            if _is_bystanders(event):
                queues.bystanders.add(delivery)
            if trigger := read_event(event[0], delivery, json.dumps(event[1]).encode()):
                receipts = database.transact(lambda link: replica._intake.store(link, [trigger]))
                if _is_bystanders(event) and receipts == [Receipt.IGNORED]:
                    traffic.bystander_costs.append(0)

        def maintain():
            replica._queue_maintenance()
            timeline.after(settings.timings.sweep, maintain)

        timeline.after(settings.timings.sweep, maintain)
        yield receive
