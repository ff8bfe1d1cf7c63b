"""Where GitHub's runs and jobs are not what they seem."""

from datetime import UTC, datetime, timedelta

import pytest

from router.model.github import Job
from router.model.job_names import job_key
from router.model.ledger import READING
from router.sources.actions.conclusions import reached_limit
from router.sources.workflows import declared_jobs
from router.triage.known import FlakyRules, KnownIssues
from tests.fakes import cancelled, expired, failed, passed, pending, timed_out
from tests.fakes.github.actions import Outcome
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    WRAPPER,
    XNN_LOG,
    XNN_TEST,
    log,
    reason,
    summary,
)

RED = {"unittest": failed(ARM_LOG)}
GREEN = {"unittest": passed()}


def test_a_job_that_ran_out_of_time_is_a_timeout_beside_the_tests_that_failed_first(world):
    early = XNN_LOG.removesuffix(WRAPPER)
    pr = world.pull({"test-arm": timed_out(early), "test-qnn": cancelled(early)})
    failures = world.notify(pr).failures
    assert [(f.kind, f.test) for f in failures] == [("test", XNN_TEST), ("timeout", None)]
    assert sorted(pr.notified) == [*ARM, "@xnn-one"]


def test_a_timeout_on_trunk_opens_an_issue_and_excuses_pull_requests(world):
    slow = {"test-arm": timed_out("building\n")}
    world.play({"test-arm": passed()}, slow)
    assert list(world.verdicts(world.pull(slow, base={})).values()) == ["broken_trunk"]
    world.play(slow)
    assert world.pinged() == ARM


def test_without_the_checks_permission_a_job_s_times_tell_a_timeout(world):
    granted = {"actions": "read", "contents": "read", "pull_requests": "write", "issues": "write"}
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions", permissions=granted)
    workflow = "jobs:\n  test-arm: {timeout-minutes: 30}\n  test-qnn: {timeout-minutes: 60}\n"
    world.repo.commit({".github/workflows/pull.yml": workflow})
    pr = world.pull({"test-arm": timed_out(""), "test-qnn": cancelled("", minutes=40)})
    outcome = world.notify(pr)
    assert ([f.kind for f in outcome.failures], outcome.problems) == (["timeout"], ())
    assert pr.notified == ARM


def test_a_timeout_is_found_behind_30_jobs_that_were_cancelled_later(world):
    world.repo.commit({".github/workflows/pull.yml": "jobs:\n  test-arm: {timeout-minutes: 30}\n"})
    others = {f"slow ({number})": cancelled("", minutes=50) for number in range(30)}
    pr = world.pull({**others, "test-arm": timed_out("")}, base={})
    world.notify(pr)
    assert pr.notified == ARM


@pytest.mark.parametrize(
    ("entry", "name", "seconds", "is_timeout"),
    [
        ("t: {timeout-minutes: 20}", "t (linux, 3.12)", 1210, True),
        ("t: {timeout-minutes: 20}", "t", 1190, False),
        ("t: {name: 'Test ${{ matrix.os }}', timeout-minutes: 20}", "Test mac", 1210, True),
        ("t: {runs-on: any}", "t", 1210, False),
        ("t: {runs-on: any}", "t", 21610, True),
        ("[not a workflow", "t", 21610, True),
        ("t: {uses: ./job.yml, with: {timeout: 92}}", "t / linux-job", 5530, True),
        ("t: {uses: ./job.yml, with: {timeout: 92}}", "t / linux-job", 1210, False),
        ("t: {uses: ./job.yml}", "t / linux-job", 1210, True),
        ("t: {timeout-minutes: '${{ matrix.limit }}'}", "t (45)", 2712, True),
        ("t: {timeout-minutes: '${{ matrix.limit }}'}", "t (45)", 1333, False),
    ],
)
def test_the_limit_of_a_job(entry, name, seconds, is_timeout):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    job = Job(id=1, started_at=start, completed_at=start + timedelta(seconds=seconds))
    declared = declared_jobs(f"jobs:\n  {entry}\n".encode()).find(name)
    assert reached_limit(job, declared) == is_timeout


