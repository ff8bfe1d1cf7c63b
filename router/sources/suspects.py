"""Reads the commits between a break's last green run and its first red one, to rank them."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Failure
from router.model.github import ChangedFile, Commit
from router.model.incident import Incident, SuspectCommit
from router.model.inert import plain, shorten
from router.rules import Rules
from router.services.github.repository import MAX_COMMIT_FILES
from router.services.parallel import each
from router.sources.actions.reader import ActionsReader
from router.triage.suspects import RangeCommit, rank_suspects

# Each costs a request. In a wider range the others are ranked by their titles, and none is accused.
MAX_READ = 30
MAX_LISTED = 20


def with_suspects(
    incident: Incident,
    failures: Sequence[Failure],
    commits: Sequence[Commit],
    reader: ActionsReader,
    rules: Rules,
) -> Incident:
    """`commits` are trunk's, newest first."""
    age = {commit.sha: index for index, commit in enumerate(commits)}
    if incident.last_green is None:
        return incident
    between = {c.sha: c for c in commits[age[incident.first_red] : age[incident.last_green]]}
    shas = list(between)[:MAX_READ]
    files: dict[str, tuple[ChangedFile, ...] | None] = dict(
        zip(shas, each(reader.commit_files, shas), strict=True)
    )
    in_range = [_in_range(commit, files.get(sha)) for sha, commit in between.items()]
    team_paths = {name: team.paths for name, team in rules.teams.items()}
    ranking = rank_suspects(failures, in_range, rules.pins, team_paths)
    ranked = (_described(between[one.commit], one.why) for one in ranking.suspects[:MAX_LISTED])
    author = between[ranking.culprit].author if ranking.culprit else None
    handle = f"@{author.login}" if author and author.login and author.type == "User" else None
    return replace(incident, ranked=tuple(ranked), culprit=ranking.culprit, culprit_handle=handle)


def _in_range(commit: Commit, files: tuple[ChangedFile, ...] | None) -> RangeCommit:
    truncated = len(files or ()) >= MAX_COMMIT_FILES
    return RangeCommit(commit.sha, commit.title, files, truncated)


def _described(commit: Commit, why: str) -> SuspectCommit:
    signed = commit.commit.author.name if commit.commit.author else ""
    return SuspectCommit(
        sha=commit.sha,
        title=shorten(plain(commit.title), 100),
        author=shorten(plain((commit.author and commit.author.login) or signed), 50),
        pull=commit.pull,
        why=shorten(plain(why), 200),
    )
