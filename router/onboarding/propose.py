"""Reads a checkout's folders, CODEOWNERS, workflows and history, and drafts rules from them."""

from collections.abc import Callable, Mapping
from pathlib import Path

from router.attribute import CodeOwners
from router.attribute.files import FileList
from router.onboarding.committers import HISTORY_DAYS, CommitHistory
from router.onboarding.draft import Draft
from router.onboarding.job_words import job_words
from router.onboarding.teams import DraftTeam, TeamFinder
from router.sources import checkout
from router.sources.workflows import read_workflows


def propose(
    root: Path, codeowners: CodeOwners | None, environment: Mapping[str, str]
) -> tuple[Draft, list[str]]:
    """The draft, and warnings of what could not be read."""
    files = FileList(checkout.list_files(root))
    finder = TeamFinder(files, codeowners)
    teams = finder.teams()
    repository = checkout.remote_repository(root)

    workflows, problems = read_workflows(root)
    warnings = [f"{problem.source}: {problem.message}" for problem in problems]
    jobs = [job for workflow in workflows if workflow.has_runs for job in workflow.jobs]
    words = job_words(teams, jobs, files.paths)
    for team in teams:
        team.jobs += tuple(words.get(team.name, ()))

    maintainers = DraftTeam("maintainers", ["**"], finder.default_owners())
    while any(team.name == maintainers.name for team in teams):
        maintainers.name = f"all-{maintainers.name}"
    if ownerless := [team for team in (maintainers, *teams) if not team.cc]:
        if checkout.is_shallow(root):
            warnings.append("A shallow clone hides regular committers; `git fetch --unshallow`.")
        commits = checkout.recent_commits(root, HISTORY_DAYS)
        history = CommitHistory(commits, _login_source(repository, environment, warnings.append))
        for team in ownerless:
            team.committers = history.regulars(team.paths)
    disowned = finder.disowned_file(teams) if maintainers.cc else None
    return Draft(repository, teams, maintainers, disowned), warnings


def _login_source(
    repository: str | None, environment: Mapping[str, str], warn: Callable[[str], None]
) -> Callable[[str], str | None]:
    if not (repository and environment.get("GITHUB_TOKEN")):
        return lambda _sha: None
    # Imported here because GitHub's client takes half a second to load.
    from router.onboarding.logins import CommitLogins

    return CommitLogins(repository, environment, warn).login
