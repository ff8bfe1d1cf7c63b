"""`owner-router setup`: makes the GitHub App, and puts its credentials where they are needed."""

import os
import re
import sys
import webbrowser
from pathlib import Path
from time import sleep

import click

from router.attribute import Ownership
from router.cli import options
from router.cli.check import repository_name
from router.cli.output import emit
from router.cli.saved import PATH_VARIABLE, read_saved, save, saved_path
from router.model.diagnostics import Diagnostics
from router.model.errors import NotFoundError, RouterError, ServiceError
from router.onboarding.manifest_flow import WAIT_SECONDS, run_manifest_flow
from router.onboarding.manifests import github_manifest, slack_link
from router.onboarding.permissions import needed_permissions
from router.onboarding.workflow import WORKFLOW_PATH
from router.reconcile import Runtime
from router.rules import Rules
from router.services.github import apps
from router.services.github.auth import ACTIONS_BOT
from router.services.github.repository import Repository
from router.sources.files import find_checkout, local_ownership

POLL_SECONDS = 1
# GitHub refuses a webhook on localhost.
_SERVER = re.compile(r"https://(?!localhost\b|127\.)[\w.-]+(:\d+)?(/[\w./~-]*)?")


@click.command()
@click.option(
    "--server",
    metavar="https://HOST",
    help="The public address of `owner-router serve`. Without it, the App is for the Action.",
)
@options.repo_option("Default: `repository:` in the rules, or the git remote.")
@options.owners_option
@options.repo_root_option
def setup(
    server: str | None, repo: str | None, owners: Path | None, repo_root: Path | None
) -> None:
    """Make the GitHub App that the rules need, in your browser.

    Its credentials go to a file that only you can read, which the other commands use. For the
    Action they also become secrets of the repository. Needs your own GITHUB_TOKEN, which is not
    stored. Running it again makes no second App, and does what is left.
    """
    if server and not _SERVER.fullmatch(server):
        raise click.UsageError("--server takes an https:// address that GitHub can reach.")
    server = server and server.rstrip("/")
    ownership = local_ownership(owners, repo_root)
    rules = ownership.rules
    repo = repository_name(repo, rules, find_checkout(owners, repo_root)[1])
    if not os.environ.get("GITHUB_TOKEN"):
        raise RouterError("Give your token: GITHUB_TOKEN=$(gh auth token) owner-router setup")
    own = {name: os.environ.get(name, "") for name in ("GITHUB_TOKEN", "GITHUB_API_URL")}
    runtime = Runtime(environment=own)
    repository = runtime.repository(repo)

    # GitHub hands the App's key over only once, so all that can fail is tried before it is made.
    key = None if server else apps.secrets_key(repository)
    if not (key and apps.has_secret(repository, "OWNER_ROUTER_APP_ID")):
        _refuse_second_login(repository, rules)
    saved = read_saved()
    if server:
        listed = saved.get("SLACK_REPOSITORIES", "")
        saved["SLACK_REPOSITORIES"] = _with_name(listed, repository.name)
    if "GITHUB_APP_ID" not in saved:
        saved["GITHUB_API_URL"] = runtime.github.url
        save(saved)
        _make_app(repository, ownership, server, saved)
    elif saved.get("GITHUB_API_URL") != runtime.github.url or (
        server and "GITHUB_WEBHOOK_SECRET" not in saved
    ):
        raise RouterError(
            f"The App in {saved_path()} has no webhook, or is on another GitHub. "
            f"To make another App, set {PATH_VARIABLE} to a new file."
        )
    else:
        emit(f"An App was made earlier. To make another, set {PATH_VARIABLE} to a new file.")
    emit(f"The App's credentials are in {saved_path()}.")
    _await_installation(repository.name, saved)
    chat = _chat_secrets(_chat_variables(runtime, rules, repo, server), saved)
    save(saved | chat)
    if key:
        app = {f"OWNER_ROUTER_{n}": saved[f"GITHUB_{n}"] for n in ("APP_PRIVATE_KEY", "APP_ID")}
        for name, value in (app | chat).items():
            apps.store_secret(repository, key, name, value)
        emit(f"Stored as secrets of {repository.name}: {', '.join(app | chat)}.")
    emit("\nNext, without GITHUB_TOKEN: owner-router check --online --send --pr NUMBER")


