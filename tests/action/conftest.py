import os
import shutil

import pytest

from tests.action.runner import Workflow
from tests.notify.world import new_world


@pytest.fixture
def world():
    with new_world() as made:
        yield made


@pytest.fixture
def workflow(world):
    """The example workflow. It has just caught up, at the start of a quarter of an hour."""
    world.slack.burst = None
    world.clock.advance(-world.clock().timestamp() % 900)
    world.repo.run(world.repo.head, {}, "owner-router", "schedule").forced_conclusion = "success"
    return Workflow(world)


@pytest.fixture
def need():
    """Skips the test where a program is missing, except in CI."""

    def check(program):
        if not shutil.which(program) and not os.environ.get("CI"):
            pytest.skip(f"{program} is not installed")

    return check
