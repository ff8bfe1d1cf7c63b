"""Stores the clicks and runs that asked for a reconcile, until that reconcile has succeeded.

A click is recorded nowhere else. GitHub does list a run, but its filtered listings can be days
behind. So the run is stored as its event described it, which also costs no request.
"""

from collections.abc import Iterable

import msgspec
import sqlalchemy as sa

from router.model.github import Run
from router.model.ledger import Click
from router.reconcile import Freshness
from router.server.database import Database, hashed
from router.server.tables import check_news, clicks, prompting_runs, run_news
from router.server.work import Reconcile, Trigger, Work, key_of
from router.sources.runs import latest_states

# After this many seconds an unfinished run without news is listed again, in case an event was lost.
MAX_LISTING_AGE = 3600


def remember_click(
    database: Database, connection: sa.Connection, work: Work, trigger: Trigger
) -> None:
    click = msgspec.json.encode(trigger.click).decode()
    row = {"id": hashed(trigger.identity), "key": key_of(work), "click": click}
    connection.execute(clicks.insert().values(**row, at=database.now()))


def remember_runs(
    database: Database, connection: sa.Connection, runs: Iterable[tuple[Work, Run]]
) -> None:
    states = {(key_of(work), r.id, r.run_attempt, not r.pending): r for work, r in runs}
    for (key, run_id, attempt, ended), run in sorted(states.items()):
        row = {"key": key, "run_id": run_id, "attempt": attempt, "ended": ended}
        row |= {"run": msgspec.json.encode(run).decode(), "at": database.now()}
        connection.execute(database.insert_new(prompting_runs), row)


def note_news(
    database: Database, connection: sa.Connection, run_ids: Iterable[tuple[Work, int]]
) -> None:
    """Make the next reconcile list the jobs of these runs anew."""
    for key, run_id in sorted({(key_of(work), run_id) for work, run_id in run_ids}):
        connection.execute(database.upsert(run_news, key=key, run_id=run_id, at=database.now()))


def note_check(database: Database, work: Work, sha: str) -> None:
    """Makes the next reconcile read this commit's outside checks, however old the commit is."""
    row = database.upsert(check_news, key=key_of(work), sha=sha, at=database.now())
    database.transact(lambda connection: connection.execute(row))


class Prompts:
    """The clicks, runs and job events that are stored for one pull request or branch."""

    def __init__(self, database: Database, work: Reconcile) -> None:
        self._database = database
        self._key = key_of(work)
        self._clicks = database.read(clicks.select().filter_by(key=self._key).order_by(clicks.c.at))
        self.clicks = [msgspec.json.decode(row.click, type=Click) for row in self._clicks]
        rows = database.read(prompting_runs.select().filter_by(key=self._key))
        # While replicas are upgraded one by one, those before 0.2.0 still write rows with no run.
        self.runs = latest_states(msgspec.json.decode(r.run, type=Run) for r in rows if r.run)
        news = database.read(run_news.select().filter_by(key=self._key))
        self._news = {row.run_id: row.at for row in news}
        checks = database.read(check_news.select().filter_by(key=self._key))
        self._checked = {row.sha: row.at for row in checks}
        self.freshness = Freshness(MAX_LISTING_AGE, self._news.keys(), self._checked.keys())

    def forget(self) -> None:
        """Deletes what this reconcile has read.

        An unfinished run stays, since the events of its remaining jobs don't describe the run.
        """
        ended = [run for run in self.runs if not run.pending]

        def delete(connection: sa.Connection) -> None:
            for row in self._clicks:
                connection.execute(clicks.delete().filter_by(id=row.id))
            for run in ended:
                states = prompting_runs.delete().filter_by(key=self._key, run_id=run.id)
                connection.execute(states.where(prompting_runs.c.attempt <= run.run_attempt))
            # News that has arrived meanwhile has a later time, and stays.
            for run_id, at in sorted(self._news.items()):
                connection.execute(run_news.delete().filter_by(key=self._key, run_id=run_id, at=at))
            for sha, at in sorted(self._checked.items()):
                connection.execute(check_news.delete().filter_by(key=self._key, sha=sha, at=at))

        if self._clicks or self._news or self._checked or ended:
            self._database.transact(delete)
