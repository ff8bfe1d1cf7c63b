"""The clicks and runs that asked for a reconcile. They are kept until it has succeeded.

A click is recorded nowhere else. A run is, but GitHub's filtered listings can be days behind.
"""

import time
from collections.abc import Iterable

import msgspec
import sqlalchemy as sa

from router.model.ledger import Click
from router.server.database import Database, hashed
from router.server.tables import clicks, prompting_runs
from router.server.work import Reconcile, Trigger, Work, key_of

# Each can cost a request, and a long outage could gather thousands. The newest are used.
MAX_RUNS = 100


def remember_click(connection: sa.Connection, work: Work, trigger: Trigger) -> None:
    click = msgspec.json.encode(trigger.click).decode()
    row = {"id": hashed(trigger.identity), "key": key_of(work), "click": click, "at": time.time()}
    connection.execute(clicks.insert(), row)


def remember_runs(
    database: Database, connection: sa.Connection, runs: Iterable[tuple[Work, int]]
) -> None:
    for key, run_id in sorted({(key_of(work), run_id) for work, run_id in runs}):
        connection.execute(database.upsert(prompting_runs, key=key, run_id=run_id, at=time.time()))


class Prompts:
    """What has asked for one reconcile so far."""

    def __init__(self, database: Database, work: Reconcile) -> None:
        self._database, key = database, key_of(work)
        self._clicks = database.read(clicks.select().filter_by(key=key).order_by(clicks.c.at))
        self._runs = database.read(prompting_runs.select().filter_by(key=key))
        self.clicks = [msgspec.json.decode(row.click, type=Click) for row in self._clicks]
        self.run_ids: list[int] = sorted(row.run_id for row in self._runs)[-MAX_RUNS:]

    def forget(self) -> None:
        """A run that has asked again meanwhile has a new time, and stays."""

        def delete(connection: sa.Connection) -> None:
            for row in self._clicks:
                connection.execute(clicks.delete().filter_by(id=row.id))
            for row in sorted(self._runs):
                connection.execute(prompting_runs.delete().filter_by(**row._asdict()))

        if self._clicks or self._runs:
            self._database.transact(delete)
