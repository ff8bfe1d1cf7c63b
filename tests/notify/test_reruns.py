"""`retry: true` and `/router retry`."""

import pytest

from tests.fakes import cancelled, failed, passed, pending
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    EXIT,
    LINT,
    LOST_RUNNER,
    XNN_TEST,
    log,
    raised,
    reason,
    summary,
)

MISMATCH = "AssertionError: outputs differ by 0.5"
FLAKE = failed(log((ARM_TEST, MISMATCH)))


@pytest.fixture(autouse=True)
def retrying(world):
    world.repo.permissions["maintainer"] = "write"
    world.rules("retry: true")


def posts(world):
    return [r.path.rpartition("/")[2] for r in world.writes() if "/actions/" in r.path]


def rerunning(pr):
    return sorted(name for name, job in pr.run.newest_jobs().items() if job.conclusion is None)


@pytest.mark.parametrize(
    ("second", "verdict", "pinged"),
    [
        (passed(), "flaky", []),
        (FLAKE, "new", ARM),
        # A re-run that shows nothing leaves the first attempt's verdict.
        (cancelled(), "new", ARM),
        (failed(LOST_RUNNER), "new", ARM),
        (failed(EXIT), "new", ARM),
    ],
)
def test_the_ping_waits_for_one_rerun(world, second, verdict, pinged):
    pr = world.pull({"unittest": FLAKE, "docs": passed()})
    for _ in range(2):
        assert reason(world.notify(pr), "arm") == "rerunning"
    assert (pr.notified, world.arm.messages, rerunning(pr)) == ([], [], ["unittest"])
    pr.run.finish("unittest", second)
    for _ in range(2):
        assert world.verdicts(pr) == {ARM_TEST: verdict}
    assert (pr.notified, len(posts(world))) == (pinged, 1)


@pytest.mark.parametrize("slow", [{}, {"slow": pending()}])
def test_it_waits_two_hours_at_most_and_sets_a_wake_up(world, slow):
    pr = world.pull({"unittest": FLAKE, **slow})
    began = world.clock().timestamp()
    while wake_at := world.notify(pr).reports[0].ledger.wake_at:
        assert pr.notified == []
        assert wake_at - world.clock().timestamp() <= 600
        world.clock.advance(wake_at - world.clock().timestamp())
    assert pr.notified == ARM
    assert world.clock().timestamp() - began == pytest.approx(7200, abs=15)


def test_a_run_is_asked_only_once_it_has_finished(world):
    pr = world.pull({"unittest": FLAKE, "slow": pending()})
    world.notify(pr)
    assert posts(world) == []
    pr.run.finish("slow", passed())
    world.notify(pr)
    assert rerunning(pr) == ["unittest"]


@pytest.mark.parametrize(
    "text",
    [
        ARM_LOG,
        LINT,
        f"core/graph.cpp:3:1: error: expected ';'\n{EXIT}",
        log((ARM_TEST, "ImportError: no torch")),
        log((ARM_TEST, MISMATCH), (XNN_TEST, "NameError: name 'x' is not defined")),
        log(*((f"{ARM_TEST}[{n}]", MISMATCH) for n in range(6))),
        raised(ARM_TEST, "core/graph.py", MISMATCH),
    ],
)
def test_what_chance_cannot_explain_is_not_run_again(world, text):
    world.notify(world.pull({"unittest": failed(text)}))
    assert posts(world) == []


def test_nor_is_a_break_of_trunk_a_draft_a_second_push_s_repeat_or_a_mass_failure(world):
    world.notify(world.pull({"unittest": FLAKE}, base={"unittest": FLAKE}))
    world.notify(world.pull({f"job {n}": failed(LOST_RUNNER) for n in range(6)}))
    draft = world.pull({"other": FLAKE}, draft=True)
    world.notify(draft)
    draft.draft = False
    world.push(draft, {"other": FLAKE})
    world.notify(draft)
    assert (posts(world), draft.notified) == ([], ARM)


def test_nothing_starts_ci_without_the_key_or_in_a_dry_run(world):
    pr = world.pull({"unittest": FLAKE})
    assert "pull / unittest: would be started" in world.cli("notify", "--pr", pr.number).stdout
    world.rules()
    world.notify(pr)
    assert (posts(world), pr.notified) == ([], ARM)


