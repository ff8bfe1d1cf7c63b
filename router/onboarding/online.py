"""`check --online`: checks the token, handles and channels with the services. It writes nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from router.model.diagnostics import Diagnostics
from router.model.errors import ServiceError
from router.model.failure import Problem
from router.onboarding.permissions import Permission, check_permissions
from router.reconcile import Runtime
from router.rules import Rules
from router.services.github.auth import ACTIONS_BOT
from router.services.github.repository import Repository
from router.services.parallel import each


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
        if fault:
            problems.append(Problem(f"{handle} of team {team}", fault))

    for chat in runtime.chats(repo, runtime.retry_policy(), Diagnostics()):
        if chat.channels(rules) and chat.is_on:
            problems += chat.check(rules, warnings.append)
        elif chat.channels(rules):
            warnings.append(f"{chat.variable} is not set, so {chat.where.label} was not checked.")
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
    """Why a mention of the handle by the bot `login` would notify nobody, or None if it works."""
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
