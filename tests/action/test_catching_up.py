"""Events drive the Action: which run catches up, how far back, and what that costs."""

import pytest
from msgspec.structs import replace

from router.model.marker import read_marker, write_marker
from router.onboarding.workflow import workflow_text
from router.rules import load_rules
from tests.action.runner import ROOT, SCHEDULE, Workflow, pushed
from tests.action.test_history import crowd_out_of_the_unfiltered_listing
from tests.action.test_workflow import GREEN, RED, on_schedule, pinged
from tests.fakes import cancelled, failed, passed, pending, timed_out
from tests.notify.world import ARM, ARM_LOG, XNN_LOG, summary, word

UNFINISHED = {**RED, "slow": pending()}


@pytest.fixture
def workflow(world):
    """It has just caught up, at the start of a quarter of an hour."""
    world.slack.burst = None
    world.clock.advance(-world.clock().timestamp() % 900)
    made = Workflow(world)
    made.run(SCHEDULE)
    return made


def unrelated_event(world):
    return world.pull(GREEN, author="bystander").run.event()


def names(jobs):
    return [job.name for job in jobs]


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


def test_a_run_that_did_not_catch_up_hides_nothing_from_the_next(world, workflow):
    pr = world.pull(RED)
    world.clock.advance(minutes=8)
    workflow.run(unrelated_event(world))
    world.clock.advance(minutes=8)
    # This one is first in its quarter of an hour, but has no command after all.
    workflow.run(pr.comment("bystander", "See docs/router.md").event())
    world.clock.advance(minutes=5)
    workflow.run(unrelated_event(world))
    assert pr.notified == ARM


def test_a_catch_up_whose_job_was_cancelled_does_not_count(world, workflow):
    pr = world.pull(RED)
    world.clock.advance(minutes=16)
    workflow.run(unrelated_event(world), cancels=lambda target: True)
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)


def test_a_turn_with_nothing_to_do_starts_no_second_job(world, workflow):
    world.trunk(GREEN)
    world.pull(GREEN)
    assert names(workflow.run(SCHEDULE)) == ["find"]
    pinged(world, workflow)
    for _ in range(2):
        workflow.run(world.trunk({"other": failed(XNN_LOG)}).event())
    on_schedule(workflow)
    on_schedule(workflow)
    for _ in range(3):
        world.clock.advance(hours=2)
        assert names(workflow.run(SCHEDULE)) == ["find"]


@pytest.mark.parametrize("hours", [3, 30, 400])
def test_a_run_s_second_failure_is_pinged_however_late_the_next_turn(world, workflow, hours):
    pr = world.pull({**RED, "xnnpack": pending()})
    on_schedule(workflow)
    pr.run.finish("xnnpack", failed(XNN_LOG))
    on_schedule(workflow, hours=hours)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_an_outage_of_more_runs_than_are_listed_loses_nothing(world, workflow):
    pr = world.pull(RED)
    world.clock.advance(days=3)
    for _ in range(1001):
        world.clock.advance(1)
        own = world.repo.run(world.repo.head, {}, "owner-router", "workflow_run")
        own.forced_conclusion = "failure"
    on_schedule(workflow)
    assert pr.notified == ARM


def test_switching_on_pings_for_no_old_failure(world):
    old = world.pull(RED)
    world.clock.advance(days=2)
    recent = world.pull(RED, author="another")
    assert (on_schedule(Workflow(world)), old.notified) == ([recent.number], [])


def test_a_run_by_hand_makes_up_for_a_dry_run(world, workflow):
    pr = world.pull(RED)
    dry = Workflow(world)
    dry.file["jobs"]["notify"]["steps"][0]["with"]["send"] = False
    assert [on_schedule(dry), on_schedule(dry)] == [[pr.number], []]
    workflow.run(("workflow_dispatch", {}))
    assert pr.notified == ARM


def test_a_failure_is_found_behind_any_number_of_pull_requests(world, workflow):
    pr = world.pull(RED)
    for number in range(310):
        world.clock.advance(1)
        world.repo.open_pr(word(number))
    assert on_schedule(workflow) == [pr.number]


@pytest.mark.parametrize("status", ["waiting", "pending"])
def test_a_failure_is_found_in_a_run_that_waits(world, workflow, status):
    pr = world.pull(UNFINISHED)
    pr.run.forced_status = status
    crowd_out_of_the_unfiltered_listing(world)
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)


