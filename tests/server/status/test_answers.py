"""Pings and their answers in a real browser, after events have reached the server."""

import pytest

from tests.fakes import passed, pending
from tests.server.harness import RULES, failure
from tests.server.status.on_call import GREEN, RED
from tests.server.test_buttons import click, press

BOTH = "GitHub and Slack"


def timeline(on_call, team="arm", **query):
    """The lines on one owner in a failure's page, without their times."""
    on_call.open(team=team, **query)
    return on_call.texts(f"article:has(h3:text('{team}')) .timeline li > :not(.hint)")


def figures(on_call, **query):
    """The count of pings and answers, and the median time to answer."""
    counts, waited = on_call.part("#activity > p.hint, #waited", **query)[::-1]
    return counts.partition(" in ")[0], waited


def test_each_ping_has_its_own_answer_and_time(on_call):
    pr = on_call.pull()
    on_call.world.wait(minutes=5)
    on_call.says(pr, "arm-owner", "/router ack the old note")
    assert "the old note" in on_call.open(state="acknowledged")

    on_call.world.wait(minutes=5)
    on_call.fails_anew(pr, "aten.mul.Tensor")
    assert timeline(on_call, state="waiting") == [f"Pinged on {BOTH}: no answer"]
    on_call.world.wait(hours=5)
    on_call.says(pr, "arm-owner", "/router ack")
    assert timeline(on_call)[0] == f"Pinged on {BOTH}: answered after 5h"
    assert figures(on_call) == ("4 pings and 2 answers", "2h 32m")


def test_an_answer_that_is_taken_back_no_longer_counts(on_call):
    pr = on_call.pull()
    ack = on_call.says(pr, "arm-owner", "/router ack")
    assert figures(on_call)[0] == "2 pings and 1 answer"
    ack.delete()
    on_call.tell(pr.event("reopened"))
    assert figures(on_call)[0] == "2 pings and 0 answers"


def test_a_mute_is_no_answer_and_shows_until_its_end(on_call):
    on_call.says(on_call.pull(), "arm-owner", "/router mute arm 2h")
    end = on_call.moment(hours=2)
    assert f"arm Muted by arm-owner, until {end}" in on_call.look(state="muted")[0]
    assert figures(on_call)[0] == "2 pings and 0 answers"
    assert timeline(on_call) == [f"Pinged on {BOTH}: no answer", f"Muted by arm-owner, until {end}"]
    on_call.world.wait(hours=2, minutes=1)
    assert "arm Waiting" in on_call.look()[0]


def test_a_snooze_shows_with_its_end_on_a_later_pull_request_too(on_call):
    first = on_call.pull(author="bumper")
    snooze = on_call.says(first, "arm-owner", "/router snooze 3d after the release")
    end = on_call.moment(days=3)
    assert f"arm Snoozed by arm-owner, until {end}" in on_call.look(state="snoozed")[0]
    first.close()
    on_call.tell(first.event("closed"))
    on_call.pull(author="bumper")
    assert f"until the snooze ends ({end})" in on_call.open(state="snoozed")
    assert on_call.link("snoozed", "#why").endswith(f"#issuecomment-{snooze.id}")
    on_call.world.wait(days=3, minutes=1)
    assert timeline(on_call, state="waiting") == [
        f"Pinged at the end of the snooze on {BOTH}: no answer"
    ]


def test_a_plain_reply_shows_as_a_reply(on_call):
    on_call.says(on_call.pull(), "arm-owner", "This is not ours. I am not looking at it.")
    assert "arm Replied by arm-owner" in on_call.look(state="replied")[0]
    assert "cknowledged" not in on_call.open()


def test_a_failure_s_page_lists_all_that_happened_in_order(on_call):
    on_call.rules(f"{RULES}    escalate: {{after: 4h}}\n")
    pr = on_call.pull({"unittest": failure("xnnpack")})
    on_call.world.wait(hours=5)
    on_call.says(pr, "xnnpack-owner", "Hm.")
    on_call.world.wait(minutes=10)
    handover = on_call.says(pr, "xnnpack-owner", "/router assign arm it is your pass")
    on_call.world.wait(minutes=20)
    on_call.says(pr, "arm-owner", "/router ack <b>looking</b>")
    given = ["Handed over to arm by xnnpack-owner", "it is your pass"]
    assert timeline(on_call, "xnnpack", state="handed_over") == [
        f"Pinged on {BOTH}: answered after 5h",
        f"Reminded on {BOTH}: answered after 1h",
        "Replied by xnnpack-owner",
        *given,
    ]
    assert timeline(on_call, "arm", state="acknowledged") == [
        *given,
        f"Pinged for the hand-over on {BOTH}: answered after 20m",
        "Acknowledged by arm-owner",
        "<b>looking</b>",
    ]
    assert on_call.link("Handed over", ".timeline").endswith(f"#issuecomment-{handover.id}")


