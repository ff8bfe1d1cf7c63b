"""Slack's Acknowledge and Mute buttons."""

import time

import pytest

from router.model.marker import read_marker
from tests.fakes import passed
from tests.server.harness import ARM_ON_GITHUB, eventually, failure, slack_request


def pinged(world, server):
    pr, run = world.red_pr()
    server.deliver(run.event())
    world.settle()
    return pr


def click(world, action, channel=None):
    """What Slack sends for a press on the newest message in Arm's channel."""
    message = world.arm.messages[-1]
    (buttons,) = [block["elements"] for block in message.blocks if block["type"] == "actions"]
    (button,) = [button for button in buttons if button.get("action_id") == action]
    return {
        "type": "block_actions",
        "user": {"id": "U00000000C3", "username": "slack-user"},
        "channel": {"id": (channel or world.arm).id},
        "message": {"ts": message.ts},
        "actions": [button | {"action_ts": str(time.time())}],
    }


def press(server, payload):
    return server.post("/webhook/slack", *slack_request(payload))


def clicks_in(post):
    return [(each.action, each.team, each.user) for each in read_marker(post.body, "post").clicks]


def test_acknowledging_shows_in_the_summary(world, server):
    pr = pinged(world, server)
    response = press(server, click(world, "ack"))
    assert (response.status_code, response.text) == (200, "")
    world.settle()
    assert clicks_in(pr.comments[0]) == [("ack", "arm", "slack-user")]
    assert "slack-user" in pr.comments[0].body


def test_muting_silences_a_new_cause(world, server):
    pr = pinged(world, server)
    press(server, click(world, "mute"))
    world.settle()
    more = world.repo.run(pr, {"more": failure(operator="aten.mul.Tensor")}, "more")
    server.deliver(more.event())
    world.settle()
    assert "aten.mul.Tensor" in pr.comments[0].body
    assert pr.notified == [ARM_ON_GITHUB]


def test_an_incident_can_be_acknowledged(world, server):
    repo = world.new_repo("example/trunk")
    for outcome in (passed(), failure(), failure()):
        run = repo.run(repo.commit({"core.py": ""}), {"unittest": outcome})
    server.deliver(run.event())
    world.settle()
    press(server, click(world, "ack"))
    world.settle()
    assert clicks_in(repo.issues[0]) == [("ack", "arm", "slack-user")]


def test_a_click_from_another_channel_counts_for_nothing(world, server):
    pr = pinged(world, server)
    assert press(server, click(world, "mute", world.xnnpack)).status_code == 200
    world.settle()
    assert clicks_in(pr.comments[0]) == []
    more = world.repo.run(pr, {"more": failure(operator="aten.mul.Tensor")}, "more")
    server.deliver(more.event())
    world.settle()
    assert pr.notified == [ARM_ON_GITHUB] * 2


def test_unsigned_and_stale_requests_are_refused(world, server):
    pr = pinged(world, server)
    payload = click(world, "mute")
    body, headers = slack_request(payload)
    requests = [
        (body, {}),
        (body + "+", headers),
        (b"\xff", headers),
        (body, headers | {"X-Slack-Request-Timestamp": "noon"}),
        (body, headers | {"X-Slack-Request-Timestamp": "9" * 400}),
        (body, headers | {"X-Slack-Signature": "v0=é"}),
        slack_request(payload, secret="another-secret"),
        slack_request(payload, age=600),
        slack_request(payload, age=-600),
    ]
    assert {server.post("/webhook/slack", *each).status_code for each in requests} == {401}
    world.settle()
    assert clicks_in(pr.comments[0]) == []


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"type": "shortcut"}, 200),
        ({"channel": None}, 200),
        ({"actions": [{"action_id": "open"}]}, 200),
        ({"actions": [{"action_id": "ack", "value": "12"}]}, 400),
    ],
)
def test_other_interactions_store_no_click(world, server, changes, status):
    pr = pinged(world, server)
    assert press(server, click(world, "ack") | changes).status_code == status
    world.settle()
    assert clicks_in(pr.comments[0]) == []


def test_a_click_is_answered_at_once_outlasts_its_replica_and_cannot_be_replayed(cluster):
    first = cluster.serve()
    pr = pinged(cluster, first)
    request = slack_request(click(cluster, "ack"))
    cluster.github.fail("*", "", times=None)
    assert first.post("/webhook/slack", *request).status_code == 200
    first.kill()
    cluster.github.heal()

    # A click does not wait for other events.
    second = cluster.serve(group_wait=3600)
    assert second.post("/webhook/slack", *request).status_code == 401
    assert eventually(lambda: clicks_in(pr.comments[0])) == [("ack", "arm", "slack-user")]
    press(second, click(cluster, "mute"))
    eventually(lambda: len(clicks_in(pr.comments[0])) == 2)
