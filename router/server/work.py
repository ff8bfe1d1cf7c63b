"""The kinds of work, and what asks for them.

A Task is stored as JSON and outlasts upgrades: add fields with defaults, and rename none.
"""

from msgspec import Struct

from router.model.github import CheckRun, Run
from router.model.ledger import Click
from router.model.targets import DEFAULT_BRANCH, BranchTarget, PullTarget, Target


class Reconcile(Struct, frozen=True, tag="reconcile", omit_defaults=True):
    """Reconcile one pull request or branch. This is the stored form of a `Target`."""

    repo: str
    pr: int | None = None
    # Counts only where there is no pull request.
    branch: str = DEFAULT_BRANCH

    @property
    def target(self) -> Target:
        return PullTarget(self.repo, self.pr) if self.pr else BranchTarget(self.repo, self.branch)

    @classmethod
    def of(cls, target: Target) -> "Reconcile":
        if isinstance(target, PullTarget):
            return cls(target.repo, target.number)
        return cls(target.repo, branch=target.name)

    @property
    def short(self) -> int | str | None:
        """The form in `tables.runs`: a pull request's number, a branch name, or None for trunk."""
        return self.pr or (None if self.branch == DEFAULT_BRANCH else self.branch)

    @classmethod
    def from_short(cls, repo: str, short: int | str | None) -> "Reconcile":
        return cls(repo, branch=short) if isinstance(short, str) else cls(repo, short)

    def __str__(self) -> str:
        if self.pr:
            return f"{self.repo}#{self.pr}"
        if self.branch == DEFAULT_BRANCH:
            return f"{self.repo} trunk"
        return f"{self.repo} branch {self.branch}"


class Lookup(Struct, frozen=True, tag="lookup"):
    """Find the pull requests or the branch of a run."""

    repo: str
    run_id: int
    # None where only a job's event named the run.
    run: Run | None = None
    # For a job's event: the `commit_key` of the job's commit.
    commit: str = ""

    def __str__(self) -> str:
        return f"{self.repo} run {self.run_id}"


class CheckLookup(Struct, frozen=True, tag="check"):
    """Find the pull requests and branches of an outside check, if the rules name it."""

    repo: str
    check: CheckRun
    # The branches that hold the check's commit, according to its event.
    branches: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.repo} check {self.check.id} {self.check.conclusion}"


class Sweep(Struct, frozen=True, tag="sweep"):
    """Look for the events of one repository that never arrived."""

    repo: str

    def __str__(self) -> str:
        return f"{self.repo} sweep"


class Maintenance(Struct, frozen=True, tag="rounds"):
    """Prune, and start each repository's sweep."""

    def __str__(self) -> str:
        return "rounds"


Work = Reconcile | Lookup | CheckLookup | Sweep | Maintenance


def key_of(work: Work) -> str:
    """The key by which work is grouped. Work with the same key never runs side by side.

    It is in lower case, since GitHub's names ignore case.
    """
    return str(work).lower()


def commit_key(repo: str, sha: str, branch: str | None) -> str:
    """The key of one commit on one branch, all of whose runs belong to the same pull requests."""
    return f"{repo.lower()} commit {sha} {branch}"


class Task(Struct, frozen=True, omit_defaults=True):
    """Work in the queue, with the time at which it is due in seconds since the epoch."""

    work: Work
    due: float
    # GitHub's id of the delivery that asked first, for the log.
    delivery: str | None = None
    # The tries that have failed.
    tries: int = 0
    failing_since: float | None = None
    # How often it was asked to come back later, which uses up no tries.
    postponements: int = 0


class Trigger(Struct, frozen=True):
    """All that is kept of an event."""

    # A second trigger with the same identity is a repeat, and starts no work.
    identity: str
    repo: str | None = None
    work: Work | None = None
    delivery: str | None = None
    click: Click | None = None
    # For a pull request's event: the `commit_key` of its head, which saves its jobs a lookup.
    commit: str = ""
    # For a comment with no command: the login of its author.
    commenter: str = ""
    # For a comment or a click: the number of its pull request or issue.
    thread: int = 0
    # A failed job sets a flag. A passed job needs that flag to be set, or it starts no work.
    sets_flag: str | None = None
    needs_flag: str | None = None