@pytest.mark.parametrize(
    ("job", "is_marked"),
    [
        ("pull / test (default, 1, 3, runner, unstable)", True),
        ("pull / test (unstable)", True),
        ("pull / test [Unstable] / linux", True),
        ("unstable / test", True),
        ("pull / test-unstable-api", False),
        ("pull / Build with unstable features", False),
        ("pull / build (debian-unstable)", False),
        ("pull / sort_unstable", False),
    ],
)
def test_only_a_whole_part_of_its_name_marks_a_job_unstable(job, is_marked):
    assert bool(KnownIssues((), FlakyRules()).unstable(job)) == is_marked


def out_of_reach(world, job, how):
    if how == "outage":
        world.github.storage.fail("GET", "", status=503, times=None)
    elif how == "refused":
        world.github.fail("GET", "/logs$", status=403, times=None)
    else:
        job.log = {"missing": None, "expired": expired}[how]


@pytest.mark.parametrize("how", ["outage", "refused", "missing", "expired"])
def test_a_log_out_of_reach_pings_the_job_s_owners_after_an_hour_and_never_again(world, how):
    both = log((ARM_TEST, "ValueError: bad"), (XNN_TEST, "ValueError: worse"))
    pr = world.pull({"test-arm": failed(both)})
    job = pr.run.job("test-arm")
    out_of_reach(world, job, how)
    world.clock.advance(1200)
    (report,) = world.notify(pr).reports
    assert pr.notified == []
    assert report.ledger.wake_at <= job.completed_at.timestamp() + 3600
    world.clock.advance(2400)
    (failure,) = world.notify(pr).failures
    assert (failure.kind, failure.generic, pr.notified) == ("error", True, ARM)

    world.github.heal()
    job.log = both
    assert set(world.verdicts(pr)) == {ARM_TEST, XNN_TEST}
    assert (pr.notified, world.arm.notified) == ([*ARM, "@xnn-one"], ["S00000ARM"])


def test_a_runner_that_github_says_was_lost_stays_infrastructure_without_a_log(world):
    lost = "The self-hosted runner: r1 lost communication with the server."
    pr = world.pull({"test-arm": failed(None, annotations=[lost])})
    world.clock.advance(3600)
    assert (world.verdicts(pr), pr.notified) == ({"pull / test-arm": "infra"}, [])


def test_an_expired_log_on_trunk_is_no_problem(world):
    world.trunk({"test-arm": failed(expired)})
    world.clock.advance(2 * 24 * 3600)
    assert world.notify().problems == ()


def approved(world, jobs):
    """A fork's pull request, whose first attempt only waited for approval."""
    world.trunk(GREEN)
    pr = world.repo.open_pr(fork="stranger", files={"core/graph.py": "changed"})
    pr.run = world.repo.run(pr, {"unittest": Outcome("action_required", ran=False)}).rerun(jobs)
    return pr


def test_an_approved_fork_s_green_run_costs_no_listing_of_jobs(world):
    world.notify(approved(world, GREEN))
    assert not any(request.path.endswith("/jobs") for request in world.github.requests)


def test_an_approved_fork_gets_its_one_rerun(world):
    world.rules("retry: true")
    pr = approved(world, {"unittest": failed(XNN_LOG)})
    world.notify(pr)
    assert (pr.run.attempt, pr.notified) == (3, [])
    pr.run.finish("unittest", failed(XNN_LOG))
    world.notify(pr)
    assert (pr.run.attempt, pr.notified) == (3, ["@xnn-one"])


def test_what_an_earlier_reading_kept_is_not_used(world, monkeypatch):
    pr = world.pull(RED)
    world.notify(pr)
    monkeypatch.setattr("router.sources.kept.READING", READING + 1)
    world.notify(pr)
    world.notify(pr)
    assert (len(world.github.downloads), pr.notified) == (2, ARM)


