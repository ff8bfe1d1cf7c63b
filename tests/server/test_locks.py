"""The lock between workers and replicas."""

import pytest

from router.model.errors import ServiceError
from router.server import locks, tables
from router.server.database import Database


def test_a_lock_keeps_out_workers_and_replicas_until_its_replica_is_gone(either, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.1)
    database = Database(either.database_url)
    tables.prepare(database, tables.metadata)
    either.sql("INSERT INTO router_replicas VALUES ('one', 0), ('two', 0)")
    one, two = (locks.DatabaseLocks(database, name) for name in ("one", "two"))

    def is_free(lock, key="stack"):
        try:
            with lock(key):
                return True
        except ServiceError as error:
            assert error.retry_at is not None
            return False

    with pytest.raises(KeyError), one("stack"):
        assert [is_free(one), is_free(two), is_free(two, "another")] == [False, False, True]
        raise KeyError
    crashed = one("stack")
    crashed.__enter__()
    either.sql("DELETE FROM router_replicas WHERE id = 'one'")
    with two("stack"):
        # The former holder's late release must not free the new holder's lock.
        crashed.__exit__(None, None, None)
        assert not is_free(two)
    database.close()
