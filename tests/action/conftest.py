import os
import shutil

import pytest

from tests.notify.world import new_world


@pytest.fixture
def world():
    with new_world() as made:
        yield made


@pytest.fixture
def need():
    """Skips the test where a program is missing, except in CI."""

    def check(program):
        if not shutil.which(program) and not os.environ.get("CI"):
            pytest.skip(f"{program} is not installed")

    return check
