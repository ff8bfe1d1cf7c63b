"""Fetches job lists, logs and artifacts, each once."""

from collections.abc import Callable, Sequence

from router.model.diagnostics import Diagnostics
from router.model.errors import ServiceError
from router.model.failure import Kind, Parsed, Problem
from router.model.github import Artifact, Job, Run
from router.parse import parse_stream
from router.parse.finding import Error, finding
from router.services.cache import Cache, cached
from router.services.github.repository import Repository
from router.services.parallel import Once, each
from router.sources.actions.attempts import Attempt, last_attempts


class ActionsReader:
    """What cannot be read goes into the diagnostics, and stops nothing else."""

    def __init__(self, repository: Repository, cache: Cache, diagnostics: Diagnostics) -> None:
        self.repository = repository
        self.diagnostics = diagnostics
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
                    self.diagnostics.problems.append(
                        Problem(source, "it has expired. Run the job again.")
                    )
                    return None
                if not error.transient:
                    raise
                self.interrupted = True
                self.diagnostics.failed(source, error)
                return None
            self.diagnostics.problems += parsed.problems
            return parsed

        return self._parsed.get(key, read)