@pytest.mark.parametrize("crowd", [0, 110])
def test_a_stale_listing_neither_closes_nor_reopens_an_incident(world, crowd):
    def stale_once(count):
        runs = [run for run in world.repo.runs.values() if run.workflow == "pull"][-count:]
        # These push trunk's runs out of the listing without a filter too.
        for _ in range(crowd):
            world.repo.run(world.repo.head, {"x": passed()}, "owner-router", "workflow_run")
        for is_stale in (True, False):
            for run in runs:
                run.stale = is_stale
            world.notify()
            yield

    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    assert [issue.state for _ in stale_once(2)] == ["open", "open"]
    world.play(GREEN)
    assert [issue.state for _ in stale_once(1)] == ["closed", "closed"]
    assert world.pinged() == ARM


def test_the_triggering_run_counts_although_the_listing_lacks_it_and_stays_known(world):
    pr = world.pull(RED)
    world.repo.run(pr, {"docs": passed()}, workflow="docs")
    pr.run.stale = True
    assert world.cli("notify", "--run", pr.run.id, "--send").returncode == 0
    assert pr.notified == ARM
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_an_empty_listing_of_a_pull_request_s_runs_is_not_believed(world):
    pr = world.pull(RED)
    pr.run.stale = True
    world.notify(pr)
    assert pr.notified == ARM


def test_a_stale_baseline_pings_nobody_for_trunk_s_break(world):
    world.trunk(GREEN)
    world.trunk(RED).stale = True
    assert world.verdicts(world.pull(RED, base={})) == {ARM_TEST: "broken_trunk"}


def test_one_empty_listing_of_issues_does_not_double_an_incident(world):
    world.play(GREEN, RED, RED)
    world.github.fail("GET", "/issues$", status=200, body=[])
    world.play(RED)
    assert (len(world.repo.issues), world.pinged()) == (2, ARM)


def test_a_workflow_with_run_names_has_a_baseline_an_incident_and_an_end(world):
    def named(run):
        run.name = f"Checks for run {run.id}"

    for jobs in (GREEN, RED, RED):
        named(world.trunk(jobs))
        world.notify()
    pr = world.pull(RED, base={})
    named(pr.run)
    (failure,) = world.notify(pr).failures
    assert (failure.verdict, failure.jobs) == ("broken_trunk", ("pull / unittest",))
    world.push(pr, GREEN)
    named(pr.run)
    world.notify(pr)
    named(world.trunk(GREEN))
    world.notify()
    assert ("Resolved" in summary(pr), [issue.state for issue in world.issues]) == (
        True,
        ["closed"],
    )


def test_an_incident_closes_after_its_workflow_was_renamed(world):
    world.play(GREEN, RED, RED)
    world.repo.workflows["checks"] = world.repo.workflows.pop("pull")
    for run in world.repo.runs.values():
        run.workflow = "checks"
    world.trunk(GREEN, workflow="checks")
    world.notify()
    assert [issue.state for issue in world.issues] == ["closed"]


def test_a_failed_run_of_the_merge_queue_belongs_to_its_pull_request_until_the_next_push(world):
    pr = world.pull(GREEN)
    queued = world.repo.queue(pr, RED)
    assert world.cli("notify", "--run", queued.id, "--send").returncode == 0
    assert (pr.notified, world.verdicts(pr)) == (ARM, {ARM_TEST: "new"})
    world.push(pr, GREEN)
    assert world.follow(pr, run=queued).failures == ()


