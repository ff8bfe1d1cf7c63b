"""Commands in comments, Slack's buttons, acknowledgement and escalation."""

import pytest

from router.model.ledger import Click
from tests.fakes import failed, passed
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, NAME, RULES, log, reason, said, summary

RED = {"unittest": failed(ARM_LOG)}
OTHER_CAUSE = {"unittest": failed(log((ARM_TEST, "KeyError: 'other'")))}


def reactions(comment):
    return [content for _, content in comment.reactions]


@pytest.fixture
def pr(world):
    world.repo.permissions["maintainer"] = "write"
    world.rules(arm="escalate: {after: 24h, cc: [arm-lead]}")
    pull = world.pull(RED)
    world.notify(pull)
    pull.notified.clear()
    return pull


def test_an_ack_is_shown_everywhere_and_gets_one_reaction(world, pr):
    comment = pr.comment("maintainer", "/router ack fix is coming")
    world.notify(pr)
    writes = len(world.writes())
    world.notify(pr)
    for shown in (summary(pr), said(world.arm.messages[0])):
        assert "`maintainer` is on it: `fix is coming`" in shown
    assert reactions(comment) == ["+1"]
    assert len(world.writes()) == writes


def test_many_strangers_commands_do_not_crowd_out_a_maintainer_s(world, pr):
    for number in range(31):
        pr.comment(f"stranger-{number}", "/router ack")
    pr.comment("maintainer", "/router mute arm")
    world.notify(pr)
    assert "Muted" in summary(pr)


def test_a_command_without_the_right_gets_one_reaction_and_nothing_else(world, pr):
    comment = pr.comment("stranger", "/router mute arm")
    world.notify(pr)
    writes = len(world.writes())
    world.notify(pr)
    assert (reactions(comment), len(world.writes())) == (["confused"], writes)
    assert (len(pr.comments), "Muted" in summary(pr)) == (2, False)


def test_a_refusal_is_shown_once_on_a_green_pull_request_too(world):
    pr = world.pull({"unittest": passed()})
    comment = pr.comment("stranger", "/router retry")
    world.notify(pr)
    world.notify(pr)
    assert (reactions(comment), len(world.writes())) == (["confused"], 1)


def test_a_member_of_a_listed_github_team_may_speak_for_it(world):
    world.github.team("acme/arm", ["member"])
    world.repo.commit({"owners.yaml": RULES.replace("arm-two", "acme/arm")})
    pr = world.pull(RED)
    pr.comment("member", "/router mute arm")
    assert reason(world.notify(pr), "arm") == "muted"


def test_a_wrong_command_is_answered_once_with_the_usage(world, pr):
    comment = pr.comment("maintainer", "/router silence @victim")
    world.notify(pr)
    world.notify(pr)
    _, _, answer = pr.comments
    assert "/router unmute TEAM" in answer.body
    assert (answer.mentions, reactions(comment)) == ([], ["confused"])


def test_a_hand_over_reaches_the_new_owner_s_channel_and_its_line_routes_the_next(world, pr):
    pr.comment("arm-one", "/router assign xnnpack your kernel")
    world.notify(pr)
    world.notify(pr)
    (old,), (new,) = world.arm.messages, world.xnn.messages
    assert (pr.notified, world.xnn.notified) == (["@xnn-one"], ["U00000XNN"])
    assert all(text in said(new) for text in ("❌", "Unknown operator", "your kernel"))
    assert ("❌" in said(old), "from arm to xnnpack" in said(old)) == (False, True)
    line = summary(pr).partition("next time, put `")[2].partition("`")[0]
    world.repo.commit({"owners.yaml": RULES.replace("paths: [backends/xnnpack]", line)})
    assert [failure.teams for failure in world.notify(world.pull(RED)).failures] == [("xnnpack",)]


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
        lambda world, pr: pr.comment("arm-lead", "/router ack"),
        lambda world, pr: world.push(pr, {"unittest": passed()}),
        lambda world, pr: pr.close(),
        lambda world, pr: world.rules(),
    ],
)
def test_an_ack_a_fix_a_close_or_no_rule_means_no_escalation(world, pr, answer):
    answer(world, pr)
    world.clock.advance(hours=25)
    world.notify(pr)
    assert (pr.notified, len(world.arm.messages)) == ([], 1)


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
    assert ("Muted by `sam`" in summary(pr)) == counts
    assert pr.notified == ([] if counts else ARM)
