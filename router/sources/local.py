"""Local files as results: the way in for CI systems other than Actions."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from router.attribute import Ownership
from router.model.diagnostics import Diagnostics
from router.model.failure import Kind, Result
from router.model.history import History
from router.model.job_names import job_key
from router.model.ledger import Ledger
from router.model.timeline import JobRun
from router.parse.finding import Error, finding
from router.sources.ancestry import Ancestry
from router.sources.files import read_failures
from router.sources.source import Base
from router.triage.baseline import Baseline, Baselines, TrunkResult
from router.triage.bounds import bounded
from router.triage.jobs import JobResult, JobState, results_of


class LocalFiles(Struct, frozen=True):
    inputs: Sequence[str]
    job: str | None = None
    baseline: Sequence[str] = ()
    # The job's own, which tells whether it failed where its log does not.
    exit_status: int | None = None
    # The job's page.
    url: str | None = None


def read_local(
    files: LocalFiles, commit: str, ownership: Ownership, diagnostics: Diagnostics
) -> list[JobResult]:
    read = read_failures(files.inputs, ownership, job=files.job, baseline=files.baseline)
    diagnostics.problems += read.problems
    results = [
        replace(bounded(r, r.failures), url=files.url) for r in results_of(read, commit, files.job)
    ]
    if files.exit_status == 0:
        return [replace(result, state=JobState.PASSED) for result in results]
    if files.exit_status and not any(result.failed for result in results):
        error = Error(f"Process completed with exit code {files.exit_status}.")
        failure = ownership.attribute(replace(finding(Kind.ERROR, error), generic=True), files.job)
        failures = (*results[0].failures, failure)
        results[0] = replace(results[0], state=JobState.FAILED, failures=failures)
    return results


@dataclass
class FileSource:
    """The files of this call, if any, and what earlier calls showed at the same commit."""

    files: LocalFiles | None
    commit: str
    diagnostics: Diagnostics

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        files = self.files
        results = read_local(files, self.commit, ownership, self.diagnostics) if files else []
        named = {result.name for result in results}
        local = ledger.local if ledger.local_commit == self.commit else ()
        kept = tuple(
            failure for failure in local if set(failure.teams) <= ownership.rules.teams.keys()
        )
        # Not all of a job's failures may have been kept.
        earlier = (
            replace(result, state=JobState.FAILED, complete=False)
            for result in results_of(Result(kept), self.commit)
        )
        return results + [r for r in earlier if r.failures and r.name not in named]

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult], base: Base) -> Baselines:
        """Builds baselines from the results that were handed over for the base branch."""
        timelines = base.history.log(base.name).jobs
        stored = {job: t.runs for job, t in timelines.items() if not t.workflow}
        wanted = {job_key(result.name) for result in failed if not result.job_id}
        keys = wanted.intersection(map(job_key, stored))
        if not keys:
            return Baselines()
        ancestry = base.ancestry()
        jobs = {
            key: _baseline(
                {job: runs for job, runs in stored.items() if job_key(job) == key},
                ancestry,
                base.history,
            )
            for key in keys
        }
        return Baselines(jobs, ancestry.own)


def _baseline(
    shards: dict[str, Sequence[JobRun]], ancestry: Ancestry, history: History
) -> Baseline:
    """Each shard's last result up to the merge base, and its newest since."""
    known = {s.key.fingerprint: s.failure for s in history.sightings if not s.pull}

    def result(job: str, run: JobRun) -> JobResult:
        shown = (*run.specific, *run.vague)
        return JobResult(
            name=job,
            commit=run.commit,
            state=JobState.FAILED if run.red else JobState.PASSED,
            failures=tuple(known[each] for each in shown if each in known),
            omitted=frozenset(run.specific),
        )

    def last(commits: set[str]) -> TrunkResult | None:
        commits -= ancestry.own
        runs = {job: [r for r in its if r.commit in commits] for job, its in shards.items()}
        found = [result(job, its[-1]) for job, its in runs.items() if its]
        return TrunkResult(ancestry.where(found[0].commit), found) if found else None

    base, newer = (last({c.sha for c in part}) for part in (ancestry.earlier, ancestry.newer))
    return Baseline(base, [newer] if newer else [])
