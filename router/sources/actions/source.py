"""A pull request's Actions runs as its results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2s

from router.attribute import Ownership
from router.model.github import Pull, Run
from router.model.history import HOUR
from router.model.ledger import Ledger
from router.services.github.repository import Repository
from router.services.parallel import each
from router.sources.actions.attempts import is_ci, may_hold_failures, queued_pull
from router.sources.actions.baselines import read_baselines
from router.sources.actions.listings import latest_states, run_or_none, unfiltered_runs
from router.sources.actions.reader import ActionsReader
from router.sources.actions.results import JobReader
from router.sources.actions.stored_baselines import StoredBaselines
from router.sources.actions.unfinished import ALL_FRESH, Freshness
from router.sources.ancestry import Ancestry
from router.sources.source import Base
from router.sources.stacks import Stack
from router.triage.baseline import Baselines
from router.triage.jobs import JobResult


def runs_of_pull(
    repository: Repository, pull: Pull, given: Sequence[Run], ids: Collection[int]
) -> list[Run]:
    """The runs of its head commit, with the `given` ones and the `ids` that a listing may lack."""
    listed = list(repository.runs(head_sha=pull.head.sha))
    known = {run.id for run in listed}
    missing = set(ids) - known - {run.id for run in given}
    given = [*given, *filter(None, each(lambda run: run_or_none(repository, run), missing))]
    if not listed or any(run.head_sha == pull.head.sha and run.id not in known for run in given):
        listed += unfiltered_runs(repository)
    return own_runs(pull, [*listed, *given])


def own_runs(pull: Pull, runs: Sequence[Run]) -> list[Run]:
    """The runs that test the head: its own, and the merge queue's since the last push."""
    # A run that another started is filed under trunk, which may be a pull request's head too.
    latest = latest_states(run for run in runs if is_ci(run) and run.event != "workflow_run")
    pushed = min((run.id for run in latest if run.head_sha == pull.head.sha), default=0)
    return [
        run
        for run in latest
        if run.head_sha == pull.head.sha or (queued_pull(run) == pull.number and run.id > pushed)
    ]


@dataclass
class ActionsSource:
    reader: ActionsReader
    pull: Pull
    stack: Stack
    commit: str
    runs: Sequence[Run]
    # For `replay`: leaves out the attempts after each run's own.
    is_past: bool = False
    freshness: Freshness = ALL_FRESH

    def is_green(self, after_green: bool) -> bool:
        """Whether it is plain, without reading any job, that nothing has failed.

        After a green run, unfinished ones are left alone: they will bring events of their own.
        """
        suspect = filter(may_hold_failures, self.runs)
        return all(run.passed or (after_green and run.pending) for run in suspect)

    def prefetch(self) -> None:
        """Lists the jobs early. Only for a pull request with no ledger, which may hold them."""
        self.reader.unfinished.follow(self.runs, self.freshness, ())
        each(self.reader.jobs, filter(may_hold_failures, self.runs))

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        self.reader.kept.recall(ledger.cache)
        # A run that has shown a failure stays known, whatever the listing says.
        listed = {run.id for run in self.runs}
        failed = {entry.run for entry in ledger.seen if entry.state == "failing" and entry.run}
        since = min(listed, default=0)
        missing = sorted(
            run for run in failed - listed if run > since or self._shown_here(ledger, run)
        )
        if missing:
            fetched = each(lambda run: run_or_none(self.reader.repository, run), missing)
            self.runs = own_runs(self.pull, [*self.runs, *filter(None, fetched)])

        self.reader.unfinished.follow(self.runs, self.freshness, ledger.seen)
        # A green run matters only where one of its jobs was red before.
        # The first release noted neither workflow nor job, and an outside check has only a job.
        watched = {e.workflow for e in ledger.seen if e.is_open and (e.workflow or not e.job_id)}
        watched |= {s.workflow for s in ledger.sightings if s.workflow and not s.gone}
        wanted = [r for r in self.runs if may_hold_failures(r) or watched & {0, r.workflow_id}]
        jobs = JobReader(self.reader, ownership, self.is_past)
        return jobs.results(jobs.attempts(wanted), retries=True)

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult], base: Base) -> Baselines:
        if not any(result.run for result in failed):
            return Baselines()
        if not self.freshness.max_age:
            return self._read_baselines(ownership, failed, base.ancestry())
        # The same failed jobs are compared with trunk anew only once an hour.
        jobs = sorted(result.job_id for result in failed)
        facts = jobs, self.pull.state, self.pull.draft, self.stack.branch
        hours = (self.reader.now - max(result.ended_at for result in failed)) // HOUR
        key = f"baselines/{blake2s(repr(facts).encode()).hexdigest()[:16]}/{hours}"
        return self.reader.kept.get(
            max(result.run.id for result in failed if result.run),
            key,
            StoredBaselines,
            lambda: StoredBaselines.of(self._read_baselines(ownership, failed, base.ancestry())),
            StoredBaselines.is_whole,
        ).restored()

    def _read_baselines(
        self, ownership: Ownership, failed: Sequence[JobResult], ancestry: Ancestry
    ) -> Baselines:
        found = read_baselines(JobReader(self.reader, ownership), ancestry, failed)
        return Baselines(found, ancestry.own, self.reader.interrupted)

    def _shown_here(self, ledger: Ledger, run: int) -> bool:
        return any(entry.run == run and entry.commit == self.commit for entry in ledger.seen)
