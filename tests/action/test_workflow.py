"""What the example workflow does for each event, and what its schedule finds without one."""

import pytest

from tests.action.runner import SCHEDULE, Workflow
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM, ARM_LOG, XNN_LOG, summary

RED, GREEN = {"unittest": failed(ARM_LOG)}, {"unittest": passed()}


@pytest.fixture
def workflow(world):
    world.slack.burst = None
    return Workflow(world)


def on_schedule(workflow, **later):
    """The targets of the next scheduled run, after it has done them. Trunk is left out."""
    workflow.world.clock.advance(**later or {"minutes": 15})
    jobs = workflow.run(SCHEDULE)
    assert [job.printed for job in jobs if not job.succeeded] == []
    return [one["pr"] for job in jobs[0].targets for one in (job, *job["more"]) if one["pr"]]


def pinged(world, workflow, **options):
    pr = world.pull(RED, **options)
    workflow.run(pr.run.event())
    assert pr.notified == ARM
    return pr


@pytest.mark.parametrize("name", ["pull", "Apple", "Test CUDA Builds", "Test Metal Backend"])
def test_a_red_run_pings_at_once_without_asking_who_the_token_is(world, workflow, name):
    pr = world.pull()
    workflow.run(world.repo.run(pr, RED, workflow=name).event())
    assert pr.notified == ARM
    assert "/user" not in [request.path for request in world.github.requests]
    assert on_schedule(workflow) == []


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
    pr = world.pull({**RED, "xnnpack": pending(), "slow": pending()})
    assert on_schedule(workflow) == [pr.number]
    assert pr.notified == ARM
    assert on_schedule(workflow) == []
    pr.run.finish("xnnpack", failed(XNN_LOG))
    assert on_schedule(workflow) == [pr.number]
    assert pr.notified == [*ARM, "@xnn-one"]

    pr.run.finish("slow", passed())
    assert [job.name for job in workflow.run(pr.run.event())] == ["find"]
    assert on_schedule(workflow) == []


def test_a_run_s_last_failure_is_pinged_at_its_end(world, workflow):
    pr = world.pull({**RED, "xnnpack": pending()})
    on_schedule(workflow)
    pr.run.finish("xnnpack", failed(XNN_LOG))
    workflow.run(pr.run.event())
    assert pr.notified == [*ARM, "@xnn-one"]


def test_a_job_that_fails_by_design_and_a_superseded_commit_wake_nothing(world, workflow):
    world.pull({"strict-gate": failed(ARM_LOG), "slow": pending()})
    world.push(world.pull(RED), GREEN)
    assert on_schedule(workflow) == []


def test_a_ping_that_met_the_rate_limit_goes_out_once_it_is_renewed(world, workflow):
    on_schedule(workflow)
    pr = world.pull(RED)
    world.github.budget = 8
    assert not workflow.run(pr.run.event())[-1].succeeded
    for _ in range(2):
        world.clock.advance(minutes=15)
        assert not workflow.run(SCHEDULE)[0].succeeded
    assert on_schedule(workflow, minutes=30) == [pr.number]
    assert pr.notified == ARM


def test_a_schedule_that_github_dropped_for_hours_is_made_up_for(world, workflow):
    on_schedule(workflow)
    pr = world.pull(RED)
    assert on_schedule(workflow, hours=9) == [pr.number]


def test_a_finished_run_s_jobs_are_listed_by_one_scheduled_run_only(world, workflow):
    pr = pinged(world, workflow)
    on_schedule(workflow)
    world.github.requests.clear()
    on_schedule(workflow)
    assert not [r for r in world.github.requests if f"/runs/{pr.run.id}/" in r.path]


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


@pytest.mark.parametrize("days", [0, 3, 20])
def test_a_red_summary_is_resolved_once_a_later_push_has_passed(world, workflow, days):
    pr = pinged(world, workflow)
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


def test_a_command_whose_job_was_cancelled_is_obeyed_by_the_schedule(world, workflow):
    pr = pinged(world, workflow)
    command = pr.comment("arm-one", "/router mute arm")
    assert on_schedule(workflow) == [pr.number]
    assert command.reactions
    assert on_schedule(workflow) == []


def test_a_damaged_marker_holds_up_no_other_pull_request(world, workflow):
    damaged = pinged(world, workflow)
    damaged.comments[0].edit("<!-- owner-router:v1 AAAA -->\nCI")
    pr = world.pull(RED, author="another")
    jobs = workflow.run(SCHEDULE)
    assert pr.notified == ARM
    assert ["is damaged" in job.printed for job in jobs if not job.succeeded] == [True]


def test_a_red_run_on_trunk_that_an_open_issue_covers_is_left_to_the_schedule(world, workflow):
    world.trunk(GREEN)
    for _ in range(2):
        workflow.run(world.trunk(RED).event())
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
    on_schedule(workflow)
    command = pr.comment("arm-one", "/router ack")
    world.github.budget = 90
    world.clock.advance(minutes=15)
    assert not workflow.run(SCHEDULE)[-1].succeeded
    assert not command.reactions
    assert on_schedule(workflow, hours=1) == [pr.number]
    assert command.reactions
