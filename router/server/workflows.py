"""Runs tasks as DBOS workflows, which outlast a crash. Those of one key never run side by side."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime

import msgspec
import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from router.server.database import Database
from router.server.logs import log
from router.server.work import Reconcile, Task, key_of

APPLICATION = "owner-router"
# DBOS runs only workflows of its own version, so a change here would strand pending work.
APPLICATION_VERSION = "1"
WORKFLOW = "work"
# Two queues, so that slow reconciles don't hold back the lookups that group events.
RECONCILES, OTHER_WORK = "reconciles", "errands"
WORKERS = 16
_BATCH = 500


class DbosWorkflows:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._running: set[str] = set()
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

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

    def enqueue(self, connection: sa.Connection, task: Task, workflow: str) -> None:
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "workflow_id": workflow,
            "app_version": APPLICATION_VERSION,
            "queue_name": RECONCILES if isinstance(task.work, Reconcile) else OTHER_WORK,
            "queue_partition_key": key_of(task.work),
        }
        if (delay := task.due - self._database.now()) > 0:
            options["delay_seconds"] = delay
        encoded = msgspec.json.encode(task).decode()
        self._client.enqueue_in_transaction(connection, options, encoded)

    def adopt(
        self, alive_replicas: Callable[[], Collection[str]], restart: Callable[[Task, str], None]
    ) -> None:
        """Queue again the tasks that dead replicas had begun.

        Resuming the workflow itself is not safe: of two replicas that both did, the second would
        restart it while the first was running it. A cancelled one never runs again.
        """
        begun = self._client.list_workflows(status="PENDING", load_output=False)
        # This must come after the listing above: a replica is registered before it takes any work,
        # so a new one's workflows cannot pass for a dead one's.
        alive = alive_replicas()
        for workflow in begun:
            if workflow.executor_id not in alive:
                assert workflow.input is not None
                task = msgspec.json.decode(workflow.input["args"][0], type=Task)
                restart(task, workflow.workflow_id)
                self._client.cancel_workflows([workflow.workflow_id])
                log.info(
                    "adopted", work=str(task.work), delivery=task.delivery, of=workflow.executor_id
                )

    def prune(self, before: float) -> None:
        while ended := self._client.list_workflows(
            status=["SUCCESS", "ERROR", "CANCELLED"],
            end_time=datetime.fromtimestamp(before, UTC).isoformat(),
            limit=_BATCH,
            load_input=False,
            load_output=False,
        ):
            self._client.delete_workflows([workflow.workflow_id for workflow in ended])
