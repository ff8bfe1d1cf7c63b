"""Moves what the server holds under a repository's former name to its present one.

Work under the former name stops before it writes. Otherwise it could run beside the work that new
events start, and both would ping.
"""

from dataclasses import dataclass

import sqlalchemy as sa
from msgspec.structs import replace

from router.reconcile import Runtime
from router.server import tables
from router.server.database import Database, retry_through_outage
from router.server.logs import log
from router.server.queues import Queues
from router.server.status import StatusStore
from router.server.watching import watched_in, work_of
from router.server.work import CheckLookup, Lookup, Reconcile, Sweep, Task, key_of


@dataclass
class Renamer:
    runtime: Runtime
    database: Database
    queues: Queues
    status: StatusStore

    def move(self, task: Task, work: Reconcile | Lookup | CheckLookup | Sweep, new: str) -> None:
        """Moves the task, and all that is red in its repository. Other tasks follow when due."""
        old = work.repo.lower()
        now = self.database.now()
        log.info("renamed", to=new)
        allowed = self.runtime.slack_repositories or ()
        if old in allowed and new.lower() not in allowed:
            log.warning(f"Chat is off for {new}: put that name in SLACK_REPOSITORIES")
        retry_through_outage(lambda: self.status.rename(old, new))
        red = {work_of(old, row) for row in self.database.read(watched_in(old))}
        if isinstance(work, Reconcile):
            red.add(replace(work, repo=old))
        else:
            # A stored run names the repository too, so a lookup asks for it again.
            moved = (
                Lookup(new, work.run_id) if isinstance(work, Lookup) else replace(work, repo=new)
            )
            self.queues.submit(replace(task, work=moved, due=now))
        for each in red:
            self._move_reconcile(each, Task(replace(each, repo=new), now, task.delivery))
        self.database.transact(lambda connection: self._move_repository(connection, old, new))

    def _move_reconcile(self, old: Reconcile, task: Task) -> None:
        def move(connection: sa.Connection) -> None:
            old_key, new_key = key_of(old), key_of(task.work)
            connection.execute(tables.clicks.update().filter_by(key=old_key).values(key=new_key))
            for table in (tables.prompting_runs, tables.run_news, tables.check_news):
                self._rekey(connection, table, old_key, new_key)
            connection.execute(tables.failed.delete().filter_by(key=old_key))
            self.queues.place(connection, task)

        self.database.transact(move)

    def _move_repository(self, connection: sa.Connection, old: str, new: str) -> None:
        known = tables.repositories
        connection.execute(tables.watched.delete().filter_by(repository=old))
        swept_at = connection.scalar(known.delete().filter_by(key=old).returning(known.c.swept_at))
        row = {"key": new.lower(), "name": new, "swept_at": swept_at}
        connection.execute(self.database.insert_new(known), row)
        self._rekey(connection, tables.run_scans, old, new.lower())

    def _rekey(self, connection: sa.Connection, table: sa.Table, old: str, new: str) -> None:
        """Move rows to another key. Where that key has such a row already, it is kept."""
        for row in connection.execute(table.delete().filter_by(key=old).returning(table)).all():
            connection.execute(self.database.insert_new(table), {**row._asdict(), "key": new})
