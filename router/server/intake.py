"""Stores triggers. One thread writes all that has arrived meanwhile in one transaction."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import Future
from enum import StrEnum
from queue import SimpleQueue
from threading import Thread

import msgspec
import sqlalchemy as sa

from router.server import tables
from router.server.database import Database, digest
from router.server.queues import Queues
from router.server.work import Order, Reconcile, Trigger, key_of

BATCH = 200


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
        self._insert_taken = (
            database.insert(tables.taken).on_conflict_do_nothing().returning(tables.taken.c.key)
        )
        self._insert_repository = database.insert(tables.repositories).on_conflict_do_nothing()
        Thread(target=self._write, name="intake", daemon=True).start()

    async def accept(self, trigger: Trigger) -> Receipt:
        """Returns once the trigger is committed, and raises if the database is away."""
        receipt: Future[Receipt] = Future()
        self._arrivals.put((trigger, receipt))
        return await asyncio.wrap_future(receipt)

    def store(self, connection: sa.Connection, triggers: Sequence[Trigger]) -> list[Receipt]:
        """Rows are written in sorted order, so that two replicas cannot deadlock."""
        now = time.time()
        fresh = self._take(connection, triggers, now)
        self._note_repositories(connection, triggers)
        receipts = []
        orders: dict[str, Order] = {}
        for trigger in triggers:
            identity = digest(trigger.identity)
            if identity not in fresh:
                receipts.append(Receipt.REPEATED)
                continue
            fresh.remove(identity)
            if trigger.work is None or (trigger.needs and not _is_taken(connection, trigger.needs)):
                receipts.append(Receipt.IGNORED)
                continue
            receipts.append(Receipt.QUEUED)
            key = key_of(trigger.work)
            if trigger.click:
                click = msgspec.json.encode(trigger.click).decode()
                row = {"id": identity, "key": key, "click": click, "at": now}
                connection.execute(tables.clicks.insert(), row)
            # Whoever clicks is watching. A lookup passes the wait on to the reconcile it finds.
            waits = isinstance(trigger.work, Reconcile) and not trigger.click
            order = Order(trigger.work, now + waits * self._group_wait, trigger.delivery)
            if key not in orders or order.due < orders[key].due:
                orders[key] = order
        for key in sorted(orders):
            self._queues.place(connection, orders[key])
        return receipts

    def _take(self, connection: sa.Connection, triggers: Sequence[Trigger], now: float) -> set[str]:
        """Record identities and marks, and return the digests of those that are new."""
        keys = {digest(key) for each in triggers for key in (each.identity, each.leaves) if key}
        rows = [{"key": key, "at": now} for key in sorted(keys)]
        return set(connection.execute(self._insert_taken, rows).scalars())

    def _note_repositories(self, connection: sa.Connection, triggers: Sequence[Trigger]) -> None:
        names = {each.repo.lower(): each.repo for each in triggers if each.repo}
        if rows := [{"key": key, "name": names[key]} for key in sorted(names)]:
            connection.execute(self._insert_repository, rows)

    def _write(self) -> None:
        while True:
            arrived = [self._arrivals.get()]
            while len(arrived) < BATCH and not self._arrivals.empty():
                arrived.append(self._arrivals.get())
            # A request that has timed out has had its 503.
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


def _is_taken(connection: sa.Connection, mark: str) -> bool:
    query = tables.taken.select().where(tables.taken.c.key == digest(mark))
    return connection.execute(query).first() is not None
