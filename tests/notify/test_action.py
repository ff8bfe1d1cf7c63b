"""The Action's entry point, action.yml and the example workflow."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from tests.fakes import failed
from tests.notify.world import ARM, ARM_LOG, NAME

ROOT = Path(__file__).parents[2]
RED = {"unittest": failed(ARM_LOG)}


@pytest.fixture
def act(world, tmp_path):
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions")

    def run(event, **inputs):
        """Returns find's targets, or notify's step summary."""
        name, payload = event
        (tmp_path / "event.json").write_text(json.dumps(payload))
        (written := tmp_path / "written").write_text("")
        done = world.run(
            module="router.action",
            GITHUB_REPOSITORY=NAME,
            GITHUB_EVENT_NAME=name,
            GITHUB_EVENT_PATH=str(tmp_path / "event.json"),
            GITHUB_OUTPUT=str(written),
            GITHUB_STEP_SUMMARY=str(written),
            **{f"INPUT_{key.upper()}": value for key, value in inputs.items()},
        )
        assert done.returncode == 0, done.stderr
        text = written.read_text(encoding="utf-8")
        return json.loads(text.removeprefix("targets=")) if inputs.get("step") == "find" else text

    return run


def test_every_event_of_a_pull_request_lands_in_one_concurrency_group(world, act):
    pr = world.pull(RED, fork="someone", branch="topic")
    tagged = world.repo.run(pr, RED, branch=f"ciflow/trunk/{pr.number}")
    ready = ("pull_request_target", pr.event("ready_for_review")[1])
    for event in (pr.run.event(), tagged.event(), ready, pr.comment("anyone", "Hello").event()):
        (target,) = act(event, step="find")
        assert (target["pr"], target["group"]) == (pr.number, "someone/widgets:topic")
    assert [target["group"] for target in act(world.trunk(RED).event(), step="find")] == ["trunk"]
    assert (
        act(world.repo.open_issue("A bug").comment("anyone", "Me too").event(), step="find") == []
    )


def test_it_is_a_dry_run_until_send_is_set_and_writes_a_step_summary(world, act):
    pr = world.pull(RED)
    assert "would ping @arm-one" in act(pr.run.event())
    assert world.writes() == []
    (target,) = act(pr.run.event(), step="find")
    for expected in ("pinged @arm-one", "already pinged"):
        assert expected in act(pr.run.event(), target=json.dumps(target), send="true")
    assert pr.notified == ARM


def test_a_schedule_wakes_trunk_and_only_the_pull_requests_that_are_due(world, act):
    world.clock.advance((datetime.now(UTC) - world.clock()).total_seconds() - 30 * 3600)
    world.rules(arm="escalate: {after: 24h}")
    due, answered = world.pull(RED), world.pull(RED)
    world.notify(due)
    world.notify(answered)
    answered.comment("arm-one", "Looking")
    world.notify(answered)
    assert [target["pr"] for target in act(("schedule", {}), step="find")] == [None, due.number]


def test_the_example_never_checks_out_code_or_puts_an_expression_in_a_script():
    workflow = yaml.safe_load((ROOT / "examples/workflow.yml").read_text())
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
    assert {step["uses"] for step in steps} == {"OWNER/owner-router@main"}
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"])


def test_actionlint_accepts_the_workflow_with_the_action(tmp_path):
    if not shutil.which("actionlint") and not os.environ.get("CI"):
        pytest.skip("actionlint is not installed")
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    # As a local action, its metadata, inputs and outputs are checked too.
    workflow = (ROOT / "examples/workflow.yml").read_text().replace("OWNER/owner-router@main", "./")
    # actionlint reads a composite action's steps only as a workflow's.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    (tmp_path / ".github/workflows/example.yml").write_text(workflow)
    (tmp_path / ".github/workflows/steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
