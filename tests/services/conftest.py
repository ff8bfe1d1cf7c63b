import pytest

from tests.services.setting import Setting


@pytest.fixture
def setting():
    with Setting() as made:
        yield made
