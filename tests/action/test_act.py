"""The example workflow and action.yml, run for real by act on this machine, against the fakes.

Each job installs the locked packages, so these need the package index. act proves nothing about
`permissions`, `concurrency` or an organisation's policies.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from router.onboarding.workflow import UNFILLED
from tests.action.runner import EXAMPLE, ROOT, SCHEDULE
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM, ARM_LOG, NAME, summary

REFERENCE = f"acme/owner-router@{40 * 'a'}"
SETUP_PYTHON = re.search(r"actions/setup-python@\w+", (ROOT / "action.yml").read_text())[0]
# The real one downloads Python. This one only puts the tests' own first on the path.
STAND_IN = f"""\
name: setup-python
description: A stand-in.
inputs: {{python-version: {{description: Ignored.}}}}
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "{Path(sys.executable).parent}" >>"$GITHUB_PATH"
"""


@pytest.fixture
def act(world, tmp_path, need):
    need("act")
    world.clock.now = datetime.now(UTC)
    world.slack.burst = None
    action, setup, workspace = (tmp_path / name for name in ("action", "setup", "workspace"))
    for name in ("action", "router"):
        shutil.copytree(ROOT / name, action / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "action.yml", action)
    setup.mkdir()
    (setup / "action.yml").write_text(STAND_IN)
    (workspace / ".github/workflows").mkdir(parents=True)
    (workspace / ".github/workflows/owner-router.yml").write_text(
        EXAMPLE.replace(UNFILLED, REFERENCE)
    )

    def run(event, **environment):
        """Returns act's log."""
        name, payload = event
        (tmp_path / "event.json").write_text(json.dumps(payload))
        options = [
            f"--eventpath={tmp_path / 'event.json'}",
            "--platform=ubuntu-latest=-self-hosted",
            "--container-daemon-socket=-",
            "--no-cache-server",
            "--action-offline-mode",
            f"--action-cache-path={tmp_path / 'cache'}",
            f"--local-repository={REFERENCE}={action}",
            f"--local-repository={SETUP_PYTHON}={setup}",
            f"--secret=GITHUB_TOKEN={world.github.add_token(kind='actions')}",
            f"--secret=SLACK_BOT_TOKEN={world.slack.token}",
            f"--env=GITHUB_REPOSITORY={NAME}",
            f"--env=GITHUB_API_URL={world.github.url}",
            f"--env=SLACK_API_URL={world.slack.url}",
        ]
        done = subprocess.run(
            [shutil.which("act"), name, *options],
            cwd=workspace,
            env=os.environ | {"ACT_DISABLE_VERSION_CHECK": "1", **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def test_a_red_run_pings_and_a_command_is_obeyed(world, act):
    pr = world.pull({"unittest": failed(ARM_LOG)})
    assert "Install owner-router" in act(pr.run.event())
    assert (pr.notified, world.arm.notified) == (ARM, ["S00000ARM"])

    command = pr.comment("arm-one", "/router ack on it")
    act(command.event())
    assert command.reactions
    assert "on it" in summary(pr)
    assert pr.notified == ARM


def test_a_minor_green_run_and_a_bystander_s_comment_install_nothing_and_ask_nothing(world, act):
    pr = world.pull()
    run = world.repo.run(pr, {"lint": passed()}, "Lint")
    for event in (run.event(), pr.comment("bystander", "LGTM").event()):
        assert "Install owner-router" not in act(event)
    assert world.github.requests == []


def test_the_schedule_pings_during_a_run_on_a_runner_whose_python_is_unfit(world, act, tmp_path):
    (unfit := tmp_path / "bin/python3").parent.mkdir()
    # It is new enough and has pip, but like a Python that is too new it finds no wheels.
    unfit.write_text(f'#!/bin/sh\ncase "$*" in *"pip install"*) exit 1;; esac\necho {unfit}\n')
    unfit.chmod(0o755)
    pr = world.pull({"unittest": failed(ARM_LOG), "slow": pending()})
    act(SCHEDULE, PATH=f"{unfit.parent}{os.pathsep}{os.environ['PATH']}")
    assert pr.notified == ARM
