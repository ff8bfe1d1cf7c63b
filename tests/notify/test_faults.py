"""No ping is lost or repeated when GitHub or Slack misbehaves."""

import pytest

from router.model.errors import RouterError, ServiceError
from router.model.marker import read_marker
from tests.fakes import expired, failed
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    RULES,
    XNN_LOG,
    log,
    reason,
    summary,
)

RED = {"unittest": failed(ARM_LOG)}
TWO_TEAMS = {**RED, "other": failed(XNN_LOG)}
COMMENTS = r"/issues/\d+/comments"


def assert_pinged_once(world, pr):
    assert world.notify(pr).problems == ()
    assert (pr.notified, world.arm.notified) == (ARM, ["S00000ARM"])
    assert sum(comment.author == "router-bot" for comment in pr.comments) == 1


@pytest.mark.parametrize("fault", [{"status": 502}, {"drop": True}])
def test_a_comment_that_was_stored_despite_an_error_is_found(world, fault):
    pr = world.pull(RED)
    world.github.fail("POST", COMMENTS, after=True, **fault)
    assert world.notify(pr).problems == ()
    assert_pinged_once(world, pr)


def test_an_outage_of_github_holds_back_slack_and_loses_neither(world):
    pr = world.pull(RED)
    world.github.fail("POST", COMMENTS, times=None)
    outcome = world.notify(pr)
    assert outcome.retry
    assert "502" in outcome.problems[0].message
    world.github.heal()
    assert_pinged_once(world, pr)


@pytest.mark.parametrize(("method", "route"), [("POST", COMMENTS), ("GET", "/jobs$")])
@pytest.mark.parametrize("status", [403, 429])
def test_a_rate_limit_is_waited_out_as_told(world, method, route, status):
    pr = world.pull(RED)
    world.github.rate_limit(method, route, retry_after=17, status=status)
    assert world.notify(pr).problems == ()
    assert world.slept == [17]
    assert_pinged_once(world, pr)


def test_a_rate_limit_beyond_the_budget_is_not_slept_through(world):
    pr = world.pull(RED)
    world.github.rate_limit("GET", "/pulls/", retry_after=3000)
    with pytest.raises(ServiceError, match="run again in 3000 s"):
        world.notify(pr)
    assert world.slept == []
    assert_pinged_once(world, pr)


def test_trunk_that_cannot_be_listed_pings_nobody_on_a_guess(world):
    pr = world.pull(RED, base=RED)
    world.github.fail("GET", "/compare/", times=None)
    with pytest.raises(ServiceError):
        world.notify(pr)
    assert world.writes() == []


def test_a_trunk_log_that_cannot_be_fetched_pings_nobody_on_a_guess(world):
    base = world.trunk(RED)
    pr = world.pull(RED, base={})
    world.github.fail("GET", f"/jobs/{base.jobs[0].id}/logs", times=None)
    assert world.notify(pr).retry
    world.github.heal()
    assert world.verdicts(pr) == {ARM_TEST: "broken_trunk"}
    assert pr.notified == []


def test_a_download_that_breaks_off_is_repeated(world):
    pr = world.pull({"unittest": failed("filler\n" * 5000 + ARM_LOG)})
    world.github.cut_download()
    assert world.verdicts(pr) == {ARM_TEST: "new"}
    assert_pinged_once(world, pr)


def test_an_outage_of_storage_pings_nobody_until_the_log_is_read(world):
    pr = world.pull({"test-arm": failed(ARM_LOG)})
    world.github.storage.fail("GET", "", status=503, times=None)
    assert world.notify(pr).retry
    assert (pr.notified, world.infra.messages) == ([], [])
    world.github.heal()
    world.notify(pr)
    assert (pr.notified, world.arm.notified) == (ARM, ["S00000ARM"])


