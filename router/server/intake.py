"""Stores triggers. One thread writes all that has arrived meanwhile in one transaction."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from enum import StrEnum
from queue import SimpleQueue
from threading import Thread

import msgspec
import sqlalchemy as sa

from router.server import tables
from router.server.bystanders import is_bystander, is_unawaited_pass
from router.server.database import Database, hashed
from router.server.prompts import note_news, remember_click, remember_runs
from router.server.queues import Queues
from router.server.watching import work_of_issue
from router.server.work import Lookup, Reconcile, Task, Trigger, Work, key_of

BATCH = 200

_Queued = Sequence[tuple[Trigger, Work]]


class Receipt(StrEnum):
    QUEUED = "queued"
    REPEATED = "repeated"
    IGNORED = "ignored"


class Intake:
    def __init__(self, database: Database, queues: Queues, group_wait: float) -> None:
        self._database = database
        self._queues = queues
        self._group_wait = group_wait
        self._arrivals: SimpleQueue[tuple[Trigger, Future[Receipt]]] = SimpleQueue()
        Thread(target=self._write, name="intake", daemon=True).start()

    async def accept(self, trigger: Trigger) -> Receipt:
        """Returns once the trigger is committed, and raises if the database is away."""
        receipt: Future[Receipt] = Future()
        self._arrivals.put((trigger, receipt))
        return await asyncio.wrap_future(receipt)

    def store(self, connection: sa.Connection, triggers: Sequence[Trigger]) -> list[Receipt]:
        """Stores the triggers, queues the work that they ask for, and returns a receipt for each.

        Rows are written in sorted order, so that two replicas cannot deadlock.
        """
        now = self._database.now()
        fresh = self._record(connection, triggers, now)
        receipts, queued = [], []
        for trigger in triggers:
            identity = hashed(trigger.identity)
            if identity not in fresh:
                receipts.append(Receipt.REPEATED)
            elif not trigger.work or _changes_nothing(connection, trigger, trigger.work):
                receipts.append(Receipt.IGNORED)
            else:
                receipts.append(Receipt.QUEUED)
                queued.append((trigger, _with_branch(connection, trigger, trigger.work)))
            fresh.discard(identity)
        self._note_heads(connection, queued, now)
        known = _known_runs(connection, [work for _, work in queued if isinstance(work, Lookup)])
        runs, news = [], []
        for trigger, work in queued:
            if trigger.click:
                remember_click(self._database, connection, work, trigger)
            if isinstance(work, Lookup):
                found = known.get(key_of(work), ())
                if work.run:
                    runs += [(each, work.run) for each in found]
                news += [(each, work.run_id) for each in found]
        remember_runs(self._database, connection, runs)
        note_news(self._database, connection, news)
        for _, task in sorted(self._tasks(queued, known, now).items()):
            self._queues.place(connection, task)
        return receipts

    def _note_heads(self, connection: sa.Connection, queued: _Queued, now: float) -> None:
        """Records which pull requests have each head commit, which spares its jobs a lookup.

        Several pull requests can have one head, so a number is added to those already stored.
        """
        heads = {(t.commit, w.pr) for t, w in queued if t.commit and isinstance(w, Reconcile)}
        for key, number in sorted(heads):
            known = connection.scalar(sa.select(tables.runs.c.targets).filter_by(key=key))
            numbers = dict.fromkeys([*msgspec.json.decode(known or "[]"), number])
            targets = msgspec.json.encode(list(numbers)).decode()
            connection.execute(self._database.upsert(tables.runs, key=key, targets=targets, at=now))

    def _tasks(self, queued: _Queued, known: dict[str, list[Work]], now: float) -> dict[str, Task]:
        """For each piece of work, the task that is due soonest."""
        tasks: dict[str, Task] = {}
        for trigger, asked in queued:
            for work in known.get(key_of(asked), [asked]):
                # Only a reconcile waits for more events, and not after a click: the person expects
                # an answer now. A lookup runs at once, and the reconciles that it queues wait.
                waits = isinstance(work, Reconcile) and not trigger.click
                due = now + self._group_wait if waits else now
                key = key_of(work)
                if key not in tasks or due < tasks[key].due:
                    tasks[key] = Task(work, due, trigger.delivery)
        return tasks

    def _record(
        self, connection: sa.Connection, triggers: Sequence[Trigger], now: float
    ) -> set[str]:
        """Record identities, flags and repositories, and return the hashes that are new."""
        keys = {hashed(key) for each in triggers for key in (each.identity, each.sets_flag) if key}
        rows = [{"key": key, "at": now} for key in sorted(keys)]
        received = self._database.insert_new(tables.received).returning(tables.received.c.key)
        fresh = set(connection.execute(received, rows).scalars())
        names = {each.repo.lower(): each.repo for each in triggers if each.repo}
        if rows := [{"key": key, "name": names[key]} for key in sorted(names)]:
            connection.execute(self._database.insert_new(tables.repositories), rows)
        return fresh

    def _write(self) -> None:
        """The writer's loop: commits the triggers that are waiting, a batch at a time."""
        while True:
            arrived = [self._arrivals.get()]
            while len(arrived) < BATCH and not self._arrivals.empty():
                arrived.append(self._arrivals.get())
            # Skip the triggers whose requests have timed out, and were answered with 503.
            if batch := [each for each in arrived if each[1].set_running_or_notify_cancel()]:
                self._commit(batch)

    def _commit(self, batch: Sequence[tuple[Trigger, Future[Receipt]]]) -> None:
        try:
            with self._database.engine.begin() as connection:
                receipts = self.store(connection, [trigger for trigger, _ in batch])
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), receipt in zip(batch, receipts, strict=True):
                future.set_result(receipt)


def _changes_nothing(connection: sa.Connection, trigger: Trigger, work: Work) -> bool:
    """Whether the trigger is a bystander's comment, or the pass of a job that has not failed."""
    if trigger.commenter:
        return is_bystander(connection, work, trigger.commenter)
    if not trigger.needs_flag:
        return False
    return not connection.scalar(tables.received.select().filter_by(key=hashed(trigger.needs_flag)))


def _with_branch(connection: sa.Connection, trigger: Trigger, work: Work) -> Work:
    """The work, with the right branch where a comment or a click named only an issue."""
    if trigger.thread and isinstance(work, Reconcile) and not work.pr:
        return work_of_issue(connection, work.repo, trigger.thread)
    return work


def _known_runs(connection: sa.Connection, lookups: Sequence[Lookup]) -> dict[str, list[Work]]:
    """By each lookup's key, the reconciles that an earlier lookup found for its run or commit.

    Those for which the run is an unawaited pass are left out, so a list may be empty.
    """
    keys = {key for lookup in lookups for key in (key_of(lookup), lookup.commit) if key}
    rows = (
        connection.execute(tables.runs.select().where(tables.runs.c.key.in_(keys))) if keys else ()
    )
    targets = {row.key: msgspec.json.decode(row.targets) for row in rows}
    return {
        key_of(lookup): [
            work
            for work in (Reconcile.from_short(lookup.repo, short) for short in found)
            if not is_unawaited_pass(connection, work, lookup.run)
        ]
        for lookup in lookups
        if (found := targets.get(key_of(lookup)) or targets.get(lookup.commit))
    }
