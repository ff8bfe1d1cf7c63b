"""Ranks a break's suspects, and names its culprit where the evidence singles one out."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Kind
from router.model.github import Commit
from router.model.history import History, flake_id
from router.model.incident import Ground, Incident, SuspectCommit
from router.model.inert import plain, shorten
from router.rules import Rules
from router.triage.branches import runs_of_job
from router.triage.standing import StandingProblem
from router.triage.suspects import RangeCommit, Suspect, rank_suspects

MAX_LISTED = 20


def with_suspects(
    incident: Incident,
    problems: Sequence[StandingProblem],
    commits: Sequence[Commit],
    changes: Sequence[RangeCommit],
    history: History,
    rules: Rules,
) -> Incident:
    """The incident with its ranked suspects, and its culprit if there is one.

    `commits` may have begun the break. They come newest first, as do their `changes`.
    """
    if not commits:
        return incident
    failures = [problem.failure for problem in problems]
    team_paths = {name: team.paths for name, team in rules.teams.items()}
    ranking = rank_suspects(failures, changes, rules.pins, team_paths)
    suspects, culprit, ground = list(ranking.suspects), ranking.culprit, ranking.ground

    keys = {problem.key for problem in problems}
    sightings = [s for s in history.sightings if s.key in keys and s.branch == incident.branch]
    merges = {s.commit: s.pull for s in sightings if s.merged}
    pulls = {commit.sha: merges.get(commit.sha, commit.pull) for commit in commits}
    showed = {s.pull for s in sightings if s.pull and not (s.recovered or s.mended)}
    own = [sha for sha, pull in pulls.items() if pull in showed]
    if len(own) == 1:
        culprit, ground = own[0], Ground.OWN_CI
        first = Suspect(culprit, "its pull request showed the failure", has_clue=True)
        suspects = [first, *(suspect for suspect in suspects if suspect.commit != culprit)]

    first_red = min((p.newest.first_run or p.newest.run, p.since) for p in problems)
    is_older = (
        (s.run, s.at) < first_red and not (s.pull and s.pull == pulls.get(culprit or ""))
        for s in sightings
        if s.pull or s.gone
    )
    is_flaky = any(flake_id(incident.branch, key.fingerprint) in history.flakes for key in keys)
    # No commit is to blame for a lost runner, nor for what was seen without it.
    if is_flaky or any(is_older) or all(_began_with_fault(p, history) for p in problems):
        culprit = None

    by_sha = {commit.sha: commit for commit in commits}
    ranked = [_described(by_sha[s.commit], s, pulls[s.commit]) for s in suspects[:MAX_LISTED]]
    author = by_sha[culprit].author if culprit else None
    handle = f"@{author.login}" if author and author.login and author.type == "User" else None
    if incident.flapping or culprit == incident.culprit:
        handle = None
    has_pull = bool(culprit and pulls[culprit])
    return replace(
        incident,
        ranked=tuple(ranked),
        culprit=culprit,
        ground=ground or Ground.CLUE,
        culprit_handle=None if has_pull else handle,
        author_to_tell=handle if has_pull else None,
    )


def _began_with_fault(problem: StandingProblem, history: History) -> bool:
    """Whether the failure is a runner's fault, or its job's first red run may have been one."""
    row = problem.newest
    runs = runs_of_job(row.job, history.log(problem.branch).jobs)
    first = next((run for run in runs if run.red and run.commit == row.first_red), None)
    is_other = first and not (first.specific or first.shows(problem.key.fingerprint))
    return row.failure.kind is Kind.INFRA or bool(row.whole_job and is_other)


def _described(commit: Commit, suspect: Suspect, pull: int | None) -> SuspectCommit:
    signed = commit.commit.author.name if commit.commit.author else ""
    return SuspectCommit(
        sha=commit.sha,
        title=shorten(plain(commit.title), 100),
        author=shorten(plain((commit.author and commit.author.login) or signed), 50),
        pull=pull,
        why=shorten(plain(suspect.why), 200),
        has_clue=suspect.has_clue,
    )
