"""Looks up who, of those who commented, may speak for a team."""

from collections.abc import Collection, Sequence

from router.model.errors import ForbiddenError, NotFoundError
from router.model.github import Rights
from router.rules import Rules
from router.services.github.repository import Repository
from router.services.parallel import each

# Each costs a request, and anyone can comment.
MAX_LOOKUPS = 30


def read_rights(
    repository: Repository,
    commanders: Sequence[str],
    involved: Collection[str],
    rules: Rules,
) -> Rights:
    """Looks up who has write access, and who is in the GitHub teams that can answer.

    `commanders` wrote commands, and `involved` are the handles that own a failure here.
    """
    commanders = list(dict.fromkeys(filter(None, commanders)))[:MAX_LOOKUPS]
    can_write = each(repository.can_write, commanders)
    writers = {login.lower() for login, may in zip(commanders, can_write, strict=True) if may}

    if len(writers) < len(commanders):
        involved = [*involved, *(h for team in rules.teams.values() for h in team.answerers)]
    handles = {handle.lower() for handle in involved if "/" in handle}

    def members(handle: str) -> set[str]:
        try:
            return {login.lower() for login in repository.team_members(handle)}
        except (ForbiddenError, NotFoundError):
            # The Actions token cannot list a team. Its members then count by write access only.
            return set()

    teams = sorted(handles)
    return Rights(writers, dict(zip(teams, each(members, teams), strict=True)))
