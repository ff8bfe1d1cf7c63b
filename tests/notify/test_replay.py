"""`replay` counts the pings that `notify` sends, and judges each by what happened next."""

import json
from collections import Counter

import pytest

from router.model.failure import Failure, Kind, Verdict
from router.model.history import DAY, HOUR
from router.model.targets import BranchTarget
from router.reconcile import reconcile
from router.reconcile.services import Services
from router.reports.replay import replay_recent
from router.reports.sequels import ReplayedPing, Sequel, sequel_of
from router.triage.jobs import JobResult, JobState
from tests.fakes import failed, passed
from tests.notify.world import ARM_LOG, NAME, QNN_TEST, XNN_LOG, log

GREEN, ARM_RED, XNN_RED = ({"unit": job} for job in (passed(), failed(ARM_LOG), failed(XNN_LOG)))
QNN_RED = {"unit": failed(log((QNN_TEST, "KeyError: 'q'")))}


def failure(test="test_a", kind=Kind.TEST, verdict=Verdict.NEW):
    return Failure(kind=kind, test=test, cause="c", jobs=("unit",), verdict=verdict)


A, B, BUILD = failure(), failure("test_b"), failure(None, Kind.BUILD)


def result(commit, *failures, job="unit", at=0):
    state = JobState.FAILED if failures else JobState.PASSED
    return JobResult(name=job, commit=commit, state=state, failures=failures, ended_at=at)


def ping(*failures, pull=1, **more):
    return ReplayedPing(
        owner="t", at=DAY, pull=pull, branch="m", commit="1", failures=failures, **more
    )


@pytest.mark.parametrize(
    ("sent", "later", "on_base", "merged_at", "sequel"),
    [
        (ping(A), [], [], None, Sequel.NO_RESULT),
        (ping(A), [result("1")], [], None, Sequel.PASSED_AGAIN),
        (ping(A), [result("1", A), result("1")], [], 2 * DAY, Sequel.PASSED_AGAIN),
        (ping(A), [result("2")], [], 2 * DAY, Sequel.MENDED),
        (ping(A), [result("2", B)], [], None, Sequel.MENDED),
        (ping(A), [result("2", A), result("3")], [], 2 * DAY, Sequel.STAYED_RED),
        (ping(A), [], [], 2 * DAY, Sequel.MERGED_RED),
        (ping(A), [result("2", A)], [], 2 * DAY, Sequel.MERGED_RED),
        # Another job proves nothing, and nor does one that stopped before its tests.
        (ping(A), [result("1", job="docs"), result("2", BUILD)], [], None, Sequel.NO_RESULT),
        (ping(A), [result("2")], [result("t", A, at=2 * DAY)], None, Sequel.BRANCH_HAD_IT),
        (ping(A), [result("2")], [result("t", B, at=2 * DAY)], None, Sequel.MENDED),
        # The branch has it through this merge, or had it at quite another time.
        (ping(A), [], [result("t", A, at=3 * DAY)], 2 * DAY, Sequel.MERGED_RED),
        (ping(A), [], [result("t", A, at=at) for at in (0, 9 * DAY)], None, Sequel.NO_RESULT),
        # Only another job was run again.
        (ping(A, jobs=frozenset([0])), [result("1", A)], [], None, Sequel.NO_RESULT),
        (ping(A, pull=None, is_after_merge=True), [], [], None, Sequel.MERGED_RED),
        # One real failure is enough.
        (ping(A, B), [result("1", B)], [], None, Sequel.STAYED_RED),
        (ping(failure(verdict=Verdict.INFRA)), [result("1")], [], None, Sequel.RUNNER_FAULT),
        (ping(failure(verdict=Verdict.FLAKY), pull=None), [], [], None, Sequel.RECURRING),
        (ping(A, pull=None), [result("2")], [], None, Sequel.MENDED),
    ],
)
def test_a_ping_is_judged_by_what_happened_next(sent, later, on_base, merged_at, sequel):
    assert sequel_of(sent, [[each] for each in later], on_base, merged_at) is sequel


def replayed(world):
    services = Services(world.runtime(send=False), NAME)
    return replay_recent(services, services.load_config(), 50, lambda _percent: None)


