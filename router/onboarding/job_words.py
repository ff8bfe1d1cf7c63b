"""Proposes `jobs` words: those in the names of jobs that point to one team alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from router.onboarding.teams import COMMON_WORDS, DraftTeam
from router.rules.patterns import path_pattern
from router.rules.words import matches_words
from router.sources.workflows import WorkflowJob

# A word is a team's if enough of the team's paths have it, and few other paths do.
MIN_FILES = 2
MIN_SHARE_OF_TEAM = 0.02
MIN_SHARE_OF_USES = 0.8

# These words say what a job does or where it runs, and not whose it is.
_GENERAL = re.compile(
    r"(?:unit)?tests?|testing|unit|integration|e2e|smoke|checks?|lint|format|builds?|compile|run"
    r"|release|deploy|publish|package|wheels?|setup|install|export|bench(?:mark)?s?|perf|coverage"
    r"|jobs?|main|pull|push|nightly|debug|static|all|and|for|the|with|backends?|models?|github"
    r"|workflows?|ya?ml|linux|ubuntu|mac(?:os)?|windows|latest|docker|python|node|java|rust|cpp"
    r"|lib|cmake|gcc|clang|x86|x64|amd64|arm64|aarch64"
)


def job_words(
    teams: Sequence[DraftTeam], jobs: Sequence[WorkflowJob], files: Iterable[str]
) -> dict[str, list[str]]:
    """For each team, the fewest words that cover its jobs that no `jobs` word covers yet."""
    folders = {
        "/".join(path_pattern(path).prefix): team.name
        for team in teams
        for path in team.paths
        if team.line is None and "*" not in path
    }
    # A gate is red whenever another job is, so its name says nothing of an owner.
    jobs = [job for job in jobs if not job.is_gate]
    jobs_with = defaultdict(list)
    for job in jobs:
        # A word from the matrix, such as a platform, is in only some of the job's names.
        for word in set.intersection(*(_words(name.partition(" (")[0]) for name in job.names)):
            is_telling = not _GENERAL.fullmatch(word) and word not in COMMON_WORDS
            if is_telling and matches_words([word], job.names[0]):
                jobs_with[word].append(job)
    in_paths = _owners_by_paths(set(jobs_with), files, folders)
    in_scripts = {job: _teams_in_script(job.script, folders) for job in jobs}
    names = {team.name for team in teams if team.paths and team.line is None}
    owners = {
        word: (word if word in names else None)
        or in_paths.get(word)
        or _sole_team([in_scripts[job] for job in having])
        for word, having in jobs_with.items()
    }
    taken = [word for team in teams for word in team.jobs]
    proposed = defaultdict(list)
    for word in sorted(owners, key=lambda word: (word not in names, -len(jobs_with[word]), word)):
        is_needed = not all(matches_words(taken, job.names[0]) for job in jobs_with[word])
        if (owner := owners[word]) and is_needed:
            proposed[owner].append(word)
            taken.append(word)
    return proposed


def _owners_by_paths(
    words: set[str], files: Iterable[str], folders: dict[str, str]
) -> dict[str, str]:
    """The words that are typical of one team's file names, each with that team."""
    names = set(folders.values())
    sizes = Counter[str | None]()
    uses: dict[str, Counter[str | None]] = defaultdict(Counter)
    # CI's own files are named after the jobs, wherever the code lives.
    for path in (path for path in files if not path.startswith(".")):
        # A folder named after a team uses the team's words, even if others own it.
        team = _team_of(path, folders) or min(names.intersection(path.split("/")), default=None)
        sizes[team] += 1
        for word in words & _words(path):
            uses[word][team] += 1
    return {
        word: team
        for word, counts in uses.items()
        for team, count in counts.items()
        if team
        and count >= max(MIN_FILES, MIN_SHARE_OF_TEAM * sizes[team])
        and count >= MIN_SHARE_OF_USES * counts.total()
    }


def _teams_in_script(script: str, folders: dict[str, str]) -> set[str]:
    paths = (path.removeprefix("./") for path in re.findall(r"[\w./-]+", script))
    return {team for path in paths if (team := _team_of(path, folders))}


def _sole_team(teams_of_jobs: list[set[str]]) -> str | None:
    """The team, if every one of these jobs works in its folders and in no other team's."""
    first, *rest = teams_of_jobs
    return min(first) if len(first) == 1 and all(teams == first for teams in rest) else None


def _team_of(path: str, folders: dict[str, str]) -> str | None:
    while path and path not in folders:
        path = path.rpartition("/")[0]
    return folders.get(path)


def _words(text: str) -> set[str]:
    """The text's words of three characters or more, in lower case.

    The parts of a CamelCase name count too, so that QnnManager.cpp has the word qnn.
    """
    whole = re.findall(r"[a-z][a-z0-9]{2,}", text.lower())
    return {*whole, *map(str.lower, re.findall(r"[A-Z][a-z0-9]{2,}", text))}