def test_an_expired_log_neither_pings_again_nor_counts_as_fixed(world):
    pr = world.pull({"test-arm": failed(ARM_LOG)})
    world.notify(pr)
    world.push(pr, {"test-arm": failed(expired)})
    pr.run.finish("other", failed(XNN_LOG))
    outcome = world.notify(pr)
    assert ("expired" in outcome.warnings[0], outcome.problems) == (True, ())
    assert not outcome.retry
    assert pr.notified == [*ARM, "@xnn-one"]
    assert "Fixed" not in summary(pr)


def test_the_summary_is_found_behind_150_comments(world):
    pr = world.pull(RED)
    for number in range(150):
        pr.comment("passer-by", f"Comment {number}")
    world.notify(pr)
    assert_pinged_once(world, pr)


def test_a_copied_marker_in_a_stranger_s_comment_counts_for_nothing(world):
    other = world.pull(RED)
    world.notify(other)
    pr = world.pull(RED)
    copy = pr.comment("stranger", summary(other).partition("\n")[0])
    pr.comment("stranger", "<!-- owner-router:v99 damaged -->")
    world.notify(pr)
    assert (pr.notified, copy.edits) == (ARM, 0)


def test_a_marker_below_the_first_line_of_the_bot_s_comment_counts_for_nothing(world):
    other = world.pull(RED)
    world.notify(other)
    pr = world.pull(RED)
    pr.comment("router-bot", "Quoting:\n" + summary(other).partition("\n")[0])
    world.notify(pr)
    assert pr.notified == ARM


@pytest.mark.parametrize(
    ("marker", "advice"), [("v1 AAAA", "Restore it"), ("v2 AAAA", "Upgrade this one")]
)
def test_a_marker_that_cannot_be_read_stops_rather_than_repeats(world, marker, advice):
    pr = world.pull(RED)
    pr.comment("router-bot", f"<!-- owner-router:{marker} -->\nText")
    with pytest.raises(RouterError, match=advice):
        world.notify(pr)
    assert world.writes() == []


def test_deleting_a_later_ping_repeats_nothing_and_deleting_the_summary_only_its_own(world):
    pr = world.pull(RED)
    world.notify(pr)
    pr.run.finish("other", failed(XNN_LOG))
    world.notify(pr)
    pr.run.finish("test-qnn", failed(log(("t.py::test_a", "KeyError: 'q'"))))
    world.notify(pr)
    pr.comments[2].delete()
    world.notify(pr)
    assert pr.notified == [*ARM, "@xnn-one", "@qnn-one"]
    pr.comments[0].delete()
    world.notify(pr)
    assert pr.notified.count("@xnn-one") == 1


def test_bot_logins_carry_the_ledger_over_a_change_of_token(world):
    pr = world.pull(RED)
    world.notify(pr)
    world.rules("bot_logins: [router-bot]")
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions")
    assert_pinged_once(world, pr)


def test_a_token_that_hides_its_name_is_told_what_to_add(world):
    world.environment["GITHUB_TOKEN"] = world.github.add_token("some-app[bot]", kind="app")
    (problem,) = world.notify(world.pull(RED)).problems
    assert 'bot_logins: ["some-app[bot]"]' in problem.message


def test_a_team_mention_with_the_actions_token_is_warned_of(world):
    world.repo.commit({"owners.yaml": RULES.replace("arm-two", "acme/arm")})
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions")
    pr = world.pull(RED)
    assert "@acme/arm made with the Actions token" in world.notify(pr).warnings[0]
    assert reason(world.notify(pr), "arm") == "already_told"


def test_a_slack_outage_delivers_the_rest_and_the_next_run_catches_up(world):
    pr = world.pull(RED)
    world.slack.fail("POST", "", status=503, times=None)
    for _ in range(2):
        assert world.notify(pr).retry
    assert pr.notified == ARM
    world.slack.heal()
    assert_pinged_once(world, pr)


