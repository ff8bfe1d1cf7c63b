"""Commands in comments, Slack's buttons, acknowledgement and escalation."""

import pytest

from router.model.ledger import Click
from tests.fakes import failed, passed
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, NAME, RULES, log, reason, said, summary

RED = {"unittest": failed(ARM_LOG)}
OTHER_CAUSE = {"unittest": failed(log((ARM_TEST, "KeyError: 'other'")))}


@pytest.fixture
def pr(world):
    world.repo.permissions["maintainer"] = "write"
    world.rules(arm="escalate: {after: 24h, cc: [arm-lead]}")
    pull = world.pull(RED)
    world.notify(pull)
    pull.notified.clear()
    return pull


@pytest.mark.parametrize(
    ("who", "text"),
    [
        ("arm-one", "/router ack fix is coming"),
        ("ARM-ONE", "Thanks.\r\n  /Router ACK Arm fix is coming\r\n"),
        ("maintainer", "/router ack arm fix is coming"),
        ("maintainer", "/router ack fix is coming"),
    ],
)
def test_an_ack_is_shown_everywhere_and_gets_one_reaction(world, pr, who, text):
    comment = pr.comment(who, text)
    world.notify(pr)
    writes = len(world.writes())
    world.notify(pr)
    for shown in (summary(pr), said(world.arm.messages[0])):
        assert f"`{who.lower()}` is on it: `fix is coming`" in shown.lower()
    assert len(comment.reactions) == 1
    assert len(world.writes()) == writes


@pytest.mark.parametrize(
    ("who", "text"),
    [
        ("stranger", "/router ack arm"),
        ("stranger", "/router mute arm"),
        ("stranger", "/router ping arm"),
        ("stranger", "/router nonsense"),
        ("xnn-one", "/router mute arm"),
        ("pr-author", "/router mute arm"),
        ("maintainer", "> /router mute arm"),
        ("maintainer", "```\n/router mute arm\n```"),
    ],
)
def test_a_command_without_the_right_or_in_a_quote_is_ignored(world, pr, who, text):
    writes = len(world.writes())
    pr.comment(who, text)
    world.notify(pr)
    assert len(world.writes()) == writes


def test_a_member_of_a_listed_github_team_may_speak_for_it(world):
    world.github.team("acme/arm", ["member"])
    world.repo.commit({"owners.yaml": RULES.replace("arm-two", "acme/arm")})
    pr = world.pull(RED)
    pr.comment("member", "/router mute arm")
    assert reason(world.notify(pr), "arm") == "muted"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("/router", "no such command"),
        ("/router silence @victim", "no such command"),
        ("/router mute amr", "Did you mean `arm`"),
        ("/router mute arm soon", "`90m`"),
    ],
)
def test_a_wrong_command_is_answered_once_with_the_usage(world, pr, text, hint):
    pr.comment("maintainer", text)
    world.notify(pr)
    world.notify(pr)
    _, _, answer = pr.comments
    assert hint in answer.body
    assert "/router unmute TEAM" in answer.body
    assert answer.mentions == []


def test_a_mute_holds_for_the_pull_request_until_it_is_lifted(world, pr):
    pr.comment("arm-one", "/router mute arm")
    world.push(pr, OTHER_CAUSE)
    world.clock.advance(days=30)
    assert reason(world.notify(pr), "arm") == "muted"
    assert (pr.notified, len(world.arm.messages)) == ([], 1)
    pr.comment("arm-two", "/router unmute arm")
    world.notify(pr)
    assert (pr.notified, len(world.arm.messages)) == (ARM, 2)


def test_a_mute_expires_and_says_when(world, pr):
    comment = pr.comment("arm-one", "/router mute arm 2h")
    world.push(pr, OTHER_CAUSE)
    world.clock.advance(hours=1)
    assert world.notify(pr).reports[0].ledger.wake_at == comment.created_at.timestamp() + 7200
    assert pr.notified == []
    world.clock.advance(hours=1)
    world.notify(pr)
    assert pr.notified == ARM


def test_the_author_may_ask_for_a_ping_once_and_a_maintainer_each_time(world, pr):
    for who, total in (("pr-author", 1), ("pr-author", 1), ("maintainer", 2), ("maintainer", 3)):
        pr.comment(who, "/router ping arm")
        world.notify(pr)
        world.notify(pr)
        assert (pr.notified, len(world.arm.messages)) == (ARM * total, 1 + total)


def test_a_team_without_failures_can_be_asked_to_look(world, pr):
    pr.comment("pr-author", "/router ping xnnpack")
    world.notify(pr)
    assert (pr.notified, world.xnn.notified) == (["@xnn-one"], ["U00000XNN"])


def test_silence_is_escalated_once(world, pr):
    pr.comment("pr-author", "Anyone?")
    for hours, notified in ((23, []), (2, ["@arm-lead"]), (48, ["@arm-lead"])):
        world.clock.advance(hours=hours)
        report = world.notify(pr).reports[0]
        assert pr.notified == notified
        assert (report.ledger.wake_at is None) == bool(notified)
    assert "nobody has answered" in world.arm.messages[1].text
    assert len(world.arm.messages) == 2


@pytest.mark.parametrize(
    "answer",
    [
        lambda world, pr: pr.comment("arm-two", "Looking."),
        lambda world, pr: world.push(pr, {"unittest": passed()}),
        lambda world, pr: pr.close(),
        lambda world, pr: world.rules(),
    ],
)
def test_a_reply_a_fix_a_close_or_no_rule_means_no_escalation(world, pr, answer):
    answer(world, pr)
    world.clock.advance(hours=25)
    world.notify(pr)
    assert (pr.notified, len(world.arm.messages)) == ([], 1)


def test_an_owner_s_comment_from_before_the_ping_is_no_acknowledgement(world):
    pr = world.pull(RED)
    pr.comment("arm-one", "Nice idea.")
    world.notify(pr)
    world.notify(pr)
    assert "is on it" not in summary(pr)


def test_buttons_are_shown_only_where_a_server_takes_them(world, pr):
    assert "Acknowledge" not in said(world.arm.messages[0])
    world.notify(pr, buttons=True)
    buttons = world.arm.messages[0].blocks[-1]["elements"]
    assert [button["action_id"] for button in buttons] == ["ack", "mute"]
    assert NAME in buttons[0]["value"]


@pytest.mark.parametrize(("channel", "counts"), [("C00000ARM", True), ("C00000XNN", False)])
def test_a_click_counts_only_from_the_team_s_channel_and_is_kept(world, pr, channel, counts):
    at = int(world.clock().timestamp())
    click = Click(action="mute", number=pr.number, team="arm", user="sam", channel=channel, at=at)
    world.notify(pr, clicks=[click])
    world.push(pr, OTHER_CAUSE)
    world.notify(pr)
    assert ("`sam` is on it" in summary(pr)) == counts
    assert pr.notified == ([] if counts else ARM)


def test_an_answer_to_an_earlier_cause_does_not_stop_a_later_one_s_escalation(world, pr):
    pr.comment("arm-one", "Looking.")
    world.push(pr, OTHER_CAUSE)
    world.notify(pr)
    world.clock.advance(hours=25)
    world.notify(pr)
    assert pr.notified == [*ARM, "@arm-lead"]
    assert "cc @arm-one @arm-two" in summary(pr)
