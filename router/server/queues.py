"""The server's use of DBOS.

Each piece of work has at most one workflow that is waiting, named in the `waiting` table. Events
join it until it starts; one that comes later makes the next, which DBOS holds back until the first
has ended. Delivery and work are stored in one transaction.
"""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from uuid import uuid4

import msgspec
import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from msgspec.structs import replace

from router.server.database import Database
from router.server.logs import log
from router.server.tables import waiting
from router.server.work import Reconcile, Task, key_of

APPLICATION = "owner-router"
# DBOS runs only workflows of its own version, so a change here would strand pending work.
APPLICATION_VERSION = "1"
WORKFLOW = "work"
# Two queues, so that slow reconciles don't hold back the lookups that group events.
RECONCILES, OTHER_WORK = "reconciles", "errands"
WORKERS = 16
# A workflow this late was probably cancelled by hand, and must not swallow events for ever.
OVERDUE_SECONDS = 3600
_BATCH = 500


class Queues:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._running: set[str] = set()
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        insert = database.insert(waiting)
        new = insert.excluded
        self._wait = insert.on_conflict_do_update(
            index_elements=waiting.primary_key,
            set_={"workflow": new.workflow, "due": new.due},
            where=(waiting.c.due > new.due) | (waiting.c.due < sa.bindparam("overdue")),
        ).returning(waiting.c.key)

    def launch(self, replica: str, poll: float, perform: Callable[[Task, str], None]) -> None:
        """Start to call `perform` with each task and its workflow's id."""

        @DBOS.step(name="perform")
        def step(task: str) -> None:
            workflow = str(DBOS.workflow_id)
            self._running.add(workflow)
            try:
                perform(msgspec.json.decode(task, type=Task), workflow)
            finally:
                self._running.discard(workflow)

        @DBOS.workflow(name=WORKFLOW)
        def workflow(task: str) -> None:
            step(task)

        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": replica,
                "system_database_url": self._database.engine.url.render_as_string(),
                "system_database_engine": self._database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        for name in (RECONCILES, OTHER_WORK):
            DBOS.register_queue(
                name, partition_concurrency=1, worker_concurrency=WORKERS, polling_interval_sec=poll
            )

    def drain(self, seconds: float) -> None:
        """Start no more work, and wait a while for what is running."""
        DBOS.destroy(workflow_completion_timeout_sec=round(seconds))

    @property
    def is_idle(self) -> bool:
        return not self._running

    def place(self, connection: sa.Connection, task: Task) -> None:
        """See to it that the work starts once more, by the time that it is due."""
        key, workflow, now = key_of(task.work), str(uuid4()), time.time()
        row = {"key": key, "workflow": workflow, "due": task.due, "overdue": now - OVERDUE_SECONDS}
        # This locks the row even where it changes nothing, so the workflow that it names cannot
        # start before the rest of this transaction is there to be read.
        if connection.execute(self._wait, row).first() is None:
            return
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "workflow_id": workflow,
            "app_version": APPLICATION_VERSION,
            "queue_name": RECONCILES if isinstance(task.work, Reconcile) else OTHER_WORK,
            "queue_partition_key": key,
        }
        if task.due > now:
            options["delay_seconds"] = task.due - now
        encoded = msgspec.json.encode(task).decode()
        self._client.enqueue_in_transaction(connection, options, encoded)

    def submit(self, task: Task) -> None:
        self._database.transact(lambda connection: self.place(connection, task))

    def hasten_pull_requests(self, repo: str) -> None:
        """Make all of a repository's waiting pull requests due now."""
        theirs = waiting.c.key.startswith(f"{repo.lower()}#", autoescape=True)
        for row in self._database.read(waiting.select().where(theirs)):
            self.submit(Task(Reconcile(repo, int(row.key.rpartition("#")[2])), time.time()))

    def begin(self, task: Task, workflow: str) -> bool:
        """Stop covering new events. False if a workflow that was due sooner has taken its place."""
        # Not one DELETE with RETURNING, whose answer an outage could swallow.
        if not self._database.read(waiting.select().where(_row_of(task, workflow))):
            return False
        self._database.write(waiting.delete().where(_row_of(task, workflow)))
        return True

    def adopt(self, alive_replicas: Callable[[], Collection[str]]) -> None:
        """Queue again the tasks that dead replicas had begun.

        Resuming the workflow itself is not safe: of two replicas that both did, the second would
        restart it while the first was running it. A cancelled one never runs again.
        """
        begun = self._client.list_workflows(status="PENDING", load_output=False)
        # Asked second, since a replica is listed before it takes any work.
        alive = alive_replicas()
        for workflow in begun:
            if workflow.executor_id not in alive:
                self._replace(workflow)

    def _replace(self, workflow: WorkflowStatus) -> None:
        assert workflow.input is not None
        task = msgspec.json.decode(workflow.input["args"][0], type=Task)
        with self._database.engine.begin() as connection:
            connection.execute(waiting.delete().where(_row_of(task, workflow.workflow_id)))
            # It counts as a try, or work that kills its replica would go round for ever.
            self.place(connection, replace(task, due=time.time(), tries=task.tries + 1))
        self._client.cancel_workflows([workflow.workflow_id])
        log.info("adopted", work=str(task.work), delivery=task.delivery, of=workflow.executor_id)

    def prune(self, before: float) -> None:
        while ended := self._client.list_workflows(
            status=["SUCCESS", "ERROR", "CANCELLED"],
            end_time=datetime.fromtimestamp(before, UTC).isoformat(),
            limit=_BATCH,
            load_input=False,
            load_output=False,
        ):
            self._client.delete_workflows([workflow.workflow_id for workflow in ended])


def _row_of(task: Task, workflow: str) -> sa.ColumnElement[bool]:
    return (waiting.c.key == key_of(task.work)) & (waiting.c.workflow == workflow)
