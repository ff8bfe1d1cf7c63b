import pytest

from tests.server.status.samples import new_store


@pytest.fixture
def store(tmp_path):
    store = new_store(f"sqlite:///{tmp_path}/status.db")
    yield store
    store.engine.dispose()
