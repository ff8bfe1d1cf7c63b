"""`check --online --send`: what it writes, and what it says worked."""

import pytest

from router.model.errors import RouterError
from tests.fakes import FakeGitHub, FakeSlack, expired, failed

NAME = "acme/widgets"
LOG = "=== short test summary info ===\nFAILED arm/test_add.py::test_add - KeyError: 'x'\n"


@pytest.fixture
def github(monkeypatch):
    with FakeGitHub() as github:
        monkeypatch.setenv("GITHUB_API_URL", github.url)
        monkeypatch.setenv("GITHUB_TOKEN", github.token)
        yield github


@pytest.fixture
def pull(github):
    repo = github.repo(NAME, files={"arm/test_add.py": ""})
    repo.run(pull := repo.open_pr(files={"a.py": ""}), {"unittest": failed(LOG)})
    return pull


def trial(folder, number, rules=""):
    folder.write("owners.yaml", f"repository: {NAME}\n{rules}")
    return folder.run("check", "--online", "--send", "--pr", str(number))


def test_it_posts_edits_and_reads_one_comment_and_reads_a_log(folder, pull):
    done = trial(folder, pull.number)
    (comment,) = pull.comments
    assert (done.exit_code, pull.notified) == (0, [])
    assert comment.body.startswith("Test message")
    assert "It was edited" in comment.body
    assert "as router-bot: posted, edited, read back\n" in done.stdout
    assert "found 1 failure, first arm/test_add.py::test_add - " in done.stdout


def test_the_repository_may_be_given_as_its_address(folder, pull):
    folder.write("owners.yaml", "version: 1")
    done = folder.run("check", "--online", "--repo", f"https://github.example/{NAME}.git")
    assert f"The online checks for {NAME} found no problem." in done.stdout
    assert folder.run("check", "--online", "--repo", "widgets").exit_code == 2


@pytest.fixture
def slack(monkeypatch):
    with FakeSlack() as slack:
        monkeypatch.setenv("SLACK_API_URL", slack.url)
        monkeypatch.setenv("SLACK_BOT_TOKEN", slack.token)
        yield slack


def slack_teams(*channels):
    team = "  t{0}: {{paths: [t{0}], slack: {{channel: {1.id}, mentions: [U0123456789]}}}}\n"
    return "teams:\n" + "".join(team.format(*each) for each in enumerate(channels))


def test_each_channel_gets_one_message_that_mentions_nobody(folder, pull, slack):
    shut, shared = slack.channel("shut", archived=True), slack.channel("shared")
    done = trial(folder, pull.number, slack_teams(shut, shared, shared))
    (message,) = shared.messages
    assert (message.text, message.edits, shared.notified) == (pull.comments[0].body, 1, [])
    assert f"Slack channel {shared.id}: posted, edited, read back\n" in done.stdout
    assert (done.exit_code, f"Slack channel {shut.id}: FAILED" in done.stdout) == (1, True)
    assert "Unarchive the channel" in done.stderr


def test_a_channel_without_credentials_is_a_problem(folder, pull, slack, monkeypatch):
    monkeypatch.delenv("SLACK_BOT_TOKEN")
    done = trial(folder, pull.number, slack_teams(slack.channel("arm")))
    assert (done.exit_code, "SLACK_BOT_TOKEN is not set. Set it" in done.stderr) == (1, True)


def test_the_owners_are_still_pinged_on_that_pull_request(folder, github, pull):
    trial(folder, pull.number, f"teams: {{arm: {{paths: [arm], cc: [{github.user('ada')}]}}}}")
    folder.run("notify", "--repo", NAME, "--pr", str(pull.number), "--owners=owners.yaml", "--send")
    assert (pull.notified, len(pull.comments)) == (["@ada"], 2)


@pytest.mark.parametrize(
    ("method", "path", "says", "fix"),
    [
        ("POST", "/comments", "router-bot: FAILED", "Grant the token `pull-requests: write`"),
        ("PATCH", "/comments", "posted, FAILED", "Grant the token `pull-requests: write`"),
        ("GET", "/logs", "log: FAILED", "Grant the token `actions: read`"),
    ],
)
def test_a_step_that_fails_gets_its_fix_and_the_other_places_are_tried(
    folder, github, pull, method, path, says, fix
):
    github.fail(method, path, 403, body={"message": "Resource not accessible"})
    done = trial(folder, pull.number)
    assert (done.exit_code, done.stdout.count("FAILED"), says in done.stdout) == (1, 1, True)
    assert fix in done.stderr


def test_a_comment_that_is_not_kept_is_a_problem(folder, github, pull):
    github.fail("PATCH", "/comments", 200, body={})
    done = trial(folder, pull.number)
    assert (done.exit_code, "posted, edited, FAILED" in done.stdout) == (1, True)


def test_a_lost_answer_leaves_one_comment(folder, github, pull, monkeypatch):
    monkeypatch.setattr("router.services.github.repository.SETTLE_SECONDS", 0)
    github.fail("POST", "/comments", 502, after=True)
    assert (trial(folder, pull.number).exit_code, len(pull.comments)) == (0, 1)


def test_an_expired_log_is_passed_over_and_never_called_read(folder, github):
    repo = github.repo(NAME, files={"a.py": ""})
    repo.run(pull := repo.open_pr(files={"b.py": ""}), {"old": failed(expired)})
    assert "log: not tried" in trial(folder, pull.number).stdout
    repo.run(pull, {"gone": failed(expired), "unittest": failed(LOG)})
    assert "log: read that of unittest" in trial(folder, pull.number).stdout


def test_nothing_is_written_without_all_three_options_or_to_the_wrong_place(folder, github, pull):
    with pytest.raises(RouterError, match="pulls/99"):
        trial(folder, 99)
    for options in (["--online", "--send"], ["--online", "--pr=1"], ["--send", "--pr=1"]):
        assert folder.run("check", *options).exit_code == 2
    github.repo("acme/fork", files={"a.py": ""}).open_pr(files={"b.py": ""})
    with pytest.raises(RouterError, match="--send is refused"):
        folder.run("check", "--online", "--send", "--pr=1", "--repo=acme/fork")
    assert {request.method for request in github.requests} == {"GET"}
