"""The GitHub permissions that the rules need, and what reading alone can tell of a token's."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from router.attribute import CodeOwners
from router.model.errors import ServiceError
from router.model.failure import Problem
from router.rules import Rules
from router.services.github.auth import ACTIONS_BOT, GitHub
from router.services.github.repository import Repository

_FINE_GRAINED = " A fine-grained personal token cannot be given it; other tokens can."


class Permission(Struct, frozen=True):
    name: str
    level: str
    purpose: str
    # Without an optional one, only its purpose is lost.
    required: bool = True

    @property
    def is_requested(self) -> bool:
        """Whether the App and the workflow ask for it. They ask for no optional write."""
        return self.required or self.level == "read"

    def __str__(self) -> str:
        return f"{self.name}: {self.level}"


def needed_permissions(rules: Rules, codeowners: CodeOwners | None = None) -> list[Permission]:
    """The permissions that these rules use. Where one is listed twice, `write` comes later."""
    reruns = "for `retry: true` and `/router retry`" if rules.retry else "only for `/router retry`"
    timeouts = "to tell a job that ran out of time from a cancelled one"
    needed = [
        Permission("contents", "read", "to read the rules, the file list and commits"),
        Permission("actions", "read", "to read runs, logs and reports"),
        Permission("pull-requests", "write", "to comment on pull requests"),
        Permission("issues", "write", "to open and update issues, unless `incidents: false`")
        if rules.incidents
        else Permission("issues", "read", "to read the issues that mark known failures"),
        Permission("checks", "read", "for the check runs that `checks` names")
        if rules.checks
        else Permission("checks", "read", timeouts, required=False),
        Permission("actions", "write", reruns, required=rules.retry),
    ]
    if rules.checks:
        needed.append(Permission("statuses", "read", "for the statuses that `checks` names"))
    if any("/" in handle for handle in _handles(rules, codeowners)):
        purpose = "to mention an org/team and see who is in it"
        needed.append(Permission("members", "read", purpose, required=False))
    return needed


def _handles(rules: Rules, codeowners: CodeOwners | None) -> Iterator[str]:
    for team in rules.teams.values():
        yield from (*team.cc, *team.members, *(team.escalate.cc if team.escalate else ()))
    for entry in codeowners.entries if codeowners else ():
        yield from entry.handles


def check_permissions(
    github: GitHub,
    repository: Repository,
    needed: Sequence[Permission],
    warn: Callable[[str], None],
) -> Iterator[Problem]:
    """Yields a problem for each required permission that the token lacks.

    It warns of each optional one that it lacks, and of the writes that reading cannot prove.
    """
    has = _grants(github, repository)
    unknown = []
    for permission in needed:
        granted = has(permission)
        lack = f"The token lacks `{permission}`, which is needed {permission.purpose}."
        if granted is None:
            if permission.level == "write":
                unknown.append(f"`{permission}`")
        elif not granted and permission.required:
            yield Problem("GitHub", f"{lack} Grant it.")
        elif not granted:
            warn(
                lack + (_FINE_GRAINED if permission.name == "checks" and not github.is_app else "")
            )
    if unknown:
        warn(
            f"Only a write can show whether this token has {', '.join(unknown)}; "
            "the first --send that needs one says if it is missing."
        )


def _grants(github: GitHub, repository: Repository) -> Callable[[Permission], bool | None]:
    """A function that tells whether the token has a permission, or gives None if it can't tell.

    GitHub lists an App's permissions and a classic token's scopes, and no other token's.
    """
    client = repository.client
    if (app := github.app_permissions(repository.name, client.retries)) is not None:
        return lambda wanted: app.get(wanted.name.replace("-", "_")) in (wanted.level, "write")
    is_actions = github.login(client.retries) == ACTIONS_BOT
    listed = "" if is_actions else client.request("GET", "/user").headers.get("x-oauth-scopes", "")
    scopes = set(listed.replace(",", " ").split())

    def has(wanted: Permission) -> bool | None:
        if wanted.name == "checks":
            return _reads_checks(repository)
        if not scopes or wanted.level == "read":
            return None
        # GitHub Docs, "Re-run failed jobs from a workflow run": a classic token needs `repo`.
        return "repo" in scopes or ("public_repo" in scopes and wanted.name != "actions")

    return has


def _reads_checks(repository: Repository) -> bool | None:
    """Whether the token can read the newest job's annotations. None if that can't be tried."""
    try:
        run = next(repository.runs(), None)
        jobs = repository.jobs(run.id) if run else []
    except ServiceError:
        return None
    if not jobs:
        return None
    path = f"/repos/{repository.name}/check-runs/{jobs[0].id}/annotations"
    try:
        repository.client.request("GET", path)
    except ServiceError as error:
        return False if error.code == 403 else None
    return True
