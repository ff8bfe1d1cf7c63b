"""Local files as a pull request's results: the way in for CI systems other than Actions."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from router.attribute import Ownership
from router.model.diagnostics import Diagnostics
from router.model.failure import Result
from router.model.ledger import Ledger
from router.sources.files import read_failures
from router.triage.baseline import Baselines
from router.triage.bounds import bounded
from router.triage.jobs import JobResult, JobState, results_of


class LocalFiles(Struct, frozen=True):
    inputs: Sequence[str]
    job: str | None = None
    baseline: Sequence[str] = ()


@dataclass
class FileSource:
    """The files of this call, if any, and what earlier calls showed at the same commit."""

    files: LocalFiles | None
    commit: str
    diagnostics: Diagnostics

    def results(self, ownership: Ownership, ledger: Ledger) -> list[JobResult]:
        results = []
        if files := self.files:
            read = read_failures(files.inputs, ownership, job=files.job, baseline=files.baseline)
            self.diagnostics.problems += read.problems
            results = [bounded(r, r.failures) for r in results_of(read, self.commit, files.job)]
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

    def baselines(self, ownership: Ownership, failed: Sequence[JobResult]) -> Baselines:
        """None: the failures were compared with `--baseline` as they were read."""
        return Baselines()
