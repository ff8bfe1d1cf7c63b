"""Discord, through its real requests, against the fake."""

import json
import re

import pytest

from router.model.diagnostics import Diagnostics
from router.model.errors import RouterError
from router.rules import load_rules
from router.services.cache import ProcessCache
from tests.fakes import FakeDiscord, failed, passed
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    LOST_RUNNER,
    NAME,
    XNN_LOG,
    log,
    reason,
    summary,
    word,
)

ROLE, USER = "&123456789012345678", "223456789012345678"
SETTINGS = f'discord: {{webhook: arm, mentions: ["{ROLE}", {USER}]}}'


@pytest.fixture
def discord(world):
    with FakeDiscord(world.clock) as fake:
        yield fake


@pytest.fixture
def hook(world, discord):
    made = discord.webhook()
    world.environment["DISCORD_WEBHOOKS"] = f"other=https://chat.example/1/x\n arm={made.url}"
    world.rules(arm=SETTINGS, xnnpack="discord: arm", **{"dev-infra": "discord: arm"})
    return made


def sender(world):
    runtime = world.runtime()
    chats = runtime.chats(NAME, runtime.retry_policy(), Diagnostics())
    return next(chat for chat in chats if chat.where == "discord")


def test_a_team_is_pinged_once_for_each_cause_and_its_message_follows_the_failure(world, hook):
    pr = world.pull({"test": failed(ARM_LOG)})
    assert world.notify(pr).problems == world.notify(pr).problems == ()
    (first,) = hook.messages
    assert (hook.notified, first.edits) == ([ROLE, USER], 0)
    assert all(text in first.content for text in ("❌", ARM_TEST, "aten.abs.default", pr.html_url))

    world.push(pr, {"test": failed(log((ARM_TEST, "KeyError: stride")))})
    world.notify(pr)
    assert hook.notified == [ROLE, USER] * 2
    assert "a new failure" in hook.messages[1].content
    assert "KeyError" in first.content

    world.push(pr, {"test": passed()})
    world.notify(pr)
    assert (len(hook.messages), "✅ arm: resolved" in first.content) == (2, True)


def test_a_break_of_trunk_is_told_and_resolved(world, hook):
    world.play({"test": passed()}, {"test": failed(ARM_LOG)}, {"test": failed(ARM_LOG)})
    assert hook.notified == [ROLE, USER]
    assert world.issues[0].html_url in hook.messages[0].content
    world.play({"test": passed()}, {"test": passed()})
    assert ["resolved" in message.content for message in hook.messages] == [True]


def test_a_hand_over_pings_the_new_owner_once_with_the_error_and_the_note(world, hook):
    world.rules(xnnpack=SETTINGS)
    pr = world.pull({"test": failed(ARM_LOG)})
    world.notify(pr)
    pr.comment("arm-one", "/router assign xnnpack it is your partitioner")
    assert world.notify(pr).problems == world.notify(pr).problems == ()
    (message,) = hook.messages
    assert hook.notified == [ROLE, USER]
    assert all(text in message.content for text in ("aten.abs.default", "your partitioner"))


@pytest.mark.parametrize("ending", ["close", "merge"])
def test_a_pull_request_that_has_ended_is_no_longer_red_in_any_chat(world, hook, ending):
    pr = world.pull({"test": failed(ARM_LOG)})
    world.notify(pr)
    pr.close(merged=ending == "merge")
    world.notify(pr)
    for text in (hook.messages[0].content, world.arm.messages[0].text):
        assert f"arm: {ending}d" in text
        assert "❌" not in text


def test_text_from_a_log_or_title_is_inert_in_posts_and_edits(world, hook):
    hostile = "` @everyone <@999> <@&888> ``` **x** [a](https://evil.example) `"
    test = f"{ARM_TEST}[a](b)"
    pr = world.pull({"[job](x)": failed(log((test, f"ValueError: {hostile}")))}, title=hostile)
    world.notify(pr)
    pr.comment("arm-one", "/router ack <@999>")
    world.notify(pr)
    (message,) = hook.messages
    assert (message.edits, message.mentions, hook.notified) == (1, [ROLE, USER], [ROLE, USER])
    outside_code = re.sub("```.*?```|`[^`]*`", "", message.content, flags=re.DOTALL)
    assert not re.search("evil|everyone|999|888|`", outside_code)
    assert not re.search(r"\]\((?!https://github\.)", message.content)
    # The command could not be shown exactly.
    assert "Rerun" not in message.content


