import os
from contextlib import contextmanager

import pytest

from tests.server.harness import World
from tests.server.in_process import LocalWorld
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
def _world(kind, folder, database_url=None):
    with kind(folder, database_url) as world:
        yield world
        # pytest shows this for a test that failed.
        for server in world.servers:
            print(f"--- {server.log_file.name}\n{server.output[-20_000:]}")


@pytest.fixture
def postgres_url(postgres):
    postgres.start()
    return postgres.new_database()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database_url(request):
    """None stands for an SQLite file in the test's folder."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
def world(tmp_path):
    """Its servers run in this process, on SQLite and an injected clock."""
    with _world(LocalWorld, tmp_path) as world:
        yield world


@pytest.fixture
def server(world):
    return world.serve()


@pytest.fixture
def either(tmp_path, database_url):
    """As `world`, on SQLite and on PostgreSQL."""
    with _world(LocalWorld, tmp_path, database_url) as world:
        yield world


@pytest.fixture
def process(tmp_path):
    """Its servers are real processes, on SQLite. Each takes seconds to start."""
    with _world(World, tmp_path) as world:
        yield world


@pytest.fixture
def cluster(tmp_path, postgres_url):
    """As `process`, on PostgreSQL."""
    with _world(World, tmp_path, postgres_url) as world:
        yield world


@pytest.fixture
def either_process(tmp_path, database_url):
    with _world(World, tmp_path, database_url) as world:
        yield world


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One real process for a module's tests."""
    with _world(World, tmp_path_factory.mktemp("shared")) as world:
        world.server = world.serve()
        yield world
