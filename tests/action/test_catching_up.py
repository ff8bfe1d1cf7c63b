"""Events drive the Action: which run catches up, how far back, and what that costs."""

import pytest

from router.onboarding.workflow import workflow_text
from router.rules import load_rules
from tests.action.runner import ROOT, SCHEDULE, Workflow, pushed
from tests.action.scenes import (
    GREEN,
    RED,
    UNFINISHED,
    crowd_out_of_the_unfiltered_listing,
    names,
    on_schedule,
    pinged,
)
from tests.fakes import cancelled, expired, failed, passed, pending, timed_out
from tests.notify.world import ARM, ARM_LOG, XNN_LOG, summary, word


def unrelated_event(world):
    return world.pull(GREEN, author="bystander").run.event()


def test_only_the_first_run_in_a_quarter_of_an_hour_catches_up(world, workflow):
    pr = world.pull(UNFINISHED)
    world.clock.advance(minutes=5)
    event = unrelated_event(world)
    world.github.requests.clear()
    assert names(workflow.run(event)) == ["find"]
    assert (pr.notified, len(world.github.requests)) == ([], 2)
    world.clock.advance(minutes=11)
    workflow.run(unrelated_event(world))
    assert pr.notified == ARM


def test_a_run_s_second_failure_is_pinged_however_late_the_next_turn(world, workflow):
    pr = world.pull({**RED, "xnnpack": pending()})
    on_schedule(workflow)
    pr.run.finish("xnnpack", failed(XNN_LOG))
    on_schedule(workflow, hours=400)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_a_failure_is_found_in_a_run_that_waits_or_has_waited_for_days(world, workflow):
    pr = world.pull()
    runs = [world.repo.run(pr, {"test-arm": pending(), "slow": pending()}, n) for n in "abc"]
    world.clock.advance(days=3)
    world.repo.run(world.repo.head, {}, "owner-router", "schedule").forced_conclusion = "success"
    for run, status in zip(runs, ("waiting", "pending", None), strict=True):
        run.finish("test-arm", failed(ARM_LOG))
        run.forced_status = status
    runs[-1].finish("slow", passed())
    crowd_out_of_the_unfiltered_listing(world)
    (target,) = workflow.run(SCHEDULE)[0].targets
    assert (target["run_ids"], pr.notified) == ([run.id for run in runs], ARM)


@pytest.mark.parametrize("may_read_checks", [True, False])
def test_many_unfinished_runs_are_screened_by_their_check_runs(world, workflow, may_read_checks):
    if not may_read_checks:
        del workflow.file["jobs"]["find"]["permissions"]["checks"]
    pr, jobs = world.pull(), {"done": passed(), "test-arm": pending(), "slow": pending()}
    runs = [world.repo.run(pr, jobs, word(number)) for number in range(4)]
    runs[0].finish("strict-gate", failed(ARM_LOG))
    runs[1].finish("test-arm", failed(ARM_LOG))
    runs[2].finish("test-arm", timed_out("building\n"))
    (target,) = workflow.run(SCHEDULE)[0].targets
    assert target["run_ids"] == [runs[1].id, *[runs[2].id] * may_read_checks]
    world.github.requests.clear()
    assert on_schedule(workflow) == []
    listings = [request for request in world.github.requests if request.path.endswith("/jobs")]
    assert len(listings) == (0 if may_read_checks else 4)


def test_a_turn_with_nothing_to_do_starts_no_second_job(world, workflow):
    world.pull(GREEN)
    world.pull(RED, author="another")
    for _ in range(2):
        world.trunk({"other": failed(XNN_LOG)})
    assert [len(workflow.run(SCHEDULE)) for _ in range(2)] == [3, 2]
    world.clock.advance(hours=2)
    assert names(workflow.run(SCHEDULE)) == ["find"]


def test_a_run_by_hand_makes_up_for_a_dry_run(world, workflow):
    pr = world.pull(RED)
    dry = Workflow(world)
    dry.file["jobs"]["notify"]["steps"][0]["with"]["send"] = False
    assert [on_schedule(dry), on_schedule(dry)] == [[pr.number], []]
    workflow.run(("workflow_dispatch", {}))
    assert pr.notified == ARM


