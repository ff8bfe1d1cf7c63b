import os
from contextlib import contextmanager

import pytest

from tests.server.harness import World
from tests.server.postgres import Postgres, find_binaries


@pytest.fixture(scope="session")
def postgres():
    binaries = find_binaries()
    if binaries is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("PostgreSQL is not installed: no initdb on PATH or in /usr/lib/postgresql")
    # Its crashes leave the system's cache intact, so nothing needs to reach the disk.
    with Postgres(binaries, fsync="off") as server:
        yield server


@contextmanager
def _world(folder, postgres=None):
    if postgres:
        postgres.start()
    with World(folder, postgres and postgres.new_database()) as world:
        yield world
        # pytest shows this for a test that failed.
        for server in world.servers:
            print(f"--- {server.log_file.name}\n{server.output[-20_000:]}")


@pytest.fixture
def world(tmp_path):
    """On SQLite."""
    with _world(tmp_path) as world:
        yield world


@pytest.fixture
def cluster(tmp_path, postgres):
    """On PostgreSQL."""
    with _world(tmp_path, postgres) as world:
        yield world


@pytest.fixture(params=["world", "cluster"], ids=["sqlite", "postgres"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server for a module's tests, which saves a start for each."""
    with _world(tmp_path_factory.mktemp("shared")) as world:
        world.server = world.serve()
        yield world