def _with_name(listed: str, name: str) -> str:
    """A list of repositories, as SLACK_REPOSITORIES holds it, that includes this one."""
    names = listed.replace(",", " ").split()
    return listed if name.lower() in map(str.lower, names) else ",".join([*names, name])


def _refuse_second_login(repository: Repository, rules: Rules) -> None:
    """Raises if the Action already posts under its own login, whose pings the App would repeat."""
    workflow = repository.file(WORKFLOW_PATH, repository.default_branch) or b""
    is_sending = re.search(rb"(?m)^\s*send: *(?![\"']?false)\S", workflow)
    if is_sending and ACTIONS_BOT not in rules.bot_logins:
        raise RouterError(
            "The Action already posts here, and the App would repeat its pings. First merge "
            f'`bot_logins: ["{ACTIONS_BOT}"]` into owners.yaml.'
        )


def _make_app(
    repository: Repository, ownership: Ownership, server: str | None, saved: dict[str, str]
) -> None:
    """Adds the new App's variables to `saved`, and saves them."""

    def show(address: str) -> None:
        emit(f"Create the App in your browser. If none opens, go to {address}")
        webbrowser.open(address)

    def finish(code: str) -> str:
        try:
            app = apps.redeem(repository.client, code)
        except RouterError as error:
            raise RouterError(f"{error} Delete the App on GitHub, and run setup again.") from None
        saved.update(GITHUB_APP_ID=str(app.id), GITHUB_APP_PRIVATE_KEY=app.pem.replace("\n", "\\n"))
        saved["OWNER_ROUTER_INSTALL_URL"] = f"{app.html_url}/installations/new"
        if server and app.webhook_secret:
            saved["GITHUB_WEBHOOK_SECRET"] = app.webhook_secret
        save(saved)
        return saved["OWNER_ROUTER_INSTALL_URL"]

    permissions = needed_permissions(ownership.rules, ownership.codeowners)
    manifest = github_manifest(ownership.rules, permissions, repository.about.html_url, server)
    run_manifest_flow(apps.new_app_url(repository), manifest, show, finish)


def _await_installation(repo: str, saved: dict[str, str]) -> None:
    """Waits until the App is installed on the repository.

    This comes before the secrets are stored: with those of an App that is not installed, a workflow
    that is already in use would fail.
    """
    runtime = Runtime(environment=saved)
    for poll in range(WAIT_SECONDS // POLL_SECONDS):
        try:
            runtime.repository(repo)
            return emit(f"The App is installed on {repo}.")
        except NotFoundError:
            if poll == 0:
                page = saved.get("OWNER_ROUTER_INSTALL_URL", "the App's settings")
                emit(f"Install it on {repo} at {page}\nWaiting. After Ctrl-C, setup resumes here.")
        except ServiceError as error:
            fix = f"If the App was deleted, delete {saved_path()} too."
            raise RouterError(f"{error} {fix}" if error.code == 401 else str(error)) from None
        sleep(POLL_SECONDS)
    raise RouterError(f"The App is still not installed on {repo}. Run setup again once it is.")


def _chat_variables(
    runtime: Runtime, rules: Rules, repo: str, server: str | None
) -> dict[str, str]:
    """The variables that the teams' channels need, each with how to get its value."""
    sources = {
        chat.variable: f"{chat.variable} is needed for {', '.join(sorted(labels))}."
        for chat in runtime.chats(repo, runtime.retry_policy(), Diagnostics())
        if (labels := set(map(chat.label, chat.channels(rules).values())))
    }
    if "SLACK_BOT_TOKEN" in sources:
        sources["SLACK_BOT_TOKEN"] = (
            f"Create the Slack app at {slack_link(server)}\n"
            "Install it, and invite it to each channel. Its token is under OAuth & Permissions."
        )
        if server:
            sources["SLACK_SIGNING_SECRET"] = "Slack's signing secret is under Basic Information."
    return sources


def _chat_secrets(sources: dict[str, str], saved: dict[str, str]) -> dict[str, str]:
    """Each variable's value from the environment, the file or the keyboard, unless skipped."""
    found = {}
    for name, source in sources.items():
        if not (value := os.environ.get(name) or saved.get(name)):
            emit(f"\n{source}")
            if sys.stdin.isatty():
                value = click.prompt(f"{name} (Enter skips)", "", True, show_default=False)
        if value := " ".join((value or "").split()):
            found[name] = value
        else:
            emit(f"To add it later, run setup again with {name} set.")
    return found