def test_a_timeout_and_a_fix_show_at_once(world, workflow):
    pr = world.pull({"test-arm": timed_out("building\n")})
    name, payload = pr.run.event()
    # GitHub's schema allows this.
    payload["workflow_run"]["pull_requests"].insert(0, None)
    workflow.run((name, payload))
    assert pr.notified == ARM
    world.push(pr, {"test-arm": passed()})
    workflow.run(pr.run.event())
    assert "Resolved" in summary(pr)


def test_a_run_that_is_green_or_only_cancelled_starts_no_second_job(world, workflow):
    for jobs in (GREEN, {"unittest": cancelled()}):
        for run in (world.pull(jobs).run, world.trunk(jobs)):
            assert names(workflow.run(run.event())) == ["find"]


@pytest.mark.parametrize("survivor", [0, 2])
def test_the_job_that_survives_in_a_stack_s_group_serves_them_all(world, workflow, survivor):
    stack = [world.pull(branch="lower")]
    for name in ("middle", "upper"):
        stack.append(world.repo.open_pr(base=stack[-1].branch, branch=name, files={name: ""}))
    events = [world.repo.run(pr, RED).event() for pr in stack]
    outside = world.pull(RED, author="another")
    for event in events[:survivor] + events[survivor + 1 :]:
        workflow.run(event, cancels=lambda target: True)
    workflow.run(events[survivor])
    assert ([len(pr.comments) for pr in stack], outside.comments) == ([1, 1, 1], [])
    assert world.pinged() == ARM


@pytest.mark.parametrize(("has_event", "was_seen"), [(True, True), (False, False)])
def test_a_pull_request_that_is_merged_unheard_gets_its_issue(world, workflow, has_event, was_seen):
    pr, green = world.pull(RED, author="arm-one"), world.pull(GREEN, author="another")
    if was_seen:
        workflow.run(pr.run.event())
    world.clock.advance(60)
    green.close(merged=True)
    assert (names(workflow.run(pushed(world.repo))), world.pinged()) == (["find"], [])
    pr.close(merged=True)
    _, notify = workflow.run(pushed(world.repo) if has_event else SCHEDULE)
    assert notify.group == "owner-router-trunk"
    assert ["@arm-two" in issue.notified for issue in world.issues] == [True]


def on_release(world, jobs, branch="release/1"):
    world.clock.advance(60)
    world.repo.branches.setdefault(branch, world.repo.branches["main"])
    commit = world.repo.commit(branch=branch, author="release[bot]")
    return world.repo.run(commit, jobs, branch=branch)


@pytest.mark.parametrize("has_event", [True, False])
def test_a_watched_branch_gets_its_issue_takes_a_command_and_is_resolved(
    world, workflow, has_event
):
    def deliver(cause):
        workflow.run(cause.event()) if has_event else on_schedule(workflow)

    for jobs in (GREEN, RED):
        on_release(world, jobs)
        on_release(world, RED, "experiment")
    deliver(on_release(world, RED))
    (issue,) = world.issues
    assert ("release/1" in issue.title, issue.notified) == (True, ARM)
    deliver(command := issue.comment("arm-one", "/router ack"))
    assert command.reactions
    deliver(on_release(world, GREEN))
    assert issue.state == "closed"


def test_a_branch_that_rests_red_gets_its_issue_and_until_then_costs_no_request(world, workflow):
    on_release(world, RED)
    on_schedule(workflow)
    world.github.requests.clear()
    world.clock.advance(hours=2)
    assert (names(workflow.run(SCHEDULE)), world.issues) == (["find"], [])
    assert not [r for r in world.github.requests if "release" in f"{r.path} {r.query}"]
    on_schedule(workflow, hours=2)
    assert [issue.notified for issue in world.issues] == [ARM]


def test_without_issues_a_resting_branch_is_heard_of_and_its_fix_shows_at_once(world, workflow):
    world.repo.has_issues = False
    pr = world.pull()
    world.repo.run(pr.close(merged=True), RED)
    on_schedule(workflow)
    world.clock.advance(hours=2)
    assert (names(workflow.run(SCHEDULE)), pr.notified) == (["find"], [])
    on_schedule(workflow, hours=2)
    assert pr.notified == ARM
    workflow.run(pr.comment("arm-one", "/router ack bisecting").event())
    assert "bisecting" in pr.comments[0].body
    workflow.run(world.trunk(GREEN).event())
    assert "Resolved" in pr.comments[0].body


