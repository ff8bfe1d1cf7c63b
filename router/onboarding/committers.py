"""Finds who could own a folder that has no owner: the people who keep committing to it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from router.rules.patterns import matches_path
from router.sources.checkout import LoggedCommit

HISTORY_DAYS = 183
MAX_COMMITTERS = 3
# A regular committer made at least this many of the folder's commits, and this share of them.
MIN_COMMITS = 2
MIN_SHARE = 0.1

# GitHub Docs, "Email addresses reference": ID+LOGIN@ or LOGIN@users.noreply.github.com.
_NO_REPLY = re.compile(r"(?:\d+\+)?([\w-]{1,39})@users\.noreply\.[\w.-]+", re.ASCII)
# Matches a name or a login. "Ada Talbot" is a person, and "mergebot" is not.
_BOT = re.compile(
    r"(?i)(?:\b|_)bot\b|(?-i:[a-z]Bot\b)|^\S+bot$|^(?:github.actions|copilot|renovate)$"
)


class Committer(Struct, frozen=True):
    name: str
    login: str | None
    commits: int
    # How many commits to the folder were made by people, and not bots.
    out_of: int


class CommitHistory:
    """The checkout's recent commits by person. `ask_login` gives the login behind a commit."""

    def __init__(
        self, commits: Iterable[LoggedCommit], ask_login: Callable[[str], str | None]
    ) -> None:
        self._commits = [c for c in commits if not (_BOT.search(c.name) or "[bot]" in c.email)]
        self._ask_login = ask_login
        # People commit from several addresses, so one no-reply address speaks for their name.
        self._logins: dict[str, str | None] = {
            commit.name: found[1]
            for commit in reversed(self._commits)
            if (found := _NO_REPLY.fullmatch(commit.email))
        }

    def regulars(self, patterns: Sequence[str]) -> tuple[Committer, ...]:
        """The regular committers to these paths, the most active first."""
        by_person = defaultdict(list)
        for commit in self._commits:
            if any(matches_path(patterns, path) for path in commit.files):
                by_person[(self._logins.get(commit.name) or commit.name).lower()].append(commit)
        total = sum(map(len, by_person.values()))
        found: list[Committer] = []
        for commits in sorted(by_person.values(), key=len, reverse=True):
            if len(found) == MAX_COMMITTERS or len(commits) < max(MIN_COMMITS, MIN_SHARE * total):
                break
            # The oldest commit is the likeliest to have been pushed.
            login = self._login(commits[-1])
            if not (login and _BOT.search(login)):
                found.append(Committer(commits[0].name, login, len(commits), total))
        return tuple(found)

    def _login(self, commit: LoggedCommit) -> str | None:
        if commit.name not in self._logins:
            self._logins[commit.name] = self._ask_login(commit.sha)
        return self._logins[commit.name]