def test_the_fullest_message_fits_and_keeps_its_mentions_and_an_error(world, hook):
    ids = [str(10**19 + number) for number in range(40)]
    world.rules(arm=f"discord: {{webhook: arm, mentions: [{', '.join(ids)}]}}")
    errors = [
        (f"{ARM_TEST}_{n}{'🙂' * 200}", f"ValueError: {word(n)} {'x ' * 400}") for n in range(30)
    ]
    pr = world.pull({"job " * 50: failed(log(*errors))}, title="🙂" * 200)
    assert world.notify(pr).problems == ()
    assert hook.notified == ids
    assert all(text in hook.messages[0].content for text in ("ValueError", "29 more causes"))


@pytest.mark.parametrize("down", ["discord", "slack"])
def test_an_outage_of_one_chat_loses_no_ping_and_repeats_none(world, discord, hook, down):
    fake = discord if down == "discord" else world.slack
    fake.fail("POST", "webhooks|chat.postMessage", 503, times=None)
    pr = world.pull({"test": failed(ARM_LOG), "other": failed(LOST_RUNNER)})
    assert {problem.source.split()[0].lower() for problem in world.notify(pr).problems} == {down}
    fake.heal()
    assert world.notify(pr).problems == world.notify(pr).problems == ()
    assert (pr.notified, world.arm.notified, hook.notified) == (ARM, ["S00000ARM"], [ROLE, USER])
    assert (len(hook.messages), len(world.infra.messages)) == (2, 1)


def test_a_post_without_an_answer_is_repeated_only_by_the_next_reconcile(world, discord, hook):
    discord.fail("POST", "", after=True, drop=True)
    pr = world.pull({"test": failed(ARM_LOG)})
    (problem,) = world.notify(pr).problems
    assert (len(hook.messages), hook.url[-20:] in problem.message) == (1, False)
    world.notify(pr)
    world.notify(pr)
    assert (len(hook.messages), world.slept, pr.notified) == (2, [], ARM)


def test_the_announced_limit_is_kept_and_the_hidden_one_is_waited_out(world, discord, hook):
    chat = sender(world)
    for _ in range(32):
        chat.post(chat.plain_message("arm", "arm", "", [[["Hello"]]]), {})
    assert len(hook.messages) == 32
    assert [n for n, request in enumerate(discord.requests) if request.status == 429] == [30]


def test_a_long_rate_limit_puts_the_ping_off_until_it_ends(world, discord, hook):
    discord.fail("POST", "", 429, body={"retry_after": 900.5})
    pr = world.pull({"test": failed(ARM_LOG), "other": failed(XNN_LOG)})
    assert world.notify(pr).retry_at > world.clock().timestamp() + 900
    assert len(discord.requests) == 1
    world.clock.advance(901)
    world.notify(pr)
    assert len(hook.messages) == 2


def test_a_deleted_webhook_is_left_alone_and_its_successor_gets_the_ping(world, discord, hook):
    hook.deleted, cache = True, ProcessCache()
    pr = world.pull({"test": failed(ARM_LOG), "other": failed(XNN_LOG)})
    for _ in range(2):
        problems = world.notify(pr, cache=cache).problems
        assert ["make a new webhook" in problem.message for problem in problems] == [True] * 2
    assert len(discord.requests) == 1
    new = discord.webhook()
    world.environment["DISCORD_WEBHOOKS"] = f"arm={new.url}"
    world.notify(pr, cache=cache)
    assert new.notified == [ROLE, USER]


def test_a_deleted_message_is_not_posted_again(world, hook):
    pr = world.pull({"test": failed(ARM_LOG)})
    world.notify(pr)
    hook.messages.clear()
    world.push(pr, {"test": failed(ARM_LOG)})
    assert world.notify(pr).problems == world.notify(pr).problems == ()
    assert hook.messages == []


