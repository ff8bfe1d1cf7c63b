"""`setup`: the manifest flow, and where the credentials go."""

import html
import json
import os
import re
import stat
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
import yaml

from router.action.steps import run_action
from router.cli.saved import read_saved, save
from router.model.errors import RouterError
from router.server.events import ACTIONS
from tests.fakes import FakeDiscord, failed
from tests.fakes.github.manifest_flow import FakeGitHubSite
from tests.server.status.browser import CHROMIUM, chromium

NAME = "acme/widgets"
SERVER = "https://router.example"
BASIC = {
    **dict.fromkeys(("actions", "checks", "contents", "metadata"), "read"),
    **dict.fromkeys(("issues", "pull_requests"), "write"),
}
ARM_LOG = "=== short test summary info ===\nFAILED arm/test_add.py::test_add - KeyError: 3\n"
SLACK_TEAM = "teams: {arm: {paths: [arm], cc: [ada], slack: C0123456789}}"


@pytest.fixture
def saved(tmp_path, monkeypatch):
    # Commands add the file's variables to the environment.
    kept = {n: v for n, v in os.environ.items() if not re.match("GITHUB_|SLACK_|DISCORD_", n)}
    monkeypatch.setattr(os, "environ", kept)
    monkeypatch.setenv("OWNER_ROUTER_CREDENTIALS", str(path := tmp_path / "config/router.env"))
    return path


@pytest.fixture
def github(saved, folder, monkeypatch):
    with FakeGitHubSite() as github:
        github.repo(NAME, files={"a.py": ""})
        github.organisations.add("acme")
        monkeypatch.setenv("GITHUB_API_URL", github.url)
        monkeypatch.setenv("GITHUB_TOKEN", github.token)
        folder.write("owners.yaml", f"repository: {NAME}")
        yield github


def submit(page):
    """Sends a page's form, as a browser would."""
    action = html.unescape(re.search('action="(.*?)"', page.text)[1])
    fields = re.findall('name="(.*?)" value="(.*?)"', page.text)
    return requests.post(action, {name: html.unescape(value) for name, value in fields})


def click_through(address):
    page = requests.get(address)
    while "<form" in page.text:
        page = submit(page)


@pytest.fixture
def setup(github, folder, monkeypatch):
    def run(*arguments, rules="", person=click_through):
        folder.write("owners.yaml", f"repository: {NAME}\n{rules}")
        monkeypatch.setattr("webbrowser.open", person)
        return folder.run("setup", *arguments)

    return run


@pytest.mark.parametrize(
    ("rules", "codeowners", "more"),
    [
        ("", "* @ada", {}),
        ("retry: true", "", {"actions": "write"}),
        ("incidents: false", "", {"issues": "read"}),
        ("checks: [farm]", "", {"statuses": "read"}),
        ("teams: {arm: {paths: [arm], cc: [acme/arm]}}", "", {"members": "read"}),
        ("teams: {arm: {paths: [arm], cc: [a], members: [acme/arm]}}", "", {"members": "read"}),
        ("", "* @acme/all", {"members": "read"}),
        ("codeowners: false", "* @acme/all", {}),
    ],
)
def test_the_app_gets_exactly_the_permissions_of_the_rules(
    setup, github, folder, rules, codeowners, more
):
    folder.write("CODEOWNERS", codeowners)
    assert setup(rules=rules).exit_code == 0
    ((owner, manifest),) = github.manifests
    assert (owner, manifest["default_permissions"]) == ("acme", BASIC | more)
    assert not {"hook_attributes", "default_events"} & set(manifest)


@pytest.mark.parametrize(("rules", "outside"), [("", False), ("checks: [farm]", True)])
def test_a_server_s_app_gets_a_webhook_with_the_events_that_it_reads(setup, github, rules, outside):
    github.organisations.clear()
    assert setup("--server", f"{SERVER}/", rules=rules).exit_code == 0
    ((owner, manifest),), (app,) = github.manifests, github.apps.values()
    assert (owner, manifest["hook_attributes"]) == (None, {"url": f"{SERVER}/webhook/github"})
    of_checks = {"check_run", "status"}
    expected = set(ACTIONS) | of_checks if outside else set(ACTIONS) - of_checks
    assert set(manifest["default_events"]) == expected
    assert (read_saved()["GITHUB_WEBHOOK_SECRET"], github.secrets) == (app.webhook_secret, {})


