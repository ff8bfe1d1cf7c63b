"""Groups the events that ask for the same work.

Each piece of work has at most one workflow that is waiting, named in the `waiting` table. Events
join it until it starts; one that comes later makes the next, which is held back until the first
has ended. Delivery and work are stored in one transaction.
"""

from typing import Protocol
from uuid import uuid4

import sqlalchemy as sa
from msgspec.structs import replace

from router.server.database import Database
from router.server.tables import waiting
from router.server.work import Reconcile, Task, key_of

# A workflow this late was probably cancelled by hand, and must not swallow events for ever.
OVERDUE_SECONDS = 3600


class Workflows(Protocol):
    """Runs each task once it is due."""

    def enqueue(self, connection: sa.Connection, task: Task, workflow: str) -> None: ...

    def prune(self, before: float) -> None:
        """Forget the workflows that have ended and were made before this time."""


class Queues:
    def __init__(self, database: Database, workflows: Workflows) -> None:
        self._database = database
        self.workflows = workflows
        insert = database.insert(waiting)
        new = insert.excluded
        self._wait = insert.on_conflict_do_update(
            index_elements=waiting.primary_key,
            set_={"workflow": new.workflow, "due": new.due},
            where=(waiting.c.due > new.due) | (waiting.c.due < sa.bindparam("overdue")),
        ).returning(waiting.c.key)

    def place(self, connection: sa.Connection, task: Task) -> None:
        """Makes sure that a workflow for the task's work starts by the time that it is due.

        A workflow that is already waiting serves, unless it is due later or is long overdue.
        """
        workflow = str(uuid4())
        overdue = self._database.now() - OVERDUE_SECONDS
        row = {"key": key_of(task.work), "workflow": workflow, "due": task.due, "overdue": overdue}
        # This locks the row even where it changes nothing, so the workflow that it names cannot
        # start before the rest of this transaction is there to be read.
        if connection.execute(self._wait, row).first():
            self.workflows.enqueue(connection, task, workflow)

    def submit(self, task: Task) -> None:
        self._database.transact(lambda connection: self.place(connection, task))

    def hasten_pull_requests(self, repo: str) -> None:
        """Make all of a repository's waiting pull requests due now."""
        is_its_pull = waiting.c.key.startswith(f"{repo.lower()}#", autoescape=True)
        for row in self._database.read(waiting.select().where(is_its_pull)):
            work = Reconcile(repo, int(row.key.rpartition("#")[2]))
            self.submit(Task(work, self._database.now()))

    def begin(self, task: Task, workflow: str) -> bool:
        """Marks the workflow as started, so that later events make a new one.

        Returns False if a workflow that was due sooner has taken its place.
        """
        # Not one DELETE with RETURNING, whose answer an outage could swallow.
        if not self._database.read(waiting.select().where(_row_of(task, workflow))):
            return False
        self._database.write(waiting.delete().where(_row_of(task, workflow)))
        return True

    def restart(self, task: Task, workflow: str) -> None:
        """Queue a task again whose replica died while running it."""
        with self._database.engine.begin() as connection:
            connection.execute(waiting.delete().where(_row_of(task, workflow)))
            # It counts as a try, or work that kills its replica would go round for ever.
            self.place(connection, replace(task, due=self._database.now(), tries=task.tries + 1))


def _row_of(task: Task, workflow: str) -> sa.ColumnElement[bool]:
    return (waiting.c.key == key_of(task.work)) & (waiting.c.workflow == workflow)
