"""The stored form of what an issue is about."""

from enum import StrEnum

from router.model.stored import Stored


class SuspectCommit(Stored, frozen=True, kw_only=True):
    """A commit between trunk's last green run and its first red one."""

    sha: str
    title: str = ""
    # A login, or a name where the commit belongs to no account.
    author: str = ""
    pull: int | None = None
    why: str = ""


class IssueKind(StrEnum):
    """What an issue is about: a break of trunk, a flake, or a failure on unrelated changes."""

    TRUNK = "trunk"
    FLAKY = "flaky"
    ELSEWHERE = "elsewhere"


class Incident(Stored, frozen=True, kw_only=True):
    """A standing problem, which has an issue: a break of trunk, unless `kind` says otherwise."""

    kind: IssueKind = IssueKind.TRUNK
    # Teams, the handles of a CODEOWNERS rule, or nobody.
    owners: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    # The keys of the jobs that are red with no specific error, which are followed by name.
    jobs: tuple[str, ...] = ()
    first_red: str
    last_green: str | None = None
    # The first release's form of `ranked`: each is a commit and its subject line.
    suspects: tuple[tuple[str, str], ...] = ()
    # The commits since `last_green`, likeliest first.
    ranked: tuple[SuspectCommit, ...] = ()
    # The first of them, if the evidence is strong enough to name it, and whom to mention for it.
    culprit: str | None = None
    culprit_handle: str | None = None
    # The pull requests whose merge may have begun it. None where that is not known.
    pulls: tuple[int, ...] | None = None
    # The teams that a mass failure hits.
    affected: tuple[str, ...] = ()
    # Counts the times that it was opened.
    episode: int = 1
    # The newest comment when it was last reopened.
    after: int = 0
    resolved: bool = False

    @property
    def suspect_commits(self) -> tuple[SuspectCommit, ...]:
        return self.ranked or tuple(SuspectCommit(sha=sha, title=t) for sha, t in self.suspects)
