"""The cache of parsed logs, shared by all replicas and kept over restarts."""

import sqlalchemy as sa

from router.server.database import Database, hashed
from router.server.tables import cache


class DatabaseCache:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str) -> bytes | None:
        rows = self._database.read(sa.select(cache.c.value).where(cache.c.key == hashed(key)))
        return rows[0].value if rows else None

    def put(self, key: str, value: bytes) -> None:
        database = self._database
        database.write(database.upsert(cache, key=hashed(key), value=value, at=database.now()))
