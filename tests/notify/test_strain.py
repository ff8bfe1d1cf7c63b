"""No ping is lost or repeated through a refusal, a race, a late write or a flood."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Semaphore

import pytest

from router.model.errors import ServiceError
from router.model.failure import Failure, Kind
from router.model.ledger import READING
from router.services.cache import ProcessCache
from router.sources.actions import floods
from router.triage.bounds import FULL_JOBS, MAX_FAILURES, bounded
from router.triage.jobs import JobResult, JobState
from tests.fakes import failed, passed
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    LOST_RUNNER,
    NAME,
    RULES,
    XNN_LOG,
    XNN_TEST,
    log,
    reason,
    said,
    summary,
    word,
)

RED = {"unittest": failed(ARM_LOG)}
GREEN = {"unittest": passed()}
OTHER_CAUSE = {"unittest": failed(log((ARM_TEST, "KeyError: 'other'")))}


def test_a_diff_too_large_to_list_stops_no_ping(world):
    pr = world.pull(RED)
    body = {"message": "this diff is taking too long to generate"}
    world.github.fail("GET", "/files$", 422, times=None, body=body)
    outcome = world.notify(pr)
    assert (pr.notified, outcome.problems) == (ARM, ())
    assert "changed files" in outcome.warnings[0]


@pytest.mark.parametrize("error", ["cannot_reply_to_message", "restricted_action_thread_locked"])
def test_a_reply_that_slack_refuses_for_good_goes_to_the_channel(world, error):
    pr = world.pull(RED)
    world.notify(pr)
    world.push(pr, OTHER_CAUSE)
    world.slack.fail_with("chat.postMessage", error)
    assert world.notify(pr).problems == ()
    world.notify(pr)
    _, second = world.arm.messages
    assert (second.thread_ts, "'other'" in said(second)) == (None, True)


@pytest.mark.parametrize("error", ["edit_window_closed", "invalid_blocks"])
def test_a_refused_update_is_not_tried_for_ever(world, error):
    pr = world.pull(RED)
    world.notify(pr)
    refusal = world.slack.fail_with("chat.update", error, times=None)
    world.push(pr, GREEN)
    for _ in range(3):
        outcome = world.notify(pr)
    assert (refusal.hits, outcome.problems) == (1, ())


def test_a_log_that_was_empty_at_first_is_read_again_at_a_wake_up(world):
    cache, pr = ProcessCache(), world.pull({"test-arm": failed("")})
    wake_at = world.notify(pr, cache=cache).reports[0].ledger.wake_at
    pr.run.job("test-arm").log = ARM_LOG
    world.clock.advance(wake_at - world.clock().timestamp())
    world.notify(pr, cache=cache)
    assert pr.notified == ARM
    assert "Flaky" not in summary(pr)


def test_a_damaged_incident_blocks_no_other_ping_and_is_not_doubled(world):
    both = {**RED, "other": failed(XNN_LOG)}
    world.play(GREEN, RED, RED)
    (damaged,) = world.issues
    damaged.body = damaged.body.replace(":v1 ", ":v1 !", 1)
    pr = world.pull({"third": failed(XNN_LOG)}, base={})
    assert (world.notify(pr).problems, pr.notified) == ((), ["@xnn-one"])
    world.trunk(both)
    world.trunk(both)
    (problem,) = world.notify().problems
    assert (problem.source, "Restore it" in problem.message) == (f"issue {damaged.number}", True)
    assert [issue.notified for issue in world.issues] == [ARM, ["@xnn-one"]]


def test_local_files_and_actions_add_up(world, tmp_path):
    pr = world.pull(RED)
    world.notify(pr)
    for job, text in (("other", "=== 3 passed in 0.1s ===\n"), ("mac", XNN_LOG)):
        (tmp_path / "job.log").write_text(text)
        world.cli("notify", "--pr", pr.number, "--send", "--job", job, tmp_path / "job.log")
        assert "Operator `aten.abs.default`" in summary(pr)
    assert set(world.verdicts(pr)) == {ARM_TEST, XNN_TEST}
    assert pr.notified == [*ARM, "@xnn-one"]


def all_at_once(world, pulls):
    together = Barrier(len(pulls))
    world.github.before_request = lambda r: r.path.endswith("/logs") and together.wait(90)
    world.github.latency, world.slack.latency = 0.02, 0.2
    with ThreadPoolExecutor(len(pulls)) as threads:
        list(threads.map(world.notify, pulls))


def test_a_stack_that_is_reconciled_all_at_once_pings_once(world):
    world.trunk(GREEN)
    body = "Stack from [ghstack](x):\n" + "".join(f"* #{n}\n" for n in range(5, 0, -1))
    stack = [
        world.pull(
            RED, base={}, branch=f"gh/a/{n}/head", body=body.replace(f"#{n}", f"__->__ #{n}")
        )
        for n in range(1, 6)
    ]
    all_at_once(world, stack)
    assert (world.pinged(), len(world.arm.messages)) == (ARM, 1)


def test_one_outage_on_eight_pull_requests_at_once_tells_infra_once(world):
    world.slack.burst = None
    all_at_once(world, [world.pull({"job": failed(LOST_RUNNER)}) for _ in range(8)])
    assert len(world.infra.messages) == 1


@pytest.mark.parametrize("arrives", [True, False])
def test_a_comment_that_may_yet_be_stored_is_waited_for(world, arrives):
    cache, pr = ProcessCache(), world.pull(RED)
    world.github.store_late("/comments", 30 if arrives else 10**6)
    for _ in range(2):
        outcome = world.notify(pr, cache=cache)
    assert pr.comments == []
    world.clock.advance(outcome.retry_at - world.clock().timestamp())
    world.notify(pr, cache=cache)
    assert (pr.notified, world.arm.notified) == (ARM, ["S00000ARM"])


def test_the_rest_of_a_stack_waits_for_a_comment_that_may_yet_be_stored(world):
    cache, lower = ProcessCache(), world.pull(RED)
    upper = world.repo.open_pr(base=lower.branch)
    world.repo.run(upper, RED)
    world.github.store_late("/comments", 30)
    world.notify(lower, cache=cache)
    with pytest.raises(ServiceError, match="may still arrive") as raised:
        world.notify(upper, cache=cache)
    world.clock.advance(raised.value.retry_at - world.clock().timestamp())
    for pr in (upper, lower):
        world.notify(pr, cache=cache)
    assert (world.pinged(), len(world.arm.messages)) == (ARM, 1)


def test_a_comment_that_is_stored_during_a_slow_reconcile_is_not_repeated(world):
    cache, pr = ProcessCache(), world.pull(RED)
    world.github.store_late("/comments", 30)
    world.notify(pr, cache=cache)
    world.github.after_request = lambda r: r.path.endswith("/files") and world.clock.advance(60)
    for _ in range(2):
        world.notify(pr, cache=cache)
    assert pr.notified == ARM


@pytest.mark.parametrize("how", [{"drop": True}, {"status": 504}])
def test_a_slack_post_that_is_stored_after_28_seconds_is_not_repeated(world, how):
    pr = world.pull(RED)
    world.slack.store_late("postMessage", 28, **how)
    for _ in range(2):
        world.notify(pr)
    world.clock.advance(60)
    assert world.notify(pr).problems == ()
    assert world.arm.notified == ["S00000ARM"]


def renamed(world, **changes):
    rules = RULES.replace("  arm:\n", "  ethos:\n")
    for old, new in changes.items():
        rules = rules.replace(old, new)
    world.repo.commit({"owners.yaml": rules})


def test_a_team_s_new_name_repeats_no_ping_and_keeps_its_mute(world):
    world.play(GREEN, *2 * [{"nightly": OTHER_CAUSE["unittest"]}])
    pr = world.pull(RED)
    world.notify(pr)
    pr.comment("arm-one", "/router mute arm")
    world.notify(pr)
    renamed(world)
    for _ in range(2):
        assert reason(world.notify(pr), "ethos") == "muted"
        world.play({"nightly": OTHER_CAUSE["unittest"]})
    pr.comment("arm-one", "/router unmute ethos")
    assert reason(world.notify(pr), "ethos", "slack") == "already_told"
    assert (world.pinged(), len(world.arm.messages), len(world.issues)) == (ARM * 2, 2, 1)


def test_other_people_who_take_a_team_s_paths_over_do_hear(world):
    pr = world.pull(RED)
    world.notify(pr)
    renamed(world, **{"arm-one, arm-two": "successor"})
    world.notify(pr)
    assert pr.notified == [*ARM, "@successor"]


def test_a_digest_to_a_channel_by_name_is_sent_once_a_day(world):
    world.repo.commit({"owners.yaml": RULES.replace("C00000ARM", '"#arm"')})
    world.catch_up_with_real_time()
    world.pull(RED).run.rerun(GREEN)
    world.trunk({"unittest": passed("=== 3 passed in 0.1s ===")})
    for _ in range(2):
        assert world.cli("digest", "--send").returncode == 0
    assert len(world.arm.messages) == 1


def test_hundreds_of_wrong_commands_get_one_answer_and_leave_room_for_pings(world):
    pr = world.pull(RED, fork="mallory")
    for number in range(520):
        pr.comment("pr-author", f"/router nonsense {number}")
    world.notify(pr)
    next(comment for comment in pr.comments if comment.author == "pr-author").delete()
    world.notify(pr)
    assert (sum(c.author == "router-bot" for c in pr.comments), pr.notified) == (2, ARM)


def test_near_the_rate_limit_pings_go_before_edits(world):
    fixed, red = world.pull(RED), world.pull({"other": failed(XNN_LOG)})
    world.notify(fixed)
    world.push(fixed, GREEN)
    world.github.budget = 90
    assert world.notify(fixed).retry_at
    world.notify(red)
    assert ("Resolved" in summary(fixed), red.notified) == (False, ["@xnn-one"])
    world.clock.advance(hours=1)
    world.notify(fixed)
    assert "Resolved" in summary(fixed)


def test_of_a_flood_of_failures_every_team_and_the_counts_are_kept():
    flood = [
        Failure(kind=Kind.TEST, test=f"t{n}", cause=f"c{n}", teams=("a",)) for n in range(9000)
    ]
    last = Failure(kind=Kind.TEST, test="last", cause="c0", teams=("b",))
    kept = bounded(JobResult(name="", commit="", state=JobState.FAILED), [*flood, last]).failures
    assert len(kept) <= MAX_FAILURES + 101
    assert (kept[-1], sum(1 + failure.omitted for failure in kept)) == (last, 9001)


def test_many_failed_jobs_share_the_room_of_a_few(world, monkeypatch):
    monkeypatch.setattr("router.triage.bounds.MAX_FAILURES", 20)

    def job(first):
        numbers = range(first, first + 100)
        return failed(log(*((f"{ARM_TEST}[{n}]", f"KeyError: '{word(n)}'") for n in numbers)))

    pr = world.pull({f"job-{n}": job(100 * n) for n in range(4 * FULL_JOBS)})
    failures = world.notify(pr).failures
    assert (len(failures), sum(1 + failure.omitted for failure in failures)) == (20 * 30, 2000)
    # The causes that were left out are not counted.
    assert ("- At least " in summary(pr), "at least " in said(world.arm.messages[0])) == (
        True,
        True,
    )


def test_past_its_room_a_reconcile_stores_only_the_logs_with_few_failures(world, monkeypatch):
    monkeypatch.setattr("router.sources.actions.reader.MAX_CACHED_IN_ALL", 250)
    many = failed(log(*((f"{ARM_TEST}[{number}]", "KeyError: 'x'") for number in range(200))))
    pr = world.pull({**{f"job-{number}": many for number in range(4)}, **RED})
    cache = ProcessCache()
    world.notify(pr, cache=cache)
    *large, small = (job.name for job in pr.run.jobs if cache.get(f"log/{NAME}/{job.id}@{READING}"))
    assert (len(large) <= 1, small) == (True, "unittest")


def test_a_log_with_a_flood_of_failures_waits_for_its_turn_and_no_other_does(world, monkeypatch):
    monkeypatch.setattr(floods, "FLOOD_FINDINGS", 10)
    monkeypatch.setattr(floods, "_turns", turns := Semaphore(0))
    tests = [(f"{ARM_TEST}[{number}]", "KeyError: 'x'") for number in range(11)]
    flooded, other = world.pull({"unittest": failed(log(*tests))}), world.pull(RED)
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(world.notify, flooded)
        world.notify(other)
        has_waited = not waiting.done()
        turns.release()
    assert (has_waited, other.notified, len(waiting.result().failures)) == (True, ARM, 11)
    assert sum(d.path.endswith(f"/{flooded.run.jobs[0].id}") for d in world.github.downloads) == 2


def test_what_was_left_out_of_trunk_s_flood_is_still_known_to_be_trunk_s(world):
    tests = [(f"{ARM_TEST}[{number}]", "KeyError: 'x'") for number in range(2500)]
    pr = world.pull(
        {"unittest": failed(log(*reversed(tests)))}, base={"unittest": failed(log(*tests))}
    )
    assert {failure.verdict for failure in world.notify(pr).failures} == {"broken_trunk"}
    assert "2,500 failures" in summary(pr)
