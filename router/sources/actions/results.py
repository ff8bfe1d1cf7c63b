"""Reads the jobs of runs, and turns their logs and reports into attributed failures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from io import BytesIO

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.failure import Evidence, Failure, Finding, Kind, Parsed, Verdict
from router.model.github import Job, JobStep, Run, seconds
from router.model.identity import key_of
from router.model.job_names import job_key
from router.parse import parse_stream
from router.parse.finding import Error, finding, with_timeout
from router.rules.words import matches_words
from router.services.parallel import Once, each
from router.sources.actions import artifacts, conclusions
from router.sources.actions.attempts import Attempt, ListedRun, last_attempts, latest_jobs
from router.sources.actions.echoes import is_gate
from router.sources.actions.floods import in_turn
from router.sources.actions.reader import ActionsReader
from router.triage.bounds import bounded
from router.triage.jobs import LOG_WAIT_SECONDS, NO_LOG_CAUSE, JobResult, JobState, RunInfo

_NO_LOG = Finding(
    kind=Kind.ERROR,
    cause=NO_LOG_CAUSE,
    message="The job failed, and its log cannot be read.",
    generic=True,
)


class JobReader:
    """Turns the jobs of runs into results, leaving out the jobs that the rules ignore."""

    def __init__(self, actions: ActionsReader, ownership: Ownership, is_past: bool = False) -> None:
        self._is_past = is_past
        self.actions = actions
        self.ownership = ownership
        self._rules = ownership.rules
        self._logs: Once[JobResult] = Once()

    def attempts(
        self,
        runs: Sequence[Run],
        keys: Collection[str] | None = None,
        *,
        as_baseline: bool = False,
    ) -> list[Attempt]:
        """The attempts that count, of all jobs or of those with these keys.

        A job that is allowed to fail counts as failed only `as_baseline`.
        """

        def listed(run: Run) -> ListedRun:
            every = ListedRun(run, self.actions.workflow_name(run), self.jobs(run))
            jobs = [
                job
                for job in every.jobs
                if keys is None or job_key(every.name_of(job)) in keys
                if not matches_words(self._rules.ignore_jobs, every.name_of(job))
            ]
            corrected = conclusions.timed_out(self.actions, run, jobs)
            jobs = [corrected.get(job.id, job) for job in jobs]
            corrected = {} if as_baseline else conclusions.tolerated(self.actions, run, jobs)
            return replace(every, jobs=[corrected.get(job.id, job) for job in jobs])

        return last_attempts(each(listed, runs))

    def jobs(self, run: Run) -> list[Job]:
        jobs = self.actions.jobs(run)
        return (
            [job for job in jobs if job.run_attempt <= run.run_attempt] if self._is_past else jobs
        )

    def results(
        self, attempts: Sequence[Attempt], *, retries: bool = False, green: bool = False
    ) -> list[JobResult]:
        """A result for each attempt, with the failures in the failed jobs' logs.

        `retries` also reads the failed attempt before each, and `green` the logs of green jobs.
        """
        to_read = [a for a in attempts if a.job.failed or green or (retries and a.previous)]
        read = each(lambda attempt: self._result(attempt, retries, green, len(to_read)), to_read)
        found = {attempt.job.id: result for attempt, result in zip(to_read, read, strict=True)}
        if self._rules.artifacts:
            runs = {a.run.id: a.run for a in to_read if a.job.failed or green}
            each(lambda run: self._add_reports(run, found), runs.values())
        return [found.get(attempt.job.id) or self._bare(attempt) for attempt in attempts]

    def _result(self, attempt: Attempt, retries: bool, green: bool, jobs: int) -> JobResult:
        job, previous = attempt.job, attempt.previous if retries else None
        before = self._failed(attempt, previous, jobs) if previous else None
        before = before if before and before.failed else None
        if job.failed:
            result = self._failed(attempt, job, jobs)
            if before and not result.failed:
                return before
            if before is None or not (before.complete and result.complete):
                return result
            # A lost runner shows nothing, and nor does a bare exit code after a real error.
            is_lost = all(failure.kind is Kind.INFRA for failure in result.failures)
            if is_lost or (result.is_unexplained and not before.is_unexplained):
                return before
            return replace(result, repeated=frozenset(map(key_of, before.failures)))
        found: list[Failure] = []
        if before and not (before.unread or before.no_log):
            evidence = Evidence("it passed on a retry", job.html_url)
            found += [replace(f, verdict=Verdict.FLAKY, evidence=evidence) for f in before.failures]
        if green and job.passed:
            findings = (self.actions.log(job, attempt.name) or Parsed()).findings
            found += self._attributed((f for f in findings if f.kind == Kind.TEST), attempt.name)
        result = replace(self._bare(attempt), failures=tuple(found))
        if before is None:
            return result
        return replace(result, step=before.step, failed_url=before.url, ended_at=before.ended_at)

    def _failed(self, attempt: Attempt, job: Job, jobs: int) -> JobResult:
        def read() -> JobResult:
            result = self._bare(replace(attempt, job=job))
            parsed = self.actions.log(job, attempt.name)
            findings = parsed.findings if parsed else ()
            if self._is_echo(attempt.run, job, findings):
                return replace(result, state=JobState.OPEN)
            if parsed is None and not self._is_overdue(result):
                return _unread(result)
            if job.timed_out:
                findings = with_timeout(findings)
            result = replace(result, complete=bool(parsed and not parsed.problems))
            if not findings:
                findings = (self._without_log(job, result),)
                is_infra = findings[0].kind is Kind.INFRA
                result = replace(result, no_log=True, complete=result.complete and is_infra)
            failures = (self.ownership.attribute(f, attempt.name) for f in findings)
            return bounded(result, failures, jobs)

        return self._logs.get((job.id, attempt.run.run_attempt), lambda: in_turn(read))

    def _is_echo(self, run: Run, job: Job, findings: Sequence[Finding]) -> bool:
        """Whether the job is red only because others are."""
        until_then = latest_jobs(o for o in self.jobs(run) if o.run_attempt <= job.run_attempt)
        others = [other for other in until_then if other.id != job.id]
        if findings or not job.never_ran:
            return is_gate(job, findings, others, lambda: self.actions.workflow(run))
        if job.labels and self.actions.workflow(run).find(job.name):
            return False
        # A reporter's check turns red before the job that made it ends, and may join another run
        # of the commit (dorny/test-reporter#67).
        return any((o.failed and not o.never_ran) or o.pending for o in others) or any(
            other.id != run.id and (other.failed or other.pending)
            for other in self.actions.runs_on(run.head_sha)
        )

    def _is_overdue(self, result: JobResult) -> bool:
        return self.actions.now >= result.ended_at + LOG_WAIT_SECONDS

    def _without_log(self, job: Job, result: JobResult) -> Finding:
        """The finding for a job that left no log.

        For an hour it is the runner's fault. Then it is the job's, unless an annotation blames the
        runner.
        """
        if job.never_ran and not job.labels:
            return _NO_LOG
        if not self._is_overdue(result):
            return finding(Kind.INFRA, Error("The job left no log."))
        notes = "\n".join(self.actions.annotations(job) or ())
        found = parse_stream(BytesIO(notes.encode()), result.name, failed=True).findings
        return next((f for f in found if f.kind is Kind.INFRA), _NO_LOG)

    def _attributed(self, findings: Iterable[Finding], job: str) -> tuple[Failure, ...]:
        return tuple(self.ownership.attribute(found, job) for found in findings)

    def _bare(self, attempt: Attempt) -> JobResult:
        job, run, newest = attempt.job, attempt.run, attempt.newest
        is_rerunning = newest.pending and newest.id != job.id
        return JobResult(
            name=attempt.name,
            commit=run.head_sha,
            state=JobState.of(job),
            url=job.html_url,
            run=RunInfo(
                id=run.id,
                workflow=run.workflow_id,
                workflow_name=attempt.workflow_name,
                has_own_name=run.name != attempt.workflow_name,
                attempt=run.run_attempt,
                finished=not run.pending,
                unsuccessful=_unsuccessful(self.jobs(run)) if job.failed else 0,
            ),
            job_id=job.id,
            step=job.failed_step or JobStep(),
            ended_at=seconds(job.completed_at),
            newest_id=newest.id,
            reran=attempt.reran,
            rerunning_since=seconds(run.run_started_at or run.updated_at) if is_rerunning else None,
        )

    def _add_reports(self, run: Run, found: dict[int, JobResult]) -> None:
        """Adds the failures in the run's JUnit artifacts to the results, which are by job id."""
        attempts = last_attempts([ListedRun(run, self.actions.workflow_name(run), self.jobs(run))])
        logged = {
            a.job.id: found[a.job.id].failures
            for a in attempts
            if a.job.id in found and found[a.job.id].failed
        }
        # A report that is named after a job which nobody asked about is not downloaded.
        wanted = [
            artifact
            for artifact in self.actions.artifacts(run)
            if not artifact.expired
            and any(fnmatchcase(artifact.name, pattern) for pattern in self._rules.artifacts)
            and any(a.job.id in found for a in artifacts.candidates(artifact, attempts))
        ]
        added: dict[Attempt, list[Failure]] = defaultdict(list)
        reports = each(lambda one: in_turn(partial(self.actions.report, run, one)), wanted)
        for artifact, parsed in zip(wanted, reports, strict=True):
            findings = parsed.findings if parsed else ()
            attempt = artifacts.job_of(artifact, self._attributed(findings, ""), attempts, logged)
            if attempt is None or artifacts.is_stale(artifact, attempt):
                continue
            added[attempt] += self._attributed(findings, attempt.name)
            is_awaited = parsed is None and attempt.job.id in logged
            if is_awaited and not self._is_overdue(found[attempt.job.id]):
                found[attempt.job.id] = _awaiting_report(found[attempt.job.id])
        for attempt, failures in added.items():
            result = found.get(attempt.job.id) or self._bare(attempt)
            together = artifacts.combined(result.failures, failures)
            unread = result.unread and not failures
            found[attempt.job.id] = bounded(replace(result, unread=unread), together, len(found))


def _unsuccessful(jobs: Sequence[Job]) -> int:
    return sum(job.failed or job.conclusion == "cancelled" for job in latest_jobs(jobs))


def _unread(result: JobResult) -> JobResult:
    """The result of a job whose log may still come. It is listed, and has no owner yet."""
    failure = Failure(
        kind=Kind.INFRA,
        cause="unread",
        message="The job's log could not be read.",
        jobs=(result.name,),
        verdict=Verdict.INFRA,
        reason="unowned: without the log, nothing shows whose it is",
        evidence=Evidence("there is no verdict without it"),
        generic=True,
    )
    return replace(result, failures=(failure,), complete=False, unread=True)


def _awaiting_report(result: JobResult) -> JobResult:
    specific = tuple(failure for failure in result.failures if not failure.generic)
    return replace(result, failures=specific, complete=False) if specific else _unread(result)
