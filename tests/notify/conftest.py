import pytest

from tests.notify.world import new_world


@pytest.fixture
def world():
    with new_world() as made:
        yield made
