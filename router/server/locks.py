"""Locks between the reconciles of all workers and replicas.

A lock is a row that names its replica. It is free again once that replica is no longer listed,
which is also when the replica's unfinished work is taken over.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

import sqlalchemy as sa
from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from router.server.database import Database, hashed
from router.server.tables import locks, replicas
from router.services.locks import busy

WAIT_SECONDS = 2.0
_POLL_SECONDS = 0.1


@dataclass
class DatabaseLocks:
    database: Database
    replica: str

    @contextmanager
    def __call__(self, key: str) -> Iterator[None]:
        key = hashed(key)
        holder = uuid4().hex
        take = Retrying(
            retry=retry_if_not_result(bool),
            wait=wait_fixed(_POLL_SECONDS),
            stop=stop_after_delay(WAIT_SECONDS),
            retry_error_callback=lambda _: False,
        )
        if not take(self.database.transact, lambda connection: self._take(connection, key, holder)):
            raise busy()
        try:
            yield
        finally:
            self.database.write(locks.delete().filter_by(key=key, holder=holder))

    def _take(self, connection: sa.Connection, key: str, holder: str) -> bool:
        abandoned = locks.c.replica.not_in(sa.select(replicas.c.id))
        connection.execute(locks.delete().where(abandoned))
        row = {"key": key, "replica": self.replica, "holder": holder}
        connection.execute(self.database.insert_new(locks), row)
        return bool(connection.scalar(sa.select(locks.c.holder).filter_by(key=key)) == holder)
