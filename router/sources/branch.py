"""Finds the branch that a name stands for, and the seam through which its results come."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from msgspec import Struct, field

from router.model.targets import DEFAULT_BRANCH
from router.model.timeline import BranchLog
from router.rules import Rules
from router.services.github.repository import Repository
from router.triage.branches import WatchedBranch
from router.triage.jobs import JobResult


class JobReading(Struct, frozen=True):
    """One job's results that its timeline may lack."""

    # The shards of each run, oldest run first.
    results: Sequence[Sequence[JobResult]]
    # See `Timeline`.
    workflow: int = 0
    events: Sequence[str] = ()


class BranchReading(Struct, frozen=True):
    """What one source has read of a branch."""

    # By job key.
    jobs: Mapping[str, JobReading] = field(default_factory=dict)
    # The workflow and the commit of each run that has yet to end.
    unfinished: Collection[tuple[int, str]] = ()
    # See `BranchLog`.
    runs_read: Mapping[int, int] = field(default_factory=dict)
    # The runs that the next reconcile will look at again.
    runs_to_keep: Collection[int] = ()


class BranchSource(Protocol):
    """Gives each job's results in the order of its own runs, and judges nothing."""

    def read(
        self, branch: WatchedBranch, log: BranchLog, followed: Mapping[str, int]
    ) -> BranchReading:
        """Reads the `followed` jobs and any that failed since `log`, back to their last pass.

        `followed` has the workflow of each job key that is red or in an open issue, or 0.
        """


def stored_name(repository: Repository, name: str, rules: Rules) -> str | None:
    """What the history calls a branch, or None if it is not watched."""
    if name in (DEFAULT_BRANCH, repository.default_branch):
        return DEFAULT_BRANCH
    return name if rules.pattern_for(name) else None


def find_branch(
    repository: Repository, name: str, rules: Rules, logs: Mapping[str, BranchLog]
) -> WatchedBranch:
    """Reads the commits of a branch, a tag, or a pattern of tags that is among the `logs`."""
    if name in (DEFAULT_BRANCH, repository.default_branch):
        ref = repository.default_branch
        return WatchedBranch(DEFAULT_BRANCH, ref, repository.history(ref))
    ref, pattern = logs.get(name, BranchLog()).tag or name, rules.pattern_for(name)
    # A run does not say whether it is of a branch or of a tag.
    if pattern and (name == pattern or name not in logs):
        prefix = pattern.replace("?", "*").replace("[", "*").partition("*")[0]
        tags = {tag for tag in repository.tags(prefix) if rules.pattern_for(tag) == pattern}
        if ref in tags:
            return WatchedBranch(pattern, ref, repository.history(ref), tags)
    return WatchedBranch(name, ref, repository.history(ref))
