"""What `check --online` and `init` ask GitHub. They only ever read."""

import pytest

from router.onboarding.committers import CommitHistory, Committer
from router.onboarding.logins import CommitLogins
from router.sources.checkout import LoggedCommit
from tests.fakes import FakeGitHub, passed

NAME = "acme/widgets"
BASIC = {"contents": "read", "actions": "read", "issues": "write", "pull_requests": "write"}


@pytest.fixture
def github(monkeypatch):
    with FakeGitHub() as github:
        monkeypatch.setenv("GITHUB_API_URL", github.url)
        monkeypatch.delenv("GITHUB_TOKEN", raising=False)
        yield github
        assert [r for r in github.requests if r.method != "GET" and "/repos/" in r.path] == []


@pytest.fixture
def repo(github):
    repo = github.repo(NAME, files={"a.py": ""})
    repo.run(repo.commit(), {"test": passed()})
    return repo


def check(folder, rules):
    folder.write("owners.yaml", f"repository: {NAME}\n{rules}")
    return folder.run("check", "--online")


@pytest.mark.parametrize(
    ("rules", "granted", "status", "says"),
    [
        ("retry: true", {"actions": "write", "checks": "read"}, 0, []),
        ("retry: true", {"checks": "read"}, 1, ["error", "`actions: write`", "`retry: true`"]),
        ("", {"checks": "read"}, 0, ["warning", "`actions: write`", "only for `/router retry`"]),
        ("", {"actions": "write"}, 0, ["warning", "`checks: read`", "ran out of time"]),
        ("", {"actions": "write", "checks": "read", "issues": "read"}, 1, ["`issues: write`"]),
    ],
)
def test_an_app_is_told_each_permission_that_it_lacks(
    folder, github, repo, monkeypatch, rules, granted, status, says
):
    app, credentials = github.new_app()
    app.install(repo, permissions=BASIC | granted)
    for name, value in credentials.items():
        monkeypatch.setenv(name, value)
    done = check(folder, rules)
    assert (done.exit_code, len(done.stderr.splitlines())) == (status, bool(says))
    assert [text for text in says if text not in done.stderr] == []


@pytest.mark.parametrize("extra", [{}, {"checks": "read"}])
def test_a_token_s_reads_are_tried_and_its_writes_only_named(
    folder, github, repo, monkeypatch, extra
):
    monkeypatch.setenv("GITHUB_TOKEN", github.add_token(kind="actions", permissions=BASIC | extra))
    done = check(folder, "retry: true")
    assert done.exit_code == 0
    assert "actions: write" in done.stdout
    assert "checks: read" in done.stdout
    assert ("lacks `checks: read`" in done.stderr) == (not extra)
    assert "`actions: write`" in done.stderr.partition("Only a write can show")[2]


def regulars(github, warnings, *commits):
    environment = {"GITHUB_TOKEN": github.token, "GITHUB_API_URL": github.url}
    log = [LoggedCommit(sha, name, "x@example.com", ("gpu/a.py",)) for sha, name in commits] * 2
    history = CommitHistory(log, CommitLogins(NAME, environment, warnings.append).login)
    return history.regulars(["gpu"])


def test_github_gives_a_committer_s_login_and_unmasks_a_bot(github, repo):
    ada, bot = repo.commit(author="ada"), repo.commit(author="importer[bot]")
    found = regulars(github, warnings := [], (ada, "Ada"), (bot, "Importer"), ("f" * 40, "Local"))
    assert (found, warnings) == (
        (Committer("Ada", "ada", 2, 6), Committer("Local", None, 2, 6)),
        [],
    )


def test_a_refusal_costs_only_the_logins(github, repo):
    github.fail("GET", "/commits/", status=401, times=5)
    found = regulars(github, warnings := [], (repo.commit(), "Ada"), (repo.commit(), "Bo"))
    assert ([person.login for person in found], len(warnings)) == ([None, None], 1)