@pytest.mark.parametrize(
    ("pairs", "advice"),
    [
        ("other={url}", "Add `arm=https://…`"),
        ("{url}", "Add `arm=https://…`"),
        ("arm=discord.example/api/webhooks/1/x", "Add `arm=https://…`"),
        ("arm={url}x", "Check its address"),
        ("arm={forum}", "?thread_id="),
    ],
)
def test_a_wrong_address_is_reported_with_its_fix_and_never_shown(
    world, discord, hook, pairs, advice
):
    forum = discord.webhook(forum=True)
    world.environment["DISCORD_WEBHOOKS"] = pairs.format(url=hook.url, forum=forum.url)
    pr = world.pull({"test": failed(ARM_LOG)})
    (problem,) = world.notify(pr).problems
    assert (advice in problem.message, "/webhooks/" in problem.message) == (True, False)
    assert pr.notified == ARM


def test_a_trial_and_a_check_reach_a_thread_of_a_forum(world, discord, hook):
    forum = discord.webhook(forum=True)
    world.environment["DISCORD_WEBHOOKS"] = f"arm={forum.url}?thread_id=7"
    rules = load_rules(f"teams:\n  arm:\n    {SETTINGS}\n".encode(), "owners.yaml").rules
    assert list(sender(world).check(rules, pytest.fail)) == []
    assert list(sender(world).trial("arm", "One", "Two")) == ["posted", "edited", "read back"]
    assert [(message.content, message.thread) for message in forum.messages] == [("Two", "7")]
    forum.deleted = True
    assert [p.source for p in sender(world).check(rules, pytest.fail)] == [
        "Discord webhook arm of team arm"
    ]


def test_a_repository_that_the_server_does_not_list_gets_no_discord(world, discord, hook):
    outcome = world.notify(world.pull({"test": failed(ARM_LOG)}), slack_repositories=["a/b"])
    assert (reason(outcome, "arm", "discord"), discord.requests) == ("chat_off", [])


def test_the_commands_send_only_when_told_to_and_keep_the_address_secret(world, discord, hook):
    world.catch_up_with_real_time()
    pr = world.pull({"test": failed(ARM_LOG)}, base={"test": passed(), "x": failed(XNN_LOG)})
    dry = world.cli("notify", "--pr", pr.number, "--format", "discord")
    (message,) = json.loads(dry.stdout)["messages"]
    assert (message["channel"], discord.requests) == ("arm", [])
    sent = world.cli("notify", "--pr", pr.number, "--send", "--format", "json")
    assert any(n["discord"]["delivered"] for n in json.loads(sent.stdout)["notices"])
    assert hook.url[-20:] not in dry.stdout + sent.stdout + sent.stderr + summary(pr)


def test_the_digest_goes_out_with_no_mention(world, hook):
    world.catch_up_with_real_time()
    world.play({"test": passed()}, {"test": failed(ARM_LOG)}, {"test": failed(ARM_LOG)})
    done = world.cli("digest", "--send", SLACK_BOT_TOKEN="")
    assert (done.returncode, done.stderr) == (0, "")
    assert ("CI digest" in hook.messages[-1].content, hook.messages[-1].mentions) == (True, [])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("discord: https://chat.example/api/webhooks/1/hidden", "The address is a secret"),
        ("discord: {mentions: [1]}", "has no `webhook`"),
        ("discord: {webhook: arm, mentions: [everyone]}", "not a Discord id"),
        ("discord: {webhook: arm, mentions: [&123456789012345678]}", "quotes"),
        (f"discord: {{webhook: arm, mentions: {list(range(41))}}}", "at most 40"),
    ],
)
def test_a_wrong_setting_is_refused(line, complaint):
    with pytest.raises(RouterError, match=complaint) as caught:
        load_rules(f"teams:\n  arm:\n    paths: [a]\n    {line}\n".encode(), "owners.yaml")
    assert "hidden" not in str(caught.value)
