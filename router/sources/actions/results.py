"""Reads the jobs of runs, and turns their logs and reports into attributed failures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.errors import ServiceError
from router.model.failure import Evidence, Failure, Finding, Kind, Parsed, Problem, Verdict
from router.model.github import Artifact, Job, Run
from router.parse import parse_stream
from router.parse.finding import Error, finding
from router.rules.words import matches_words
from router.services.cache import Cache, cached
from router.services.github.repository import Repository
from router.services.parallel import Once, each
from router.sources.actions import reports
from router.sources.actions.attempts import Attempt, last_attempts
from router.triage.jobs import UNREAD, JobResult, State


class Source:
    """Fetches each job list, log and artifact once. What could not be read is in `problems`."""

    def __init__(self, repository: Repository, cache: Cache) -> None:
        self.repository = repository
        self.problems: list[Problem] = []
        # Some input is missing that may be there later.
        self.interrupted = False
        self._cache = cache
        self._jobs: Once[list[Job]] = Once()
        self._artifacts: Once[list[Artifact]] = Once()
        self._parsed: Once[Parsed | None] = Once()

    def attempts(self, runs: Sequence[Run]) -> list[Attempt]:
        return last_attempts(zip(runs, each(self.jobs, runs), strict=True))

    def jobs(self, run: Run) -> list[Job]:
        def fetch() -> list[Job]:
            if run.pending:
                return self.repository.jobs(run.id)
            key = f"jobs/{self.repository.name}/{run.id}/{run.run_attempt}/{run.updated_at}"
            return cached(self._cache, key, list[Job], lambda: self.repository.jobs(run.id))

        return self._jobs.get(run.id, fetch)

    def artifacts(self, run: Run) -> list[Artifact]:
        return self._artifacts.get(run.id, lambda: self.repository.artifacts(run.id))

    def log(self, job: Job, name: str) -> Parsed | None:
        """None where it went unread."""
        source = f"the log of {name}"

        def fetch() -> Parsed:
            read = self.repository.read_log
            return read(job.id, lambda stream: parse_stream(stream, source, failed=job.failed))

        missing = Parsed(
            (finding(Kind.INFRA, Error("The job left no log.")),) if job.failed else ()
        )
        return self._read(f"log/{self.repository.name}/{job.id}", source, fetch, missing)

    def report(self, artifact: Artifact) -> Parsed | None:
        source = f"the artifact {artifact.name}"

        def fetch() -> Parsed:
            read = self.repository.read_artifact
            return read(artifact.id, lambda stream: parse_stream(stream, source))

        return self._read(f"artifact/{self.repository.name}/{artifact.id}", source, fetch, Parsed())

    def _read(
        self, key: str, source: str, fetch: Callable[[], Parsed], missing: Parsed
    ) -> Parsed | None:
        def read() -> Parsed | None:
            try:
                parsed = cached(self._cache, key, Parsed, fetch)
            except ServiceError as error:
                if error.code == 404:
                    return missing
                if error.code == 410:
                    self.problems.append(Problem(source, "it has expired. Run the job again."))
                    return None
                if not error.transient:
                    raise
                self.interrupted = True
                self.problems.append(Problem(source, str(error)))
                return None
            self.problems += parsed.problems
            return parsed

        return self._parsed.get(key, read)


class Reader:
    def __init__(self, source: Source, ownership: Ownership) -> None:
        self.source = source
        self._ownership = ownership
        self._rules = ownership.rules

    def attempts(self, runs: Sequence[Run]) -> list[Attempt]:
        ignored = self._rules.ignore_jobs
        return [a for a in self.source.attempts(runs) if not matches_words(ignored, a.name)]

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
            parsed = self.source.log(job, attempt.name)
            if parsed is None:
                return replace(result, failures=(_unread(attempt.name),), complete=False)
            failures = self._attributed(parsed.findings or [_silent(job)], attempt.name)
            return replace(result, failures=failures, complete=not parsed.problems)
        found: list[Failure] = []
        if retries and attempt.retried:
            earlier = self.source.log(attempt.retried, attempt.name) or Parsed()
            evidence = Evidence("it passed on a retry", job.html_url)
            found += [
                replace(failure, verdict=Verdict.FLAKY, evidence=evidence)
                for failure in self._attributed(earlier.findings, attempt.name)
            ]
        if green and job.passed:
            findings = (self.source.log(job, attempt.name) or Parsed()).findings
            found += self._attributed((f for f in findings if f.kind == Kind.TEST), attempt.name)
        return replace(result, failures=tuple(found))

    def _attributed(self, findings: Iterable[Finding], job: str) -> tuple[Failure, ...]:
        return tuple(self._ownership.attribute(found, job) for found in findings)

    def _add_reports(self, run: Run, found: dict[int, JobResult]) -> None:
        attempts = self.source.attempts([run])
        logged = {
            a.job.id: found[a.job.id].failures
            for a in attempts
            if a.job.failed and a.job.id in found
        }
        # A report that is named after a job which nobody asked about is not downloaded.
        wanted = [
            artifact
            for artifact in self.source.artifacts(run)
            if not artifact.expired
            and any(fnmatchcase(artifact.name, pattern) for pattern in self._rules.artifacts)
            and any(a.job.id in found for a in reports.candidates(artifact, attempts))
        ]
        added: dict[Attempt, list[Failure]] = defaultdict(list)
        for artifact, parsed in zip(wanted, each(self.source.report, wanted), strict=True):
            findings = parsed.findings if parsed else ()
            attempt = reports.job_of(artifact, self._attributed(findings, ""), attempts, logged)
            if attempt is None or reports.is_stale(artifact, attempt):
                continue
            added[attempt] += self._attributed(findings, attempt.name)
            if parsed is None and attempt.job.id in logged:
                found[attempt.job.id] = _awaiting_report(found[attempt.job.id])
        for attempt, failures in added.items():
            result = found.get(attempt.job.id) or _bare(attempt)
            together = tuple(reports.combined(result.failures, failures))
            found[attempt.job.id] = replace(result, failures=together)


def _bare(attempt: Attempt) -> JobResult:
    job = attempt.job
    return JobResult(
        name=attempt.name,
        commit=attempt.run.head_sha,
        state=State.FAILED if job.failed else State.PASSED if job.passed else State.OPEN,
        url=job.html_url,
        rerunning=attempt.rerunning,
    )


def _silent(job: Job) -> Finding:
    if job.conclusion == "timed_out":
        return finding(Kind.TIMEOUT, Error("The job timed out."))
    return finding(Kind.INFRA, Error("The job left an empty log."))


def _unread(job: str) -> Failure:
    """Listed, but nobody's: a guess now would be followed by a second ping for the real cause."""
    return Failure(
        kind=Kind.INFRA,
        cause=UNREAD,
        message="The job's log could not be read.",
        jobs=(job,),
        verdict=Verdict.INFRA,
        reason="unowned: without the log, nothing shows whose it is",
        evidence=Evidence("there is no verdict without it"),
        generic=True,
    )


def _awaiting_report(result: JobResult) -> JobResult:
    specific = tuple(failure for failure in result.failures if not failure.generic)
    return replace(result, failures=specific or (_unread(result.name),), complete=False)
