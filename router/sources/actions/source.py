"""A pull request's Actions runs as its results."""

from collections.abc import Sequence
from dataclasses import dataclass

from router.attribute import Ownership
from router.model.github import Pull, Run
from router.model.ledger import Ledger
from router.services.parallel import pool
from router.sources.actions.attempts import is_ci, may_hold_failures
from router.sources.actions.baselines import ancestry_of, read_baselines
from router.sources.actions.reader import ActionsReader
from router.sources.actions.results import JobReader
from router.triage.baseline import CommitResults


@dataclass
class ActionsSource:
    reader: ActionsReader
    pull: Pull
    commit: str
    runs: Sequence[Run]
    # A green run prompted this. An unfinished run will bring an event of its own.
    after_green: bool = False

    @classmethod
    def of(cls, reader: ActionsReader, pull: Pull, after_green: bool) -> "ActionsSource":
        runs = list(filter(is_ci, reader.repository.runs(head_sha=pull.head.sha)))
        return cls(reader, pull, pull.head.sha, runs, after_green)

    @property
    def is_green(self) -> bool:
        suspect = filter(may_hold_failures, self.runs)
        return all(run.passed or (self.after_green and run.pending) for run in suspect)

    def results(self, ownership: Ownership, ledger: Ledger) -> CommitResults:
        repository, jobs = self.reader.repository, JobReader(self.reader, ownership)
        # A green run matters only where one of its jobs was red before.
        watched = [entry for entry in ledger.seen if entry.is_open]
        attempts = jobs.attempts(
            [r for r in self.runs if may_hold_failures(r) or any(e.ran_in(r) for e in watched)]
        )
        if not (failed := [attempt for attempt in attempts if attempt.job.failed]):
            return CommitResults(jobs.results(attempts, retries=True))
        with pool() as threads:
            read = threads.submit(jobs.results, attempts, retries=True)
            ancestry = ancestry_of(repository, self.pull, self.commit)
            baselines = read_baselines(jobs, ancestry, failed)
        return CommitResults(
            read.result(),
            baselines,
            own_commits=ancestry.own,
            targets_trunk=ancestry.trunk.branch == repository.default_branch,
            interrupted=self.reader.interrupted,
        )