def test_an_archived_channel_is_named_and_the_rest_is_delivered(world):
    pr = world.pull(TWO_TEAMS)
    world.arm.archived = True
    done = world.cli("notify", "--pr", pr.number, "--send")
    assert done.returncode == 1
    assert all(word in done.stderr for word in ("team arm", "C00000ARM", "is_archived"))
    assert "NOT DELIVERED" in done.stdout
    world.arm.archived = False
    assert world.cli("notify", "--pr", pr.number, "--send").returncode == 0
    assert (len(world.arm.messages), len(world.xnn.messages)) == (1, 1)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_a_refused_message_is_not_recorded_as_sent(world):
    pr = world.pull(RED)
    world.slack.fail_with("chat.postMessage", "invalid_blocks")
    assert "invalid_blocks" in world.notify(pr).problems[0].message
    assert_pinged_once(world, pr)


def test_slack_s_rate_limit_is_waited_out_a_bounded_number_of_times(world):
    pr = world.pull(RED)
    world.slack.fail_with("chat.postMessage", "ratelimited", times=5, retry_after=7)
    assert world.notify(pr).retry
    assert world.slept == [7, 7, 7]
    assert_pinged_once(world, pr)


def test_groups_and_people_get_their_own_form_of_mention(world):
    world.notify(world.pull(TWO_TEAMS))
    assert "<!subteam^S00000ARM>" in world.arm.messages[0].text
    assert "<@U00000XNN>" in world.xnn.messages[0].text


@pytest.mark.parametrize(
    "fault",
    [
        lambda world: world.slack.fail("POST", "postMessage", drop=True, after=True),
        lambda world: world.slack.fail_with("chat.postMessage", "internal_error", after=True),
        lambda world: world.github.fail(
            "PATCH", "/comments/", times=None, skip=len(world.arm.messages)
        ),
    ],
)
def test_a_post_whose_result_went_unrecorded_is_settled_from_history(world, fault):
    pr = world.pull(RED)
    for count in (1, 2):
        fault(world)
        assert world.notify(pr).problems
        world.github.heal()
        assert world.notify(pr).problems == ()
        assert len(world.arm.messages) == count
        world.push(pr, {"unittest": failed(log((ARM_TEST, "KeyError: 'next'")))})


def test_without_the_history_scope_a_doubtful_post_is_repeated_not_lost(world):
    world.slack.scopes = ["chat:write"]
    pr = world.pull(RED)
    world.slack.fail("POST", "postMessage", drop=True)
    world.notify(pr)
    assert_pinged_once(world, pr)


def test_a_deleted_slack_message_is_no_problem(world):
    pr = world.pull(RED)
    world.notify(pr)
    world.arm.messages.clear()
    pr.comment("arm-one", "On it")
    assert world.notify(pr).problems == ()
    assert world.arm.messages == []


def test_a_new_channel_gets_the_pings_that_the_archived_one_cannot(world):
    pr = world.pull(RED)
    world.notify(pr)
    world.arm.archived = True
    moved = world.slack.channel("arm-new", id="C00ARMNEW")
    world.repo.commit({"owners.yaml": RULES.replace("C00000ARM", moved.id)})
    world.push(pr, {"unittest": failed(log((ARM_TEST, "KeyError: 'next'")))})
    assert world.notify(pr).problems == ()
    assert moved.notified == ["S00000ARM"]


@pytest.mark.parametrize(
    ("fault", "wakes"),
    [
        (lambda world: world.slack.fail("POST", "", status=503, times=None), True),
        (lambda world: world.github.storage.fail("GET", "", status=503, times=None), True),
        (lambda world: setattr(world.arm, "archived", True), False),
    ],
)
def test_only_a_passing_fault_asks_the_schedule_to_come_back(world, fault, wakes):
    pr = world.pull(RED)
    fault(world)
    for _ in range(2):
        assert world.notify(pr).problems
        assert (read_marker(summary(pr), "summary").wake_at is not None) == wakes


def test_a_redirected_write_is_not_taken_for_done(world):
    world.github.fail("POST", COMMENTS, status=307)
    assert "has moved" in world.notify(world.pull(RED)).problems[0].message
