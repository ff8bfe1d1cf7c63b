"""Local files as a pull request's results: the way in for CI systems other than Actions."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from router.attribute import Ownership
from router.model.diagnostics import Diagnostics
from router.model.failure import Result
from router.model.github import Pull
from router.model.ledger import Ledger
from router.sources.files import read_failures
from router.triage.baseline import CommitResults
from router.triage.jobs import results_of


class LocalFiles(Struct, frozen=True):
    inputs: Sequence[str]
    job: str | None = None
    baseline: Sequence[str] = ()


@dataclass
class FileSource:
    files: LocalFiles
    pull: Pull
    diagnostics: Diagnostics
    is_green = False

    def results(self, ownership: Ownership, ledger: Ledger) -> CommitResults:
        files, commit = self.files, self.pull.head.sha
        result = read_failures(files.inputs, ownership, job=files.job, baseline=files.baseline)
        self.diagnostics.problems += result.problems
        return CommitResults(results_of(result, commit, files.job)) + _kept(
            ledger, commit, ownership
        )


def _kept(ledger: Ledger, commit: str, ownership: Ownership) -> CommitResults:
    """What earlier calls showed at this commit. Not all of it may have been kept."""
    local = ledger.local if ledger.local_commit == commit else ()
    kept = tuple(failure for failure in local if set(failure.teams) <= ownership.rules.teams.keys())
    results = results_of(Result(kept), commit)
    return CommitResults([replace(r, complete=False) for r in results if r.failures])
