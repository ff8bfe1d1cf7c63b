"""`check --online`: holds the rules against GitHub and Slack. It writes nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from router.model.errors import ServiceError
from router.model.failure import Problem
from router.onboarding.permissions import Permission, check_permissions
from router.reconcile import Runtime
from router.rules import Rules
from router.services.github.auth import ACTIONS_BOT
from router.services.github.repository import Repository
from router.services.parallel import each
from router.services.slack import SlackClient

_HISTORY_SCOPES = {"channels:history", "groups:history"}


def check_online(
    runtime: Runtime, rules: Rules, needed: Sequence[Permission], repo: str
) -> tuple[list[Problem], list[str]]:
    """The problems, and warnings of what could not be checked."""
    repository = runtime.repository(repo)
    login = runtime.github.login(repository.client.retries)
    problems = list(_token_problems(repository, rules))
    warnings: list[str] = []
    problems += check_permissions(runtime.github, repository, needed, warnings.append)

    listed = {
        handle: name
        for name, team in rules.teams.items()
        for handle in (*team.cc, *(team.escalate.cc if team.escalate else ()))
    }
    faults = each(partial(_handle_fault, repository, login), listed)
    for (handle, team), fault in zip(listed.items(), faults, strict=True):
        problems += [Problem(f"{handle} of team {team}", fault)] if fault else []

    if any(team.slack for team in rules.teams.values()):
        if slack := runtime.slack(repo):
            problems += _slack_problems(slack, rules, warnings.append)
        else:
            warnings.append("SLACK_BOT_TOKEN is not set, so the Slack channels were not checked.")
    return problems, warnings


def _token_problems(repository: Repository, rules: Rules) -> Iterator[Problem]:
    branch = repository.default_branch
    reads: tuple[Callable[[], object], ...] = (
        lambda: list(islice(repository.runs(), 1)),
        lambda: repository.history(branch),
        lambda: list(islice(repository.pulls(), 1)),
        lambda: list(islice(repository.issues(), 1)),
    )
    for read in reads:
        try:
            read()
        except ServiceError as error:
            yield Problem("GitHub", str(error))
    if rules.repository and not repository.is_called(rules.repository):
        yield Problem(
            "owners.yaml", f"`repository:` is {rules.repository}, so --send is refused here."
        )
    if rules.incidents and not repository.about.has_issues:
        yield Problem("GitHub", "Issues are off. Switch them on, or set `incidents: false`.")


def _handle_fault(repository: Repository, login: str, handle: str) -> str | None:
    name = handle.removeprefix("@")
    try:
        if "/" not in name:
            if not repository.user_exists(name):
                return "there is no such user. Correct the spelling."
            if repository.permission(name) == "none":
                return "cannot see the repository, so a mention is lost. Give them access."
        elif login == ACTIONS_BOT:
            return "the Actions token cannot notify a team. List people, or run `setup`."
        elif not repository.team_members(handle):
            return "the team has no members, so nobody is notified."
    except ServiceError as error:
        return f"not found, or not visible to the token. {error}"
    return None


def _slack_problems(
    slack: SlackClient, rules: Rules, warn: Callable[[str], None]
) -> Iterator[Problem]:
    try:
        scopes = slack.scopes()
    except ServiceError as error:
        yield Problem("Slack", str(error))
        return
    if scopes and "chat:write" not in scopes:
        yield Problem("Slack", "Grant the Slack app `chat:write`.")
    if scopes and not scopes & _HISTORY_SCOPES:
        warn("Without the Slack scope `channels:history`, a crash can repeat a message.")
    for name, team in rules.teams.items():
        if team.slack is None:
            continue
        source = f"Slack channel {team.slack.channel} of team {name}"
        try:
            channel = slack.channel(team.slack.channel)
        except ServiceError as error:
            if error.code == "missing_scope":
                warn(f"{source} was not checked. {error}")
            else:
                yield Problem(source, str(error))
            continue
        if channel is None:
            yield Problem(source, "not found. Correct it, or invite the bot if it is private.")
        elif channel.get("is_archived"):
            yield Problem(source, "it is archived. Unarchive it, or name another.")
        elif not channel.get("is_member"):
            yield Problem(source, "the bot is not in it. Invite the bot there.")
        elif team.slack.channel.startswith("#"):
            warn(f"{source}: with its id, {channel.get('id')}, a crash cannot repeat a message.")
