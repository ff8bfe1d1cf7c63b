"""The history, re-runs and GitHub's oddities, from the workflow's own triggers and schedule."""

import pytest

from tests.action.runner import SCHEDULE
from tests.action.scenes import GREEN, RED, crowd_out_of_the_unfiltered_listing, on_schedule, pinged
from tests.fakes import failed, passed, pending, timed_out
from tests.notify.world import ARM, XNN_LOG, summary


@pytest.fixture(autouse=True)
def _may_rerun(workflow):
    workflow.file["jobs"]["notify"]["permissions"]["actions"] = "write"


def stranger(world, workflow, name):
    pr = world.repo.open_pr(name, files={f"core/{name}.py": ""})
    world.clock.advance(60)
    return pr, workflow.run(world.repo.run(pr, RED).event())


def test_the_event_s_run_counts_although_no_listing_has_it_and_is_not_fetched(world, workflow):
    pr = world.pull(RED)
    pr.run.stale = True
    crowd_out_of_the_unfiltered_listing(world)
    workflow.run(pr.run.event())
    assert pr.notified == ARM
    assert not [r for r in world.github.requests if r.path.endswith(f"/runs/{pr.run.id}")]


def test_a_run_that_only_the_schedule_has_found_is_handed_on(world, workflow):
    pr = world.pull(RED)
    world.repo.run(pr, {"docs": passed()}, workflow="docs")
    pr.run.stale = True
    on_schedule(workflow)
    assert pr.notified == ARM


def test_only_trunk_s_job_opens_an_issue_and_the_pull_request_then_links_to_it(world, workflow):
    stranger(world, workflow, "first")
    second, jobs = stranger(world, workflow, "second")
    assert (second.notified, world.repo.issues) == ([], [])
    assert "owner-router-trunk" not in [job.group for job in jobs]

    assert on_schedule(workflow) == []
    (issue,) = world.issues
    assert (issue.notified, world.health.state) == (ARM, "open")
    assert second.number in on_schedule(workflow)
    assert f"/issues/{issue.number}" in summary(second)
    assert on_schedule(workflow) == []


def test_a_fix_of_trunk_says_to_rebase_as_fast_as_the_rate_limit_allows(world, workflow):
    workflow.run([world.trunk(jobs) for jobs in (GREEN, RED, RED)][-1].event())
    pulls = [stranger(world, workflow, name)[0] for name in ("first", "second")]
    workflow.run(world.trunk(GREEN).event())
    world.github.rate()
    world.github.budget = 270
    assert len(on_schedule(workflow)) == 1
    assert len(on_schedule(workflow, hours=2)) == 1
    assert [("rebase" in summary(pr).lower(), pr.notified) for pr in pulls] == [(True, [])] * 2
    assert on_schedule(workflow, hours=1) == []


@pytest.mark.parametrize(("again", "notified"), [(passed(), []), (RED["unittest"], ARM)])
def test_a_re_run_that_brings_no_event_is_looked_for(world, workflow, again, notified):
    world.rules("retry: true")
    pr = world.pull({"unittest": failed(XNN_LOG)})
    workflow.run(pr.run.event())
    assert (pr.run.attempt, pr.notified) == (2, [])
    pr.run.finish("unittest", again)
    assert (on_schedule(workflow), pr.notified) == ([pr.number], notified)
    assert (on_schedule(workflow), pr.run.attempt) == ([], 2)


def test_a_re_run_that_never_ends_holds_the_ping_for_two_hours(world, workflow):
    world.rules("retry: true")
    pr = world.pull({"unittest": failed(XNN_LOG)})
    workflow.run(pr.run.event())
    on_schedule(workflow, hours=1)
    assert pr.notified == []
    on_schedule(workflow, hours=1, minutes=1)
    assert pr.notified == ["@xnn-one"]


def test_another_error_in_a_commanded_re_run_is_found_without_an_event(world, workflow):
    pr = pinged(world, workflow)
    workflow.run(pr.comment("arm-one", "/router retry").event())
    assert pr.run.attempt == 2
    on_schedule(workflow)
    pr.run.finish("unittest", failed(XNN_LOG))
    on_schedule(workflow)
    assert pr.notified == [*ARM, "@xnn-one"]


@pytest.mark.parametrize("has_event", [True, False])
def test_a_retry_that_waits_for_its_run_to_end_starts_then(world, workflow, has_event):
    pr = world.pull({**RED, "slow": pending()})
    on_schedule(workflow)
    workflow.run(pr.comment("arm-one", "/router retry").event())
    on_schedule(workflow)
    assert (on_schedule(workflow), pr.run.attempt) == ([], 1)
    pr.run.finish("slow", passed())
    workflow.run(pr.run.event()) if has_event else on_schedule(workflow)
    assert pr.run.attempt == 2


@pytest.mark.parametrize("has_event", [True, False])
def test_a_failure_in_the_merge_queue_is_pinged_and_then_left_alone(world, workflow, has_event):
    pr = world.pull(GREEN)
    queued = world.repo.queue(pr, RED)
    workflow.run(queued.event()) if has_event else on_schedule(workflow)
    assert pr.notified == ARM
    assert on_schedule(workflow) == []
    workflow.run(world.repo.queue(pr, GREEN).event())
    assert "Resolved" in summary(pr)


def test_a_green_run_of_the_merge_queue_starts_no_second_job(world, workflow):
    queued = world.repo.queue(world.pull(GREEN), GREEN)
    assert [job.name for job in workflow.run(queued.event())] == ["find"]


@pytest.mark.parametrize("other", [passed(), pending()])
def test_a_job_that_ran_out_of_time_is_pinged_by_a_catch_up(world, workflow, other):
    pr = world.pull({"test-arm": timed_out("building\n"), "other": other})
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)
    assert on_schedule(workflow) == []


def test_a_workflow_with_run_names_is_pinged_once_and_resolved(world, workflow):
    pr = world.pull({**RED, "slow": pending()})
    pr.run.name = "Checks for the first push"
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)
    pr.run.finish("slow", passed())
    assert [job.name for job in workflow.run(pr.run.event())] == ["find"]
    world.push(pr, GREEN)
    pr.run.name = "Checks for the second push"
    assert on_schedule(workflow) == [pr.number]
    assert "Resolved" in summary(pr)


def test_a_job_that_may_fail_is_not_looked_at_again_while_its_run_goes_on(world, workflow):
    allowed = "jobs:\n  unittest:\n    continue-on-error: true\n"
    world.repo.commit({".github/workflows/pull.yml": allowed})
    pr = world.pull({**RED, "slow": pending()})
    on_schedule(workflow)
    assert (on_schedule(workflow), pr.comments) == ([], [])


def test_a_stack_of_plain_branches_has_one_group_and_one_ping(world, workflow):
    lower = world.pull(RED, branch="lower")
    upper = world.repo.open_pr(base="lower", files={"upper.py": ""})
    run = world.repo.run(upper, RED)
    world.clock.advance(minutes=15)
    groups = [job.group for job in workflow.run(SCHEDULE)[1:]]
    assert groups == ["owner-router-acme/widgets:lower"]
    assert (world.pinged(), len(lower.comments), len(upper.comments)) == (ARM, 1, 1)
    assert workflow.run(run.rerun(RED).event())[-1].group == groups[-1]