@pytest.mark.parametrize("has_event", [True, False])
def test_a_workflow_that_cannot_start_wakes_its_branch(world, workflow, has_event):
    run = world.trunk({})
    run.forced_conclusion = "startup_failure"
    _, notify = workflow.run(run.event() if has_event else SCHEDULE)
    assert notify.group == "owner-router-trunk"


def test_a_run_whose_log_has_expired_is_read_once(world, workflow):
    # Under another name its runs are not listed, so each catch-up goes back to the start.
    workflow.file["name"] = "renamed"
    world.trunk({"unittest": failed(expired)})
    on_schedule(workflow, days=2)
    assert names(workflow.run(SCHEDULE)) == ["find"]


def test_the_job_that_survives_in_the_branches_group_serves_them_all(world, workflow):
    for branch, is_cancelled in (("release/1", True), ("nightly", False)):
        run = [on_release(world, RED, branch) for _ in range(2)][-1]
        workflow.run(run.event(), cancels=lambda target, drop=is_cancelled: drop)
    assert len(world.issues) == 2


def test_the_quarter_hourly_workflow_of_the_last_release_still_works(world):
    world.slack.burst = None
    workflow = Workflow(world, (ROOT / "tests/fixtures/workflows/quarter-hourly.yml").read_text())
    pr, unfinished = pinged(world, workflow), world.pull(UNFINISHED, author="another")
    world.push(pr, GREEN)
    assert set(on_schedule(workflow)) == {pr.number, unfinished.number}
    assert ("Resolved" in summary(pr), unfinished.notified) == (True, ARM)


def check_requests(world):
    return [r for r in world.github.requests if r.path.endswith(("/check-runs", "/status"))]


@pytest.mark.parametrize(
    ("kind", "has_event"), [("check", True), ("status", True), ("check", False)]
)
def test_an_outside_check_is_noticed_red_and_green(world, workflow, kind, has_event):
    world.rules("checks: [farm]")
    rules = load_rules(b"version: 1\nchecks: [farm]\nteams: {a: {paths: [a]}}", "rules").rules
    workflow = Workflow(world, workflow_text(["pull"], rules, send=True))
    pr, report = world.pull(GREEN), getattr(world.repo, kind)
    assert names(workflow.run(report(pr, "coverage", "failure", "Too low").event())) == ["find"]
    red = report(pr, "arm farm", "failure", "The board did not boot")
    workflow.run(red.event() if has_event else SCHEDULE)
    assert pr.notified == ARM
    assert has_event or on_schedule(workflow) == []
    assert workflow.run(report(pr, "arm farm", "success").event()) == []
    assert (on_schedule(workflow), "Resolved" in summary(pr)) == ([pr.number], True)


def test_a_slow_check_s_event_leads_to_its_commit_however_old(world):
    world.rules("checks: [farm]")
    rules = load_rules(b"version: 1\nchecks: [farm]\nteams: {a: {paths: [a]}}", "rules").rules
    workflow = Workflow(world, workflow_text(["pull"], rules, send=True))
    for _ in range(2):
        world.clock.advance(60)
        sha, *_ = [world.repo.commit(author="merge[bot]") for _ in range(12)]
        workflow.run(world.repo.check(sha, "arm farm", "failure", ARM_LOG).event())
    assert world.pinged() == ARM


def test_a_mute_of_weeks_ends_with_the_ping_that_it_held_back(world, workflow):
    pr = world.pull()
    pr.comment("arm-one", "/router mute arm 3w")
    world.repo.run(pr, RED)
    for _ in range(5):
        on_schedule(workflow, hours=100)
    assert pr.notified == []
    on_schedule(workflow, hours=100)
    assert pr.notified == ARM


def test_without_the_key_outside_checks_cost_nothing(world, workflow):
    assert workflow.run(world.repo.check(world.pull(GREEN), "farm", "failure").event()) == []
    assert (on_schedule(workflow), check_requests(world)) == ([], [])
