"""Tracks which replicas are alive, and whether this one may still act.

Each replica counts up a number in the database. One that could not do so within the lease sends
nothing more; the others evict it only once the number has stood still for much longer. Each
measures on its own clock, so clocks need not agree. An id that was evicted never returns.
"""

import time
from threading import Condition
from uuid import uuid4

import sqlalchemy as sa

from router.server.database import Database
from router.server.logs import log
from router.server.settings import Timings
from router.server.tables import replicas


class Lease:
    def __init__(self, database: Database, timings: Timings) -> None:
        self.replica = uuid4().hex[:12]
        self._engine = database.engine
        self._timings = timings
        self._renewed = Condition()
        self._good_until = time.monotonic() + timings.lease
        self._ended = False
        # Each other replica's count, and when that count was first seen.
        self._last_heartbeats: dict[str, tuple[int, float]] = {}
        self._last_look = time.monotonic()
        with self._engine.begin() as connection:
            if database.is_sqlite:
                # This process holds the file's lock, so all others are gone.
                connection.execute(replicas.delete())
            connection.execute(replicas.insert().values(id=self.replica, beats=0))

    def hold(self) -> None:
        """Blocks until the lease is valid, so that no other replica can have taken over.

        Once the lease has ended, or this replica is evicted, it blocks for ever.
        """
        with self._renewed:
            self._renewed.wait_for(lambda: not self._ended and time.monotonic() < self._good_until)

    def renew(self) -> bool:
        """Extends the lease. Returns False if the others have evicted this replica."""
        asked = time.monotonic()
        beat = replicas.update().where(replicas.c.id == self.replica)
        with self._engine.begin() as connection:
            listed = connection.execute(beat.values(beats=replicas.c.beats + 1)).rowcount > 0
        if listed:
            with self._renewed:
                self._good_until = asked + self._timings.lease
                self._renewed.notify_all()
        return listed

    def end(self) -> None:
        self._ended = True

    def leave(self) -> None:
        """Takes this replica off the list, so that the others adopt its work at once.

        Call it only when no request to GitHub or a chat is under way.
        """
        with self._engine.begin() as connection:
            connection.execute(replicas.delete().where(replicas.c.id == self.replica))

    def alive_replicas(self) -> set[str]:
        with self._engine.connect() as connection:
            return set(connection.scalars(sa.select(replicas.c.id)))

    def evict_silent(self) -> None:
        """Takes the replicas off the list whose counts have stood still for `adopt_after`."""
        with self._engine.connect() as connection:
            others = connection.execute(
                replicas.select().where(replicas.c.id != self.replica)
            ).all()
        now = time.monotonic()
        # Silence proves nothing while this replica could not look, as when the database was down.
        earlier = self._last_heartbeats if now - self._last_look < self._timings.lease else {}
        self._last_heartbeats = {}
        self._last_look = now
        for other, beats in others:
            seen, since = earlier.get(other, (beats, now))
            self._last_heartbeats[other] = (beats, since if seen == beats else now)
            if seen == beats and now - since > self._timings.adopt_after:
                self._evict(other, beats)

    def _evict(self, other: str, beats: int) -> None:
        unchanged = (replicas.c.id == other) & (replicas.c.beats == beats)
        with self._engine.begin() as connection:
            if connection.execute(replicas.delete().where(unchanged)).rowcount:
                log.warning("a replica has gone silent", of=other)