def told(found):
    return [(each.owner, each.pull or each.branch, sequel) for each, sequel in found.pings]


def test_it_counts_what_notify_sent_without_knowing_the_future(world):
    world.slack.burst = None
    world.play(GREEN)
    early = world.stranger(ARM_RED)
    world.play(ARM_RED, ARM_RED)
    world.stranger(ARM_RED)
    world.play(GREEN)
    mended = world.stranger(XNN_RED)
    world.clock.advance(60)
    world.push(mended, GREEN)
    world.follow(mended)
    own = world.stranger(QNN_RED, author="qnn-one")
    world.clock.advance(60)
    sha = own.close(merged=True)
    world.follow(own)
    world.repo.branches["release/1.0"] = world.repo.commits[sha]
    world.repo.run(sha, XNN_RED, branch="release/1.0")
    world.repo.run(sha, ARM_RED, branch="topic")
    world.clock.advance(5 * HOUR)
    reconcile(world.runtime(), BranchTarget(NAME, "release/1.0"))
    sent, writes = Counter(world.pinged()), len(world.writes())

    assert told(replayed(world)) == [
        ("arm", early.number, Sequel.BRANCH_HAD_IT),
        ("arm", "main", Sequel.MENDED),
        ("xnnpack", mended.number, Sequel.MENDED),
        ("qualcomm", "main", Sequel.MERGED_RED),
        ("xnnpack", "release/1.0", Sequel.NO_RESULT),
    ]
    assert (sent["@arm-one"], sent["@xnn-one"], len(world.issues)) == (2, 2, 3)
    assert len(world.writes()) == writes


@pytest.mark.parametrize(
    ("rules", "hours", "unheard"),
    [
        ("", 1, [(["arm"], "too_few_runs")]),
        ("", 5, []),
        ("incidents: false", 5, [(["arm"], "incidents_off")]),
    ],
)
def test_it_lists_what_is_red_and_unheard(world, rules, hours, unheard):
    world.rules(rules)
    world.trunk(GREEN)
    world.trunk(ARM_RED)
    world.clock.advance(hours * HOUR)
    assert [(each.owners, each.reason) for each in replayed(world).unheard] == unheard


def test_a_break_without_an_owner_is_unheard_for_as_long_as_it_lasts(world):
    world.repo.commit({"owners.yaml": "version: 1\nteams: {a: {paths: [a], cc: [a-one]}}\n"})
    for jobs in (ARM_RED, ARM_RED, GREEN):
        world.trunk(jobs)
        world.clock.advance(DAY - 60)
    (each,) = replayed(world).unheard
    assert (each.reason, each.until - each.since) == ("no_owner", 2 * DAY)


def test_it_names_the_teams_that_would_have_had_no_ping(world):
    world.catch_up_with_real_time()
    world.pull(ARM_RED)
    (line,) = (line for line in world.cli("replay").stdout.splitlines() if "No ping for" in line)
    assert ("xnnpack" in line, "arm" in line) == (True, False)


def test_a_run_whose_log_has_expired_is_left_out(world):
    world.pull(ARM_RED)
    world.github.fail("GET", r"/logs$", 410, times=None)
    world.clock.advance(DAY)
    found = replayed(world)
    assert (found.pings, set(found.warnings)) == (
        [],
        {"Runs whose logs have expired are left out."},
    )


@pytest.mark.parametrize("route", [r"/logs$", r"/pulls/\d+/files"])
def test_at_the_rate_limit_it_prints_what_it_has_counted_and_when_to_try_again(world, route):
    world.catch_up_with_real_time()
    for jobs in (ARM_RED, XNN_RED):
        world.pull(jobs)
    world.github.rate_limit("GET", route, 3000, skip=1, times=None)
    done = world.cli("replay", "--format", "json")
    found = json.loads(done.stdout)
    assert (done.returncode, [row["owner"] for row in found["owners"]]) == (1, ["arm"])
    assert found["retry_at"] > found["until"]
    assert (done.stderr.count("error:"), "Try again after 20" in done.stderr) == (1, True)
