"""Ties JUnit artifacts to jobs, which GitHub does not do."""

import re
from collections.abc import Mapping, Sequence

from router.model.failure import Failure, Kind
from router.model.github import Artifact
from router.model.identity import key_of
from router.sources.actions.attempts import Attempt

_NOISE = {"test", "tests", "junit", "report", "reports", "result", "results", "xml", "job"}


def candidates(artifact: Artifact, attempts: Sequence[Attempt]) -> list[Attempt]:
    """The jobs whose names share most words with the artifact's: all, if none shares any."""
    wanted = _words(artifact.name)
    scores = [len(wanted & _words(f"{a.job.name} {a.job.id}")) for a in attempts]
    best = max(scores, default=0)
    return [attempt for attempt, score in zip(attempts, scores, strict=True) if score == best]


def job_of(
    artifact: Artifact,
    reported: Sequence[Failure],
    attempts: Sequence[Attempt],
    logged: Mapping[int, Sequence[Failure]],
) -> Attempt | None:
    """The job that made the report. `logged` holds the failures in each red job's log, by id."""
    tests = {failure.test for failure in reported if failure.test}
    named = candidates(artifact, attempts)
    for attempt in (*named, *attempts):
        if any(failure.test in tests for failure in logged.get(attempt.job.id, ())):
            return attempt
    failed = [attempt for attempt in named if attempt.job.id in logged]
    unexplained = [a for a in failed if all(f.kind == Kind.ERROR for f in logged[a.job.id])]
    # Otherwise it may be a green job's, whose failures must ping nobody.
    green = [attempt for attempt in named if attempt.job.passed]
    return next(iter(unexplained or green or failed), None)


def is_stale(artifact: Artifact, attempt: Attempt) -> bool:
    """Whether an earlier attempt uploaded the artifact."""
    made, started = artifact.created_at, attempt.job.started_at
    return bool(attempt.job.run_attempt > 1 and made and started and made < started)


def combined(logged: Sequence[Failure], reported: Sequence[Failure]) -> list[Failure]:
    """Each failure once. A report's replaces the log's where that is only a wrapper's line."""
    specific = {failure.test for failure in logged if failure.test and not failure.generic}
    added = {key_of(f).in_any_job: f for f in reported if f.test is None or f.test not in specific}
    tests = {None, *(failure.test for failure in added.values())} if added else set()
    kept = (
        f
        for f in logged
        if not (f.generic and f.test in tests) and key_of(f).in_any_job not in added
    )
    return [*kept, *added.values()]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower())) - _NOISE
