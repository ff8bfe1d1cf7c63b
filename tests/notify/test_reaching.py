"""Pings that the usual way would lose or repeat: locks, GitHub teams and channels given by name."""

from pathlib import Path

import pytest

from router.services.installation import manual_url
from tests.fakes import failed, passed
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, QNN_TEST, RULES, log, said, summary

RED = {"test": failed(ARM_LOG)}
OTHER_CAUSE = {"test": failed(log((ARM_TEST, "KeyError: stride")))}
QNN = {"test": failed(log((QNN_TEST, "ValueError: no kernel")))}


@pytest.fixture
def actions(world):
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions")
    return world


def twice(world, pr):
    assert world.notify(pr).problems == world.notify(pr).problems == ()


def test_the_owners_of_a_locked_pull_request_hear_once_in_an_issue(actions):
    pr = actions.pull(RED)
    pr.is_locked = True
    twice(actions, pr)
    (issue,) = actions.issues
    assert (f"#{pr.number}" in issue.title, ARM_TEST in issue.body) == (True, True)
    assert (issue.notified, actions.arm.notified) == (ARM, ["S00000ARM"])

    actions.push(pr, OTHER_CAUSE)
    twice(actions, pr)
    assert (actions.issues, issue.notified) == ([issue], ARM * 2)

    pr.is_locked = False
    twice(actions, pr)
    assert "KeyError" in summary(pr)
    assert (actions.pinged(), actions.arm.notified) == (ARM * 2, ["S00000ARM"] * 2)


def test_the_issue_follows_its_pull_request_and_stays_closed_once_closed(actions):
    pr = actions.pull(QNN)
    pr.is_locked = True
    actions.notify(pr)
    (issue,) = actions.issues
    issue.close(by="qnn-one")
    actions.push(pr, QNN)
    twice(actions, pr)
    actions.push(pr, {"test": passed()})
    twice(actions, pr)
    assert (issue.state, "✅" in issue.body, actions.pinged()) == ("closed", True, ["@qnn-one"])


def test_a_later_ping_moves_to_an_issue_when_the_lock_comes_after_the_summary(actions):
    pr = actions.pull(RED)
    actions.notify(pr)
    pr.is_locked = True
    actions.push(pr, OTHER_CAUSE)
    twice(actions, pr)
    pr.is_locked = False
    twice(actions, pr)
    assert (pr.notified, [issue.notified for issue in actions.issues]) == (ARM, [ARM])


def test_with_issues_off_and_no_pull_request_to_comment_on_slack_hears_once(actions):
    actions.repo.has_issues = False
    for _ in range(3):
        actions.trunk(RED)
        actions.notify()
    assert actions.arm.notified == ["S00000ARM"]


def test_with_issues_off_a_lock_is_reported_and_slack_hears_once(actions):
    actions.repo.has_issues = False
    pr = actions.pull(RED)
    pr.is_locked = True
    for _ in range(2):
        (problem,) = actions.notify(pr).problems
        assert "Unlock" in problem.message
    assert (pr.notified, actions.arm.notified) == ([], ["S00000ARM"])
    pr.is_locked = False
    twice(actions, pr)
    assert pr.notified == ARM


@pytest.mark.parametrize(
    ("cc", "deputies"),
    [
        ("[acme/qnn]", ["@infra-one"]),
        ("[acme/qnn]\n    escalate: {after: 1d, cc: [qnn-lead]}", ["@qnn-lead"]),
        ("[acme/qnn, qnn-one]", []),
        ("[acme/qnn]\n    slack: C00000XNN", []),
    ],
)
def test_people_stand_in_for_a_team_that_the_actions_token_cannot_reach(actions, cc, deputies):
    actions.repo.commit({"owners.yaml": RULES.replace("[qnn-one]", cc)})
    pr = actions.pull(QNN)
    twice(actions, pr)
    assert [h for h in pr.notified if h not in ("@acme/qnn", "@qnn-one")] == deputies
    assert ("please pass this on" in summary(pr)) == bool(deputies)


def test_a_ping_that_can_reach_nobody_is_a_problem(actions):
    rules = RULES.replace("[qnn-one]", "[acme/qnn]").replace("[infra-one]", "[acme/infra]")
    actions.repo.commit({"owners.yaml": rules})
    (problem,) = actions.notify(actions.pull(QNN)).problems
    assert "@acme/qnn made with the Actions token notifies nobody" in problem.message


def test_a_post_without_an_answer_is_found_in_a_channel_given_by_name(world):
    world.repo.commit({"owners.yaml": RULES.replace("C00000ARM", '"#arm"')})
    pr = world.pull(RED)
    world.slack.fail("POST", "chat.postMessage", after=True, drop=True)
    assert world.notify(pr).problems
    twice(world, pr)
    assert world.arm.notified == ["S00000ARM"]


@pytest.mark.parametrize(
    ("manual", "text"), [("https://docs.example", "docs.example/pinged.md"), (None, "/router ack")]
)
def test_every_ping_says_where_to_learn_why(world, manual, text):
    pr = world.pull(RED)
    world.notify(pr, manual_url=manual)
    world.push(pr, OTHER_CAUSE)
    world.notify(pr, manual_url=manual)
    posts = [*map(said, world.arm.messages), *(comment.body for comment in pr.comments)]
    assert [text in post for post in posts] == [True] * 4


def test_the_action_knows_its_manual_by_where_the_runner_put_it():
    source = Path("/w/_actions/acme/owner-router/releases/v2/router/services/installation.py")
    assert manual_url(source) == "https://github.com/acme/owner-router/blob/releases/v2/docs"