def test_an_answer_shows_while_the_job_runs_again(on_call):
    pr = on_call.pull()
    pr.push()
    run = on_call.repo.run(pr, {"unittest": pending()})
    on_call.tell(pr.event("synchronize"))
    on_call.world.wait(minutes=7)
    on_call.says(pr, "arm-owner", "/router ack")
    assert "arm Not run again acknowledged by arm-owner" in on_call.look()[0]
    assert timeline(on_call)[0] == f"Pinged on {BOTH}: answered after 7m"
    on_call.world.wait(minutes=1)
    run.finish("unittest", passed())
    on_call.tell(run.event())
    assert figures(on_call) == ("2 pings and 1 answer", "7m")


@pytest.mark.parametrize(
    ("button", "state", "answers"), [("ack", "Acknowledged", 1), ("mute", "Muted", 0)]
)
@pytest.mark.parametrize("where", ["pull request", "issue"])
def test_a_button_in_slack_counts_as_its_command_does(on_call, where, button, state, answers):
    on_call.pull() if where == "pull request" else on_call.trunk(GREEN, RED, RED)
    on_call.world.wait(minutes=3)
    press(on_call.server, click(on_call.world, button))
    on_call.world.settle()
    _, answer = timeline(on_call, state=state.lower())
    assert answer.startswith(f"{state} by slack-user in Slack")
    assert figures(on_call)[0].startswith(f"2 pings and {answers} answer")


def test_a_team_s_new_name_takes_over_its_past_pings(on_call):
    past, pr = on_call.pull(author="dev"), on_call.pull(author="dev")
    past.close()
    on_call.tell(past.event("closed"))
    on_call.says(pr, "arm-owner", "/router ack")
    before = figures(on_call)
    assert before[0] == "4 pings and 1 answer"
    on_call.rules(RULES.replace("  arm:", "  ethos:"))
    on_call.tell(pr.event("reopened"))
    assert "ethos Acknowledged" in on_call.look()[0]
    assert figures(on_call) == figures(on_call, team="ethos") == before


def test_a_repository_s_new_name_takes_over_its_past_pings(on_call):
    past, pr = on_call.pull(author="dev"), on_call.pull(author="dev")
    on_call.says(pr, "arm-owner", "/router ack")
    past.close()
    on_call.tell(past.event("closed"))
    everywhere, old = figures(on_call, repo=""), on_call.repo.full_name
    on_call.world.github.rename(on_call.repo, "ci/renamed")
    on_call.tell(pr.event("reopened"))
    assert figures(on_call, repo="") == everywhere
    on_call.sweep(old)
    assert figures(on_call, repo="") == everywhere
    assert figures(on_call)[0] == "4 pings and 1 answer"
    assert (len(on_call.look()), on_call.look(repo=old)) == (1, [])


def test_a_ping_on_discord_shows_as_one_in_slack_does(on_call):
    slack = "slack: {channel: C00000000A1, mentions: [S00000000A1]}"
    on_call.rules(RULES.replace(slack, "discord: {webhook: arm}"))
    pr = on_call.pull()
    assert timeline(on_call) == ["Pinged on GitHub and Discord: no answer"]
    assert figures(on_call)[0] == "2 pings and 0 answers"
    on_call.world.discord.deleted = True
    on_call.fails_anew(pr, "aten.mul.Tensor")
    assert "not delivered to Discord" in on_call.look()[0]
    assert "Discord" in on_call.texts("#undelivered")[0]


@pytest.mark.parametrize(
    ("details", "ending"),
    [
        ({"draft": True}, "until it is ready for review"),
        ({"author": "arm-owner"}, "until someone calls them, or it is merged red"),
    ],
)
def test_a_silence_says_what_will_end_it(on_call, details, ending):
    on_call.pull(**details)
    assert ending in on_call.look()[0]
    assert ending in on_call.open()