@pytest.mark.parametrize(
    ("outcome", "may_read_checks"),
    [(failed(ARM_LOG), True), (timed_out("building\n"), True), (failed(ARM_LOG), False)],
)
def test_many_unfinished_runs_are_screened_by_their_check_runs(
    world, workflow, outcome, may_read_checks
):
    if not may_read_checks:
        del workflow.file["jobs"]["find"]["permissions"]["checks"]
    pr, jobs = world.pull(), {"done": passed(), "test-arm": pending(), "slow": pending()}
    runs = [world.repo.run(pr, jobs, word(number)) for number in range(8)]
    runs[0].finish("strict-gate", failed(ARM_LOG))
    world.github.requests.clear()
    assert on_schedule(workflow) == []
    listings = [request for request in world.github.requests if request.path.endswith("/jobs")]
    assert len(listings) == (0 if may_read_checks else 8)
    runs[3].finish("test-arm", outcome)
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)
    assert on_schedule(workflow) == []


def test_a_timeout_and_a_fix_show_at_once(world, workflow):
    pr = world.pull({"test-arm": timed_out("building\n")})
    workflow.run(pr.run.event())
    assert pr.notified == ARM
    world.push(pr, {"test-arm": passed()})
    workflow.run(pr.run.event())
    assert "Resolved" in summary(pr)


def test_a_run_that_is_green_or_only_cancelled_starts_no_second_job(world, workflow):
    for jobs in (GREEN, {"unittest": cancelled()}):
        for run in (world.pull(jobs).run, world.trunk(jobs)):
            assert names(workflow.run(run.event())) == ["find"]


def test_a_null_among_a_run_s_pull_requests_is_passed_over(world, workflow):
    pr = world.pull(RED)
    name, payload = pr.run.event()
    payload["workflow_run"]["pull_requests"].insert(0, None)
    workflow.run((name, payload))
    assert pr.notified == ARM


@pytest.mark.parametrize("survivor", [0, 1, 2])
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


def test_a_draft_s_summary_from_an_earlier_release_keeps_its_ping(world, workflow):
    pr = world.pull(RED, draft=True)
    workflow.run(pr.run.event())
    (comment,) = pr.comments
    earlier = replace(read_marker(comment.body, ""), held_for_draft=False, reading=0)
    comment.edit(f"{write_marker(earlier)}\n{comment.body.partition(chr(10))[2]}")
    on_schedule(workflow, days=1)
    pr.draft = False
    pr.touch()
    assert (on_schedule(workflow), pr.notified) == ([pr.number], ARM)


@pytest.mark.parametrize("was_seen", [True, False])
@pytest.mark.parametrize("has_event", [True, False])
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

    for jobs in (GREEN, RED, RED):
        deliver(on_release(world, jobs))
        deliver(on_release(world, jobs, "experiment"))
    (issue,) = world.issues
    assert ("release/1" in issue.title, issue.notified) == (True, ARM)
    deliver(command := issue.comment("arm-one", "/router ack"))
    assert command.reactions
    deliver(on_release(world, GREEN))
    assert issue.state == "closed"


def test_a_branch_that_rests_red_gets_its_issue_and_until_then_costs_no_request(world, workflow):
    workflow.run(on_release(world, RED).event())
    on_schedule(workflow)
    world.github.requests.clear()
    world.clock.advance(hours=2)
    assert (names(workflow.run(SCHEDULE)), world.issues) == (["find"], [])
    assert not [r for r in world.github.requests if "release" in f"{r.path} {r.query}"]
    on_schedule(workflow, hours=2)
    assert [issue.notified for issue in world.issues] == [ARM]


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


@pytest.mark.parametrize("kind", ["check", "status"])
@pytest.mark.parametrize("has_event", [True, False])
def test_an_outside_check_is_noticed_red_and_green(world, kind, has_event):
    world.slack.burst = None
    world.rules("checks: [farm]")
    rules = load_rules(b"version: 1\nchecks: [farm]\nteams: {a: {paths: [a]}}", "rules").rules
    workflow, report = (
        Workflow(world, workflow_text(["pull"], rules, send=True)),
        getattr(world.repo, kind),
    )
    workflow.run(SCHEDULE)
    pr = world.pull(GREEN)
    assert names(workflow.run(report(pr, "coverage", "failure", "Too low").event())) == ["find"]
    red = report(pr, "arm farm", "failure", "The board did not boot")
    workflow.run(red.event() if has_event else SCHEDULE)
    assert (pr.notified, on_schedule(workflow)) == (ARM, [])
    assert workflow.run(report(pr, "arm farm", "success").event()) == []
    assert (on_schedule(workflow), "Resolved" in summary(pr)) == ([pr.number], True)


def test_without_the_key_outside_checks_cost_nothing(world, workflow):
    assert workflow.run(world.repo.check(world.pull(GREEN), "farm", "failure").event()) == []
    assert (on_schedule(workflow), check_requests(world)) == ([], [])