def test_the_action_s_secrets_and_the_file_both_sign_in_as_the_app(
    setup, github, folder, saved, monkeypatch
):
    done = setup()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert github.token not in saved.read_text()
    assert "PRIVATE KEY" not in done.output
    monkeypatch.delenv("GITHUB_TOKEN")
    from_file = folder.run("check", "--online")
    saved.unlink()
    for name in ("APP_ID", "APP_PRIVATE_KEY"):
        monkeypatch.setenv(f"GITHUB_{name}", github.secrets[f"OWNER_ROUTER_{name}"])
    assert (from_file.exit_code, folder.run("check", "--online").exit_code) == (0, 0)


def test_credentials_in_the_environment_keep_the_whole_file_out(github, folder):
    save({"GITHUB_APP_ID": "1", "GITHUB_APP_PRIVATE_KEY": "bad", "SLACK_BOT_TOKEN": "xoxb-1"})
    assert folder.run("check", "--online").exit_code == 0
    assert "SLACK_BOT_TOKEN" not in os.environ


@pytest.mark.parametrize("server", [(), ("--server", SERVER)])
def test_slack_s_form_is_filled_in_and_a_second_run_stores_its_token(
    setup, github, monkeypatch, server
):
    link = re.search(r"https://api\.slack\.com/\S+", setup(*server, rules=SLACK_TEAM).stdout)[0]
    manifest = json.loads(dict(parse_qsl(urlsplit(link).query))["manifest_json"])
    assert "chat:write" in manifest["oauth_config"]["scopes"]["bot"]
    assert (f"{SERVER}/webhook/slack" in str(manifest)) == bool(server)
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1")
    assert (setup(*server, rules=SLACK_TEAM).exit_code, len(github.manifests)) == (0, 1)
    assert read_saved()["SLACK_BOT_TOKEN"] == "xoxb-1"
    assert read_saved().get("SLACK_REPOSITORIES") == (NAME if server else None)
    assert github.secrets.get("SLACK_BOT_TOKEN") == (None if server else "xoxb-1")


def test_a_second_repository_on_the_server_may_use_the_chats_too(setup, github):
    github.repo("acme/gadgets", files={"a.py": ""})
    for repo in (NAME, "acme/gadgets", "acme/gadgets"):
        assert setup("--server", SERVER, "--repo", repo, rules=SLACK_TEAM).exit_code == 0
    assert read_saved()["SLACK_REPOSITORIES"] == f"{NAME},acme/gadgets"


def test_a_request_without_the_state_gets_nothing_and_spoils_nothing(setup, github):
    answers = []

    def person(address):
        origin = address.partition("?")[0]
        answers.extend(requests.get(origin + query) for query in ("", "?code=1&state=é"))
        click_through(address)

    assert setup(person=person).exit_code == 0
    assert [(a.status_code, "manifest" in a.text) for a in answers] == 2 * [(403, False)]


def test_the_key_is_saved_before_the_installation_and_secrets_wait_for_it(
    setup, github, monkeypatch
):
    pages, while_waiting = [], []

    def install(_seconds):
        while_waiting.append(("GITHUB_APP_PRIVATE_KEY" in read_saved(), dict(github.secrets)))
        submit(pages[0])

    monkeypatch.setattr("router.cli.setup.sleep", install)
    done = setup(person=lambda address: pages.append(submit(submit(requests.get(address)))))
    assert (done.exit_code, while_waiting, len(github.secrets)) == (0, [(True, {})], 2)
    assert pages[0].url in done.stdout


def test_a_refused_code_says_how_to_start_again(setup, github):
    github.fail("POST", "/conversions", 404)
    with pytest.raises(RouterError, match="Delete the App on GitHub, and run setup again"):
        setup()
    assert setup().exit_code == 0


