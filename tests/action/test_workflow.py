"""What the example workflow does for each event, and what its schedule finds without one."""

import pytest

from tests.action.runner import SCHEDULE
from tests.action.scenes import GREEN, RED, on_schedule, pinged
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM, ARM_LOG, EXIT, XNN_LOG, summary


def test_a_red_run_pings_at_once_and_costs_later_turns_nothing(world, workflow):
    pr = pinged(world, workflow)
    assert "/user" not in [request.path for request in world.github.requests]
    world.github.requests.clear()
    assert on_schedule(workflow) == []
    assert not [r for r in world.github.requests if f"/runs/{pr.run.id}/" in r.path]


def test_the_example_follows_executorch_s_workflows(world, workflow):
    for name in ("Apple", "Test CUDA Builds", "Test Metal Backend"):
        assert workflow.is_triggered_by(world.trunk(RED, workflow=name).event())


def test_what_cannot_matter_yet_starts_no_job(world, workflow):
    pr = world.pull()
    minor = world.repo.run(pr, GREEN, workflow="Lint")
    approved = world.repo.run(world.pull(fork="someone"), {}, workflow="Lint").rerun(GREEN)
    comments = pr.comment("bystander", "LGTM"), pr.comment("helper[bot]", "Try /router ping arm")
    for cause in (minor, approved, *comments):
        assert workflow.run(cause.event()) == []


def test_re_runs_and_the_merge_queue_s_runs_are_let_through(world, workflow):
    pr = pinged(world, workflow)
    before = summary(pr)
    workflow.run(pr.run.rerun(GREEN).event())
    assert summary(pr) != before
    branch = f"gh-readonly-queue/main/pr-{pr.number}-{pr.head}"
    assert workflow.run(world.repo.run(pr.head, GREEN, event="merge_group", branch=branch).event())


def test_a_failure_in_an_unfinished_run_is_pinged_and_not_read_again(world, workflow):
    pr = world.pull({**RED, "xnnpack": pending(), "qnn": pending()})
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)
    assert on_schedule(workflow) == []
    pr.run.finish("xnnpack", failed(XNN_LOG))
    assert (on_schedule(workflow), pr.notified) == ([pr.number], [*ARM, "@xnn-one"])
    # The last failure comes with the run's end.
    pr.run.finish("qnn", failed(EXIT))
    workflow.run(pr.run.event())
    assert pr.notified == [*ARM, "@xnn-one", "@qnn-one"]


def test_a_job_that_fails_by_design_and_a_superseded_commit_wake_nothing(world, workflow):
    world.pull({"strict-gate": failed(ARM_LOG), "slow": pending()})
    world.push(world.pull(RED), GREEN)
    assert on_schedule(workflow) == []


def test_a_ping_that_met_the_rate_limit_goes_out_once_it_is_renewed(world, workflow):
    pr = world.pull(RED)
    world.github.budget = 8
    assert not workflow.run(pr.run.event())[-1].succeeded
    for _ in range(2):
        world.clock.advance(minutes=15)
        assert not workflow.run(SCHEDULE)[0].succeeded
    assert on_schedule(workflow, minutes=30) == [pr.number]
    assert pr.notified == ARM


def test_near_the_limit_a_ping_goes_before_an_edit(world, workflow):
    fixed = pinged(world, workflow)
    world.push(fixed, GREEN)
    red = world.pull(RED, author="another")
    world.github.budget = 150
    assert on_schedule(workflow) == [red.number]
    assert on_schedule(workflow, hours=1) == [fixed.number]


def test_a_draft_that_has_become_ready_is_pinged(world, workflow):
    pr = world.pull(RED, draft=True)
    workflow.run(pr.run.event())
    assert (on_schedule(workflow, days=20), pr.notified) == ([], [])
    pr.draft = False
    pr.touch()
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)
    assert on_schedule(workflow) == []


@pytest.mark.parametrize("days", [0, 20])
def test_a_red_summary_is_resolved_once_a_later_push_has_passed(world, workflow, days):
    pr = pinged(world, workflow)
    if days:
        on_schedule(workflow, days=days)
    world.push(pr, {"unittest": pending()})
    on_schedule(workflow)
    assert on_schedule(workflow) == []
    pr.run.finish("unittest", passed())
    assert on_schedule(workflow) == [pr.number]
    assert not world.notify(pr, send=False).failures
    assert on_schedule(workflow) == []


def test_a_red_summary_is_resolved_by_a_green_run_of_the_same_commit(world, workflow):
    pr = pinged(world, workflow)
    world.repo.run(pr, GREEN)
    assert on_schedule(workflow) == [pr.number]
    assert on_schedule(workflow) == []


def test_a_summary_that_waits_for_a_job_that_is_gone_wakes_nothing(world, workflow):
    world.push(pinged(world, workflow), {"another": passed()})
    assert on_schedule(workflow) == []


def test_an_owner_s_plain_reply_is_shown_and_puts_the_reminder_off(world, workflow):
    world.rules(arm="escalate: {after: 24h, cc: [arm-lead]}")
    answered, ignored = pinged(world, workflow), pinged(world, workflow)
    on_schedule(workflow, hours=12)
    answered.comment("arm-one", "Looking")
    ignored.comment("bystander", "LGTM")
    assert on_schedule(workflow) == [answered.number]
    assert on_schedule(workflow, hours=13) == [ignored.number]
    assert ("@arm-lead" in answered.notified, "@arm-lead" in ignored.notified) == (False, True)


def test_a_damaged_marker_holds_up_no_other_pull_request(world, workflow):
    damaged = pinged(world, workflow)
    damaged.comments[0].edit("<!-- owner-router:v1 AAAA -->\nCI")
    pr = world.pull(RED, author="another")
    jobs = workflow.run(SCHEDULE)
    assert pr.notified == ARM
    assert ["is damaged" in job.printed for job in jobs if not job.succeeded] == [True]


def test_a_red_run_on_trunk_that_an_open_issue_covers_is_left_to_the_schedule(world, workflow):
    workflow.run([world.trunk(jobs) for jobs in (GREEN, RED, RED)][-1].event())
    assert [issue.notified for issue in world.repo.issues if issue.notified] == [ARM]
    assert [job.name for job in workflow.run(world.trunk(RED).event())] == ["find"]
    wider = world.trunk({**RED, "xnnpack": failed(XNN_LOG)})
    assert [job.name for job in workflow.run(wider.event())] == ["find", "notify"]


@pytest.mark.parametrize(("fork", "jobs"), [(None, []), ("someone", ["find"])])
def test_the_red_run_of_a_superseded_commit_starts_no_second_job(world, workflow, fork, jobs):
    pr = world.pull(RED, fork=fork)
    superseded = pr.run
    world.push(pr, {"unittest": pending()})
    assert [job.name for job in workflow.run(superseded.event())] == jobs


def test_an_edit_that_is_put_off_near_the_limit_is_made_once_it_is_renewed(world, workflow):
    pr = pinged(world, workflow)
    command = pr.comment("arm-one", "/router ack")
    world.github.budget = 90
    world.clock.advance(minutes=15)
    assert not all(job.succeeded for job in workflow.run(SCHEDULE))
    assert not command.reactions
    assert on_schedule(workflow, hours=1) == [pr.number]
    assert command.reactions