def test_jobs_go_in_one_call_unless_another_of_the_run_must_not_run_again(world):
    jobs = {"lost": failed(LOST_RUNNER), "unittest": FLAKE}
    world.notify(whole := world.pull(jobs))
    assert (posts(world), rerunning(whole)) == (["rerun-failed-jobs"], ["lost", "unittest"])
    pr = world.pull({**jobs, "lint": failed(LINT)})
    for name in ("unittest", "lost"):
        assert world.notify(pr).problems == ()
        assert rerunning(pr) == [name]
        pr.run.finish(name, passed())
    world.notify(pr)
    assert (pr.run.attempt, pr.notified) == (3, [])


def test_a_missing_permission_is_named_and_the_ping_goes_out_at_once(world):
    granted = {"actions": "read", "contents": "read", "pull_requests": "write", "issues": "write"}
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions", permissions=granted)
    pr = world.pull({"unittest": FLAKE})
    (problem,) = world.notify(pr).problems
    assert ("`actions: write`" in problem.message, pr.notified) == (True, ARM)
    assert (world.notify(pr).problems, len(posts(world))) == ((), 1)
    assert "refused" in summary(pr)


def test_a_403_for_another_reason_is_not_blamed_on_the_token(world):
    pr = world.pull({"unittest": FLAKE})
    world.github.fail("POST", "/rerun", 403, body={"message": "This workflow is already running"})
    assert (world.notify(pr).problems, pr.notified) == ((), [])
    old = world.pull({"unittest": failed(log((XNN_TEST, MISMATCH)))})
    world.clock.advance(days=31)
    (problem,) = world.notify(old).problems
    assert ("over a month ago" in problem.message, "Grant" in problem.message) == (True, False)


@pytest.mark.parametrize(("arrived", "requests"), [(True, 1), (False, 2)])
def test_a_request_without_an_answer_is_repeated_only_if_the_run_shows_it_lost(
    world, arrived, requests
):
    pr = world.pull({"unittest": FLAKE})
    world.github.fail("POST", "/rerun", drop=True, after=arrived)
    for _ in range(2):
        world.notify(pr)
    assert len(posts(world)) == 1
    world.clock.advance(60)
    world.notify(pr)
    assert (len(posts(world)), pr.run.attempt) == (requests, 2)


@pytest.mark.parametrize(
    ("who", "text", "started"),
    [
        ("maintainer", "", ["lint", "unittest"]),
        ("arm-one", " unittest", ["unittest"]),
        ("arm-one", " `pull / lint`", ["lint"]),
        ("pr-author", "", []),
        ("stranger", "", []),
    ],
)
def test_the_command_runs_any_failed_job_again_once_whatever_the_rules_say(
    world, who, text, started
):
    world.rules()
    jobs = {"unittest": failed(ARM_LOG), "lint": failed(LINT)}
    pr = world.pull(jobs)
    comment = pr.comment(who, f"/router retry{text}")
    world.notify(pr)
    assert (rerunning(pr), len(comment.reactions)) == (started, 1)
    for name in started:
        pr.run.finish(name, jobs[name])
    world.notify(pr)
    world.push(pr, jobs)
    world.notify(pr)
    assert len(posts(world)) == bool(started)


def test_a_command_that_names_no_failed_job_is_answered(world):
    pr = world.pull({"unittest": failed(ARM_LOG)})
    pr.comment("maintainer", "/router retry docs")
    world.notify(pr)
    assert ("No such job" in pr.comments[-1].body, posts(world)) == (True, [])


def test_each_line_of_a_comment_counts_and_the_result_is_looked_for(world):
    pr = world.pull({"one": failed(ARM_LOG), "two": failed(ARM_LOG)})
    pr.comment("maintainer", "/router retry one\n/router retry two")
    wake_at = world.notify(pr).reports[0].ledger.wake_at
    assert rerunning(pr) == ["one", "two"]
    assert wake_at == world.clock().timestamp() + 600


def test_the_command_does_not_release_a_ping_that_waits_for_the_same_rerun(world):
    pr = world.pull({"unittest": FLAKE, "slow": pending()})
    world.notify(pr)
    pr.comment("maintainer", "/router retry")
    world.notify(pr)
    for job in ("slow", "unittest"):
        pr.run.finish(job, passed())
        world.notify(pr)
    assert (pr.notified, len(posts(world))) == ([], 1)


def test_owners_who_are_called_during_a_rerun_hear_of_the_failure_then_and_not_again(world):
    pr = world.pull({"unittest": FLAKE})
    world.notify(pr)
    pr.comment("pr-author", "/router ping arm")
    world.notify(pr)
    assert ARM_TEST in pr.comments[-1].body
    pr.run.finish("unittest", FLAKE)
    world.notify(pr)
    assert (pr.notified, len(world.arm.messages)) == (ARM, 1)