def test_no_app_is_made_whose_key_could_not_be_stored(setup, github, folder, monkeypatch):
    folder.touch("config")
    with pytest.raises(RouterError, match=r"router\.env"):
        setup()
    monkeypatch.setenv("GITHUB_TOKEN", github.add_token(permissions={"contents": "read"}))
    with pytest.raises(RouterError, match="may not manage the secrets"):
        setup()
    assert setup("--server", "https://localhost:8080").exit_code == 2
    assert github.manifests == []


def test_an_action_that_has_posted_keeps_its_ledger(setup, github):
    github.repo(NAME).commit({".github/workflows/owner-router.yml": "with:\n  send: true\n"})
    with pytest.raises(RouterError, match="bot_logins"):
        setup()
    assert setup(rules='bot_logins: ["github-actions[bot]"]').exit_code == 0
    assert (setup().exit_code, len(github.manifests)) == (0, 1)


@pytest.mark.parametrize("line", [b"A", b"A='b", b"A B=c", b"A=\xff", b"A=\0", b"=b"])
def test_a_bad_line_of_the_file_is_named_and_not_shown(saved, line):
    saved.parent.mkdir()
    saved.write_bytes(b"# Mine.\r\n" + line)
    with pytest.raises(RouterError, match=r"router\.env:2: write this line as NAME='value'\.$"):
        read_saved()


def test_any_one_line_value_survives_the_file(saved):
    save(variables := {"A": "a\\nb", "B": "it's #1=$x", "C": "é"})
    assert read_saved() == variables


def test_the_manual_s_steps_lead_to_a_team_s_ping_by_the_action(github, folder, monkeypatch):
    repo, workflow = github.repo(NAME), folder.path / ".github/workflows/owner-router.yml"
    github.team("acme/arm", ["ada"])
    rules = f"repository: {NAME}\nteams: {{arm: {{paths: [arm], cc: [acme/arm], discord: arm}}}}"
    folder.write("owners.yaml", rules)
    folder.write(".github/workflows/ci.yml", "on: pull_request\njobs: {test: {}}")
    repo.run(pull := repo.open_pr(files={"a.py": "1"}), {"test": failed(ARM_LOG)})
    monkeypatch.setattr("webbrowser.open", click_through)
    with FakeDiscord() as discord:
        channel = discord.webhook()
        assert folder.run("init", "--action", f"acme/owner-router@{40 * 'a'}").exit_code == 0
        with monkeypatch.context() as one_command:
            one_command.setenv("DISCORD_WEBHOOKS", f"arm={channel.url}")
            assert folder.run("setup").exit_code == 0
        monkeypatch.delenv("GITHUB_TOKEN")
        trial = folder.run("check", "--online", "--send", "--pr", str(pull.number))
        assert (trial.exit_code, trial.stdout.count("posted, edited, read back")) == (0, 2)
        repo.commit({"owners.yaml": rules, "arm/test_add.py": ""})

        # What the runner would make of the workflow's inputs and the stored secrets.
        inputs = yaml.safe_load(workflow.read_text())["jobs"]["notify"]["steps"][-1]["with"]
        variables = {
            name: github.secrets[re.search(r"secrets\.(\w+)", inputs[key])[1]]
            for name, key in (
                ("GITHUB_APP_ID", "app-id"),
                ("GITHUB_APP_PRIVATE_KEY", "app-private-key"),
                ("DISCORD_WEBHOOKS", "discord-webhooks"),
            )
        }
        variables |= {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": NAME, "INPUT_SEND": "true"}
        run_action(variables | {"INPUT_TARGET": json.dumps({"pr": pull.number, "group": "1"})})
    assert (pull.notified, len(channel.messages)) == (["@acme/arm"], 2)


@pytest.mark.slow
@pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="chromium is not on PATH")
def test_in_a_browser_it_takes_two_clicks(github):
    command = [sys.executable, "-m", "router", "setup"]
    options = {"env": os.environ | {"BROWSER": "true"}, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process, chromium() as browser:
        try:
            page = browser.new_page()
            page.goto(process.stdout.readline().split()[-1])
            for button in ("Create GitHub App", "Install"):
                page.get_by_role("button", name=button).click()
            assert process.wait(30) == 0
        finally:
            process.kill()
    assert set(github.secrets) == {"OWNER_ROUTER_APP_ID", "OWNER_ROUTER_APP_PRIVATE_KEY"}
