"""The Action's entry point, as a process."""

import json
from datetime import UTC, datetime

import pytest

from tests.fakes import failed
from tests.notify.world import ARM, ARM_LOG, NAME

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
    for event in (
        pr.run.event(),
        tagged.event(),
        ready,
        pr.comment("anyone", "/router ping").event(),
    ):
        (target,) = act(event, step="find")
        assert (target["pr"], target["group"]) == (pr.number, "someone/widgets:topic")
    assert act(world.trunk(RED).event(), step="find")[0]["group"] == "trunk"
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
    answered.comment("arm-one", "/router ack")
    world.notify(answered)
    assert [target["pr"] for target in act(("schedule", {}), step="find")] == [None, due.number]
