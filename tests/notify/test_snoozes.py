"""A snooze reaches later pull requests and issues through GitHub alone."""

import pytest

from tests.fakes import failed, passed
from tests.notify.world import ARM, ARM_LOG, reason, said, summary

RED, GREEN = {"unittest": failed(ARM_LOG)}, {"unittest": passed()}


def bump(world):
    world.clock.advance(60)
    pr = world.pull(RED, author="dependabot[bot]")
    pr.outcome = world.follow(pr)
    return pr


@pytest.mark.parametrize("top", ["", "incidents: false"])
@pytest.mark.parametrize("trunk_runs", [True, False])
def test_weekly_bumps_stay_quiet_and_ping_once_when_the_time_is_up(world, top, trunk_runs):
    world.rules(top)
    first = bump(world)
    first.comment("arm-one", "/router snooze 3w waiting for upstream")
    world.follow(first)
    assert "💤" in said(world.arm.messages[0])
    first.close()
    later = []
    for _ in range(2):
        world.play(*[GREEN] * trunk_runs)
        world.clock.advance(days=9)
        later.append(bump(world))
        assert reason(later[-1].outcome, "arm") == "snoozed"
        assert "waiting for upstream" in summary(later[-1])
    assert (world.pinged(), len(world.arm.messages)) == (ARM, 1)
    world.clock.advance(days=4)
    for pr in (first, *later, *later):
        world.follow(pr)
    assert (world.pinged(), len(world.arm.messages)) == (ARM * 2, 2)


def test_a_snooze_on_a_pull_request_holds_the_issue_that_its_merge_opens(world):
    pr = bump(world)
    pr.comment("arm-one", "/router snooze 2w")
    world.follow(pr)
    world.play(RED, RED)
    (issue,) = world.issues
    assert ("Snoozed" in issue.body, world.pinged()) == (True, ARM)
    world.clock.advance(days=13)
    world.play(RED)
    assert world.pinged() == ARM
    world.clock.advance(days=2)
    world.follow()
    world.follow(pr)
    assert (issue.notified, pr.notified) == (ARM, ARM)


def test_a_snooze_ends_with_a_ping_after_a_merge_though_only_pull_requests_run_the_job(world):
    pr = bump(world)
    pr.comment("arm-one", "/router snooze 2d")
    pr.close(merged=True)
    world.follow(pr)
    assert (len(world.issues), world.pinged()) == (1, ARM)
    world.clock.advance(days=3)
    world.follow()
    assert world.pinged() == ARM * 2


def test_an_issue_takes_a_hand_over_and_a_snooze(world):
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    for who, command in (("arm-one", "assign xnnpack yours"), ("xnn-one", "snooze 2d")):
        world.clock.advance(60)
        issue.comment(who, f"/router {command}")
        world.follow()
        world.play(RED)
    assert issue.notified == [*ARM, "@xnn-one"]
    world.clock.advance(days=2)
    world.follow()
    world.follow()
    assert (issue.notified, len(world.issues)) == ([*ARM, "@xnn-one", "@xnn-one"], 1)
