"""Reads the jobs of runs, and turns their logs and reports into attributed failures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.failure import Evidence, Failure, Finding, Kind, Parsed, Verdict
from router.model.github import Job, Run
from router.parse.finding import Error, finding
from router.rules.words import matches_words
from router.services.parallel import each
from router.sources.actions import artifacts
from router.sources.actions.attempts import Attempt
from router.sources.actions.reader import ActionsReader
from router.triage.jobs import JobResult, JobState


class JobReader:
    """Turns the jobs of runs into results, leaving out the jobs that the rules ignore."""

    def __init__(self, actions: ActionsReader, ownership: Ownership) -> None:
        self.actions = actions
        self._ownership = ownership
        self._rules = ownership.rules

    def attempts(self, runs: Sequence[Run]) -> list[Attempt]:
        ignored = self._rules.ignore_jobs
        return [a for a in self.actions.attempts(runs) if not matches_words(ignored, a.name)]

    def results(
        self, attempts: Sequence[Attempt], *, retries: bool = False, green: bool = False
    ) -> list[JobResult]:
        """Reads the failed jobs; also the failures before a pass, and green jobs, if asked to."""
        to_read = [a for a in attempts if a.job.failed or green or (retries and a.retried)]
        read = each(lambda attempt: self._result(attempt, retries, green), to_read)
        found = {attempt.job.id: result for attempt, result in zip(to_read, read, strict=True)}
        if self._rules.artifacts:
            runs = {a.run.id: a.run for a in to_read if a.job.failed or green}
            each(lambda run: self._add_reports(run, found), runs.values())
        return [found.get(attempt.job.id) or _bare(attempt) for attempt in attempts]

    def _result(self, attempt: Attempt, retries: bool, green: bool) -> JobResult:
        job, result = attempt.job, _bare(attempt)
        if job.failed:
            parsed = self.actions.log(job, attempt.name)
            if parsed is None:
                return _unread(result)
            failures = self._attributed(parsed.findings or [_silent(job)], attempt.name)
            return replace(result, failures=failures, complete=not parsed.problems)
        found: list[Failure] = []
        if retries and attempt.retried:
            earlier = self.actions.log(attempt.retried, attempt.name) or Parsed()
            evidence = Evidence("it passed on a retry", job.html_url)
            found += [
                replace(failure, verdict=Verdict.FLAKY, evidence=evidence)
                for failure in self._attributed(earlier.findings, attempt.name)
            ]
        if green and job.passed:
            findings = (self.actions.log(job, attempt.name) or Parsed()).findings
            found += self._attributed((f for f in findings if f.kind == Kind.TEST), attempt.name)
        return replace(result, failures=tuple(found))

    def _attributed(self, findings: Iterable[Finding], job: str) -> tuple[Failure, ...]:
        return tuple(self._ownership.attribute(found, job) for found in findings)

    def _add_reports(self, run: Run, found: dict[int, JobResult]) -> None:
        attempts = self.actions.attempts([run])
        logged = {
            a.job.id: found[a.job.id].failures
            for a in attempts
            if a.job.failed and a.job.id in found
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
        for artifact, parsed in zip(wanted, each(self.actions.report, wanted), strict=True):
            findings = parsed.findings if parsed else ()
            attempt = artifacts.job_of(artifact, self._attributed(findings, ""), attempts, logged)
            if attempt is None or artifacts.is_stale(artifact, attempt):
                continue
            added[attempt] += self._attributed(findings, attempt.name)
            if parsed is None and attempt.job.id in logged:
                found[attempt.job.id] = _awaiting_report(found[attempt.job.id])
        for attempt, failures in added.items():
            result = found.get(attempt.job.id) or _bare(attempt)
            together = tuple(artifacts.combined(result.failures, failures))
            unread = result.unread and not failures
            found[attempt.job.id] = replace(result, failures=together, unread=unread)


def _bare(attempt: Attempt) -> JobResult:
    job = attempt.job
    return JobResult(
        name=attempt.name,
        commit=attempt.run.head_sha,
        state=JobState.FAILED if job.failed else JobState.PASSED if job.passed else JobState.OPEN,
        url=job.html_url,
        rerunning=attempt.rerunning,
    )


def _silent(job: Job) -> Finding:
    if job.conclusion == "timed_out":
        return finding(Kind.TIMEOUT, Error("The job timed out."))
    return finding(Kind.INFRA, Error("The job left an empty log."))


def _unread(result: JobResult) -> JobResult:
    """Listed, but nobody's: a guess now would be followed by a second ping for the real cause."""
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
