"""The Action and the server, each taking a busy repository's events on the simulated clock."""

import json
import random
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory
from uuid import uuid4

from benchmarks.busy.traffic import HOUR
from router.onboarding.workflow import MAJOR_WORKFLOWS, workflow_text
from router.rules import load_rules
from router.server.events import read_event
from router.server.intake import Receipt
from router.server.settings import Timings
from router.server.tables import waiting
from router.server.work import key_of
from tests.action.runner import SCHEDULE, Workflow
from tests.server.in_process import assemble

# The default of `serve --group-wait`.
GROUP_WAIT = 60


def workflow_for(world, names):
    """The workflow that `init` writes. The `names` of the CI workflows come largest first."""
    rules = load_rules(b"version: 1\nteams: {core: {paths: [core]}}", "owners.yaml").rules
    return Workflow(world, workflow_text(names, rules, minor=names[MAJOR_WORKFLOWS:], send=True))


def start_schedule(workflow, timeline, run, late):
    """Calls `run` for each turn of the schedule: as the file says, or every 2 to 8 hours."""
    chance = random.Random(1)

    def wait():
        hours = chance.uniform(2, 8) if late else workflow.hours_between_schedules
        timeline.after(hours * HOUR, turn)

    def turn():
        run(SCHEDULE)
        wait()

    wait()


@contextmanager
def action(traffic, late=True):
    """Each job runs at once and alone. GitHub would drop some that wait in one group."""
    workflow = workflow_for(traffic.world, traffic.workflows)

    def receive(event):
        with _counted_if(_is_bystanders(event), traffic):
            traffic.billed += len(workflow.run(event))

    start_schedule(workflow, traffic.timeline, receive, late)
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


class _Workflows:
    """Stands in for DBOS: each task is performed on the timeline when it falls due."""

    def __init__(self, traffic):
        self._traffic, self.perform = traffic, None
        # The deliveries of bystanders' comments, whose task no other event has joined.
        self.bystanders = set()

    def enqueue(self, connection, task, workflow):
        def counted():
            with _counted_if(task.delivery in self.bystanders, self._traffic):
                self.perform(task, workflow)

        self._traffic.timeline.after(task.due - self._traffic.world.clock().timestamp(), counted)

    def prune(self, before):
        pass


@contextmanager
def server(traffic):
    """The real server on SQLite, less its HTTP, its heartbeat and DBOS."""
    world, timeline, workflows = traffic.world, traffic.timeline, _Workflows(traffic)
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        variables = {"GITHUB_WEBHOOK_SECRET": "unused", "DATABASE_URL": f"sqlite:///{folder}/db"}
        service, database = assemble(
            world.environment | variables, world.clock, lambda seconds: None, workflows, GROUP_WAIT
        )
        workflows.perform, place, first = service.worker.perform, service.queues.place, {}

        def place_and_note(connection, task):
            """A task that another event joins is no longer the bystander's alone."""
            key, soon = key_of(task.work), waiting.c.due <= database.now() + GROUP_WAIT
            if connection.scalar(waiting.select().filter_by(key=key).where(soon)):
                workflows.bystanders -= {first.get(key), task.delivery}
            else:
                first[key] = task.delivery
            place(connection, task)

        service.queues.place = place_and_note

        def receive(event):
            delivery = str(uuid4())
            if _is_bystanders(event):
                workflows.bystanders.add(delivery)
            if trigger := read_event(event[0], delivery, json.dumps(event[1]).encode()):
                receipts = database.transact(lambda link: service.intake.store(link, [trigger]))
                if _is_bystanders(event) and receipts == [Receipt.IGNORED]:
                    traffic.bystander_costs.append(0)

        def maintain():
            service.queue_maintenance()
            timeline.after(Timings().sweep, maintain)

        timeline.after(Timings().sweep, maintain)
        yield receive
