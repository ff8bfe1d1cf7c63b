import os

import pytest

from tests.fakes.discord import FakeDiscord
from tests.server.harness import STATUS_TOKEN
from tests.server.in_process import LocalWorld
from tests.server.status.browser import CHROMIUM, chromium
from tests.server.status.on_call import OnCall
from tests.server.status.samples import new_store


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("chromium is not on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    credentials = {"username": "on-call", "password": STATUS_TOKEN}
    with browser.new_context(http_credentials=credentials) as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def clocked(tmp_path_factory):
    """One server for a module's tests, whose clock they move. It sweeps only when told to."""
    with LocalWorld(tmp_path_factory.mktemp("clocked")) as world:
        world.discord = world.enter_context(FakeDiscord(world.clock)).webhook()
        world.serve(timings={"sweep": 10**9}, DISCORD_WEBHOOKS=f"arm={world.discord.url}")
        yield world


@pytest.fixture
def on_call(clocked, page):
    return OnCall(
        clocked, clocked.server, page, clocked.new_repo(f"ci/r{len(clocked.github.repos)}")
    )


@pytest.fixture
def store(request, tmp_path):
    """On SQLite, unless the test is marked `on_both_databases`."""
    url = f"sqlite:///{tmp_path}/status.db"
    if getattr(request, "param", None) == "postgres":
        server = request.getfixturevalue("postgres")
        server.start()
        url = server.new_database().replace("postgresql:", "postgresql+psycopg:")
    store = new_store(url)
    yield store
    store.engine.dispose()
