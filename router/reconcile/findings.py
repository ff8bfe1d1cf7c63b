"""A pull request's judged job results: from its Actions runs, or from local files."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from router.model.failure import Result
from router.model.github import ChangedFile, Issue, Pull, Run
from router.model.ledger import Ledger
from router.plan.plan import Background
from router.reconcile.session import Session
from router.rules import Rules
from router.services.parallel import pool
from router.sources.actions import posts
from router.sources.actions.evidence import lineage_of, trunk_samples
from router.sources.actions.results import Reader
from router.sources.files import read_failures
from router.triage.bumps import find_bumps
from router.triage.jobs import JobResult, results_of
from router.triage.known import Known
from router.triage.verdicts import TrunkEvidence, triage


class LocalFiles(Struct, frozen=True):
    """The way in for CI systems other than Actions."""

    inputs: Sequence[str]
    job: str | None = None
    baseline: Sequence[str] = ()


class Findings(Struct, frozen=True):
    results: Sequence[JobResult]
    changed: Sequence[str]
    background: Background


def from_runs(session: Session, pull: Pull, head: str, runs: Sequence[Run]) -> Findings:
    repository = session.repository
    is_red = any(run.failed for run in runs)
    with pool() as threads:
        # What a failed run is sure to need starts now, beside the listing of its jobs.
        listed = threads.submit(session.source.attempts, runs)
        files = threads.submit(repository.changed_files, pull.number)
        lineage = threads.submit(lineage_of, repository, pull, head) if is_red else None
        threads.submit(session.login)
        ownership = session.setup().ownership.with_files(_new(files.result()))
        reader = Reader(session.source, ownership)
        listed.result()

        attempts = reader.attempts(runs)
        failed = [attempt for attempt in attempts if attempt.job.failed]
        read = threads.submit(reader.results, attempts, retries=True)
        if not failed:
            return _judged(session, pull, read.result(), files.result(), (), TrunkEvidence())
        issues = threads.submit(session.known_issues)
        incidents = threads.submit(_open_incidents, session)
        ancestry = lineage.result() if lineage else lineage_of(repository, pull, head)
        base, others = trunk_samples(reader, ancestry, failed)

    # An incident that the pull request's own merge began is no excuse for it.
    innocent = [
        (issue, ledger)
        for issue, ledger in incidents.result()
        if ledger.incident and ledger.incident.first_red not in ancestry.own
        if ancestry.trunk.branch == repository.default_branch
    ]
    evidence = TrunkEvidence(
        base=base, others=others, incidents=innocent, interrupted=session.source.interrupted
    )
    return _judged(session, pull, read.result(), files.result(), issues.result(), evidence)


def from_files(session: Session, pull: Pull, local: LocalFiles, ledger: Ledger) -> Findings:
    files = session.repository.changed_files(pull.number)
    ownership = session.setup().ownership.with_files(_new(files))
    result = read_failures(local.inputs, ownership, job=local.job, baseline=local.baseline)
    session.problems += result.problems
    results = results_of(result, pull.head.sha, local.job)
    if ledger.local and ledger.local_commit == pull.head.sha:
        results += _other_jobs(ledger, {result.name for result in results}, session.rules)
    if not any(result.failures for result in results):
        return _judged(session, pull, results, files, (), TrunkEvidence())
    evidence = TrunkEvidence(incidents=_open_incidents(session))
    return _judged(session, pull, results, files, session.known_issues(), evidence)


def _other_jobs(ledger: Ledger, named: Collection[str], rules: Rules) -> list[JobResult]:
    """What earlier calls showed at this commit. Not all of it may have been kept."""
    kept = (failure for failure in ledger.local if set(failure.teams) <= rules.teams.keys())
    results = results_of(Result(tuple(kept)), ledger.local_commit)
    return [replace(r, complete=False) for r in results if r.failures and r.name not in named]


def _new(files: Sequence[ChangedFile]) -> list[str]:
    return [file.filename for file in files if file.status in ("added", "renamed", "copied")]


def _open_incidents(session: Session) -> list[tuple[Issue, Ledger]]:
    if not session.rules.incidents:
        return []
    return posts.incidents(session.repository, session.bots(), "open")


def _judged(
    session: Session,
    pull: Pull,
    results: Sequence[JobResult],
    files: Sequence[ChangedFile],
    issues: Sequence[Issue],
    evidence: TrunkEvidence,
) -> Findings:
    rules = session.rules
    known = Known(issues, session.setup().flaky, pull)
    return Findings(
        results=[triage(r, rules, known, evidence) if r.failures else r for r in results],
        changed=[name for f in files for name in (f.filename, f.previous_filename) if name],
        background=Background(
            sevs=known.sevs,
            bumps=find_bumps(pull, files, rules.pins),
            buttons=session.runtime.buttons,
        ),
    )
