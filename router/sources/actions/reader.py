"""Fetches job lists, logs and artifacts, each once."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from router.model.diagnostics import Diagnostics
from router.model.errors import ForbiddenError, GoneError, NotFoundError, ServiceError
from router.model.failure import Parsed
from router.model.github import Artifact, ChangedFile, Job, Run, seconds
from router.parse import parse_stream
from router.services.parallel import Once
from router.sources.actions.attempts import is_ci, workflow_stem
from router.sources.actions.listings import run_or_none
from router.sources.actions.unfinished import UnfinishedRuns
from router.sources.kept import Kept
from router.sources.workflows import DeclaredJobs, declared_jobs

# A log with more failures than this is read again each time, rather than kept in any cache.
MAX_CACHED_FINDINGS = 2000
# Once a reconcile has met this many in all, it keeps only the logs that have few.
MAX_CACHED_IN_ALL = 10_000
FEW_FINDINGS = 100
# A log can lag a moment behind its job's end.
EMPTY_PAUSE_SECONDS = 2.0


class ActionsReader:
    """Reads from Actions. What cannot be read goes into the diagnostics, and stops nothing else."""

    def __init__(self, kept: Kept, diagnostics: Diagnostics, now: int) -> None:
        self.kept = kept
        self.repository = kept.repository
        self.diagnostics = diagnostics
        # Some input is missing that may be there later.
        self.interrupted = False
        self.now = now
        self.unfinished = UnfinishedRuns(kept, self.jobs, now)
        self._findings: dict[str, int] = {}
        self._jobs: Once[list[Job]] = Once()
        self._artifacts: Once[list[Artifact]] = Once()
        self._files: Once[tuple[ChangedFile, ...] | None] = Once()
        self._workflows: Once[DeclaredJobs] = Once()
        self._runs: Once[list[Run]] = Once()
        self._may_read_checks = True
        self._names: Once[dict[int, str]] = Once()

    def workflow_name(self, run: Run) -> str:
        """The name of the run's workflow. It costs a request if `run-name:` has renamed the run."""
        name = run.name or ""
        if name.lower() == workflow_stem(run).lower() or run.display_title not in (None, name):
            return name
        names = self._names.get(None, lambda: {w.id: w.name for w in self.repository.workflows()})
        return names.get(run.workflow_id, name)

    def jobs(self, run: Run) -> list[Job]:
        def fetch() -> list[Job]:
            return list(map(_slim, self.repository.jobs(run.id)))

        def read() -> list[Job]:
            try:
                if run.pending:
                    return self.unfinished.jobs(run, fetch)
                return self.kept.get(run.id, _listing_key(run), list[Job], fetch)
            except NotFoundError:
                # An event or a stale listing can name a run that has been deleted since.
                if run_or_none(self.repository, run.id):
                    raise
                return []

        return self._jobs.get((run.id, run.run_attempt, run.pending), read)

    def workflow(self, run: Run, *, of_trunk: bool = False) -> DeclaredJobs:
        """The run's workflow file at its commit. A fork's file is untrusted, and never read."""
        path, repository = run.path.partition("@")[0], self.repository
        ref = version = run.head_sha
        if of_trunk or run.is_from_fork:
            # Where the file's hash is not known, the runs that began in one hour share a reading.
            ref, hour = repository.default_branch, str(seconds(run.created_at) // 3600)
            version = (repository.blobs(ref) or {}).get(path, hour)

        def fetch() -> DeclaredJobs:
            return self._workflows.get(
                (path, ref), lambda: declared_jobs((path and repository.file(path, ref)) or b"")
            )

        return self.kept.get(run.id, f"workflow/{run.workflow_id}/{version}", DeclaredJobs, fetch)

    def annotations(self, job: Job) -> list[str] | None:
        """The texts of the job's annotations, or None where the token lacks `checks: read`."""
        if self._may_read_checks:
            with suppress(ForbiddenError):
                return [note.message or "" for note in self.repository.annotations(job.id)]
        self._may_read_checks = False
        return None

    def runs_on(self, sha: str) -> list[Run]:
        return self._runs.get(sha, lambda: list(filter(is_ci, self.repository.runs(head_sha=sha))))

    def artifacts(self, run: Run) -> list[Artifact]:
        return self._artifacts.get(run.id, lambda: self.repository.artifacts(run.id))

    def commit_files(self, sha: str) -> tuple[ChangedFile, ...] | None:
        """The files that a commit changed. Several breaks often ask for the same commits."""
        return self._files.get(sha, lambda: self.repository.commit_files(sha))

    def log(self, job: Job, name: str) -> Parsed | None:
        """The job's parsed log: empty if there is none, and None if it could not be read."""
        source = f"the log of {name}"

        def download() -> Parsed:
            read = self.repository.read_log
            return read(job.id, lambda stream: parse_stream(stream, source, failed=job.failed))

        def fetch() -> Parsed:
            parsed = download()
            is_empty = job.failed and not parsed.findings
            wait = self.repository.client.retries.wait
            return download() if is_empty and wait(EMPTY_PAUSE_SECONDS) else parsed

        return self._read(job.run_id, f"log/{job.id}", source, fetch, may_be_empty=not job.failed)

    def report(self, run: Run, artifact: Artifact) -> Parsed | None:
        source = f"the artifact {artifact.name}"

        def fetch() -> Parsed:
            read = self.repository.read_artifact
            return read(artifact.id, lambda stream: parse_stream(stream, source))

        return self._read(run.id, f"artifact/{artifact.id}", source, fetch, may_be_empty=True)

    def _read(
        self, run: int, key: str, source: str, fetch: Callable[[], Parsed], *, may_be_empty: bool
    ) -> Parsed | None:
        def is_final(parsed: Parsed) -> bool:
            self._findings[key] = len(parsed.findings)
            has_room = sum(self._findings.copy().values()) <= MAX_CACHED_IN_ALL
            most = MAX_CACHED_FINDINGS if has_room else FEW_FINDINGS
            return (not may_be_empty) <= len(parsed.findings) <= most

        try:
            parsed = self.kept.get(run, key, Parsed, fetch, is_final)
        except NotFoundError:
            return Parsed()
        except GoneError:
            # Only a warning: nobody can mend it, and it would fail every later reconcile too.
            self.diagnostics.warnings.append(f"GitHub no longer has {source}: it has expired.")
            return None
        except ServiceError as error:
            if not (error.transient or isinstance(error, ForbiddenError)):
                raise
            self.interrupted |= error.transient
            self.diagnostics.failed(source, error)
            return None
        self.diagnostics.problems += parsed.problems
        return parsed


def _listing_key(run: Run) -> str:
    return f"listing/{run.id}/{run.run_attempt}/{run.conclusion}/{seconds(run.updated_at)}"


def _slim(job: Job) -> Job:
    """The job without its unused fields, since hundreds of jobs go into a marker."""
    labels = job.labels if job.failed and job.never_ran else None
    job = replace(job, head_sha="", head_branch=None, status=None, labels=labels)
    if job.passed or job.conclusion == "skipped":
        return replace(job, steps=None, runner_name=None, started_at=None, completed_at=None)
    return replace(job, steps=(job.failed_step,) if job.failed_step else ())
