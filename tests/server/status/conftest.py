import os

import pytest

from tests.server.status.browser import CHROMIUM, chromium
from tests.server.status.samples import new_store


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("chromium is not on PATH")
    with chromium() as launched:
        yield launched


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