@pytest.mark.parametrize(("queued", "verdict"), [(GREEN, "new"), (RED, "broken_trunk")])
def test_the_merge_queue_s_runs_are_a_baseline(world, queued, verdict):
    world.repo.branches["main"] = world.repo.queue(world.pull(), queued).commit
    assert world.verdicts(world.pull(RED, base={})) == {ARM_TEST: verdict}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_stack_of_plain_branches_pings_once_in_any_order(world, order):
    stack = [world.pull(RED)]
    for number in range(2):
        stack.append(world.repo.open_pr(base=stack[-1].branch, files={f"{number}.py": ""}))
        world.repo.run(stack[-1], RED)
    outcomes = [world.notify(stack[index]) for index in order]
    assert [reason(o, "arm") for o in outcomes] == ["new_cause", "told_in_stack", "told_in_stack"]
    assert {outcome.failures[0].verdict for outcome in outcomes} == {"new"}
    assert f"/pull/{stack[order[0]].number})" in summary(stack[order[1]])
    assert (world.pinged(), len(world.arm.messages)) == (ARM, 1)


WORKFLOW = "jobs:\n  unittest:\n    continue-on-error: ${{ matrix.experimental }}\n"


@pytest.mark.parametrize("seen_early", [False, True])
@pytest.mark.parametrize(
    ("other", "pinged"), [(passed(), []), (failed(XNN_LOG), [*ARM, "@xnn-one"])]
)
def test_a_job_that_may_fail_ends_the_same_whenever_it_was_first_seen(
    world, seen_early, other, pinged
):
    world.repo.commit({".github/workflows/pull.yml": WORKFLOW})
    pr = world.pull({"unittest (3.14)": failed(ARM_LOG, allowed=True), "other": pending()})
    if seen_early:
        world.notify(pr)
    pr.run.finish("other", other)
    world.notify(pr)
    assert (sorted(pr.notified), len(pr.comments)) == (pinged, bool(pinged))


def test_one_that_the_workflow_s_file_does_not_show_is_withdrawn_when_its_run_ends_green(world):
    pr = world.pull({"unittest": failed(ARM_LOG, allowed=True), "other": pending()})
    world.notify(pr)
    pr.run.finish("other", passed())
    assert world.notify(pr).failures == ()
    assert "No failures" in summary(pr)
    assert "resolved" in world.arm.messages[0].text


@pytest.mark.parametrize(
    ("red", "ours"),
    [
        ("build (13, 17, ubuntu)", "build (14, 20, windows)"),
        ("build (gcc, 13, 17, ubuntu)", "build (gcc, 14, 20, windows)"),
        ("build (ubuntu, 3, 8)", "build (ubuntu, 3, 9)"),
        ("build (cpu, 1, 2, ubuntu)", "build (cpu, 1, 2, windows)"),
    ],
)
def test_cells_of_a_matrix_are_not_shards_of_one_job(world, red, ours):
    pr = world.pull({ours: failed(ARM_LOG)}, base={red: failed(ARM_LOG), ours: passed()})
    assert world.verdicts(pr) == {ARM_TEST: "new"}
    assert job_key("t (1, 4)") == job_key("t (3, 4)")


def test_jobs_that_share_a_generic_line_keep_their_own_evidence(world):
    jobs = {"test-arm": failed(WRAPPER), "test-qnn": failed(WRAPPER)}
    pr = world.pull(jobs, base={**jobs, "test-qnn": passed()})
    found = {(f.jobs, f.teams, f.verdict) for f in world.notify(pr).failures}
    assert found == {
        (("pull / test-arm",), ("arm",), "broken_trunk"),
        (("pull / test-qnn",), ("qualcomm",), "new"),
    }


def test_no_job_or_log_is_read_twice_and_a_rerun_s_copies_are_not_read_at_all(world):
    pr = world.pull({**RED, "other": failed(XNN_LOG)})
    world.notify(pr)
    world.github.requests.clear()
    world.notify(pr)
    assert not any(f"/runs/{pr.run.id}/jobs" in r.path for r in world.github.requests)
    pr.run.rerun({"other": passed()})
    world.notify(pr)
    assert len(world.github.downloads) == 2
