"""Corrects two conclusions of GitHub's that mean something else than they say."""

import re
from collections.abc import Sequence
from contextlib import suppress

import yaml
from msgspec.structs import replace

from router.model.errors import ForbiddenError
from router.model.github import Job, Run, seconds
from router.services.parallel import each
from router.sources.actions.reader import ActionsReader

# Each costs a request, and one failure in a matrix can cancel hundreds.
MAX_CANCELLED = 30
_TIMED_OUT = "has exceeded the maximum execution time"


def timed_out(reader: ActionsReader, jobs: Sequence[Job]) -> dict[int, Job]:
    """By id, those that hit `timeout-minutes`: "cancelled" to GitHub (solvcon/solvcon#772)."""

    def duration(job: Job) -> int:
        return seconds(job.completed_at) - seconds(job.started_at)

    def check(job: Job) -> bool:
        def fetch() -> bool:
            return any(_TIMED_OUT in text for text in reader.repository.annotations(job.id))

        return reader.kept.get(job.run_id, f"timeout/{job.id}", bool, fetch)

    # A job that never had a runner, or ran for less than the shortest limit, was cancelled.
    cancelled = [j for j in jobs if j.conclusion == "cancelled" and j.runner_name]
    longest = sorted((j for j in cancelled if not 0 < duration(j) < 60), key=duration, reverse=True)
    try:
        checked = each(check, longest[:MAX_CANCELLED])
    except ForbiddenError:
        reader.diagnostics.warnings.append(
            "A job was cancelled, and may have run out of time. Grant the token `checks: read` to "
            "tell. Until then such a job counts as cancelled, and pings nobody."
        )
        return {}
    found = (job for job, is_timeout in zip(longest, checked, strict=False) if is_timeout)
    return {job.id: replace(job, conclusion="timed_out") for job in found}


def tolerated(reader: ActionsReader, run: Run, jobs: Sequence[Job]) -> dict[int, Job]:
    """The failed jobs that `continue-on-error` excuses or may yet excuse, by id.

    No field of a job says so: it only shows when the run ends green all the same. So while the run
    goes on, a job that the workflow's file allows to fail counts as unfinished.
    """
    failed = [job for job in jobs if job.failed]
    if run.passed:
        last = {job.name: job.run_attempt for job in sorted(jobs, key=lambda job: job.run_attempt)}
        return {
            j.id: replace(j, conclusion="success") for j in failed if j.run_attempt == last[j.name]
        }
    if not (run.pending and failed and run.path):
        return {}

    def fetch() -> list[str]:
        return _allowed_to_fail(reader.workflow_file(run))

    # The file seldom changes, so the runs that began in one hour share a reading of it.
    key = f"tolerated/{run.workflow_id}/{seconds(run.created_at) // 3600}"
    patterns = reader.kept.get(run.id, key, list[str], fetch)
    allowed = (job for job in failed if any(re.fullmatch(p, job.name or "") for p in patterns))
    return {job.id: replace(job, conclusion=None) for job in allowed}


def _allowed_to_fail(workflow: bytes | None) -> list[str]:
    """Patterns for the names of the workflow's jobs that set `continue-on-error`."""
    patterns = []
    # A file that is not a workflow started no such job.
    with suppress(yaml.YAMLError, AttributeError, KeyError, TypeError):
        for key, job in yaml.safe_load(workflow or b"")["jobs"].items():
            if job.get("continue-on-error"):
                literal = re.split(r"\$\{\{.*?\}\}", str(job.get("name") or key))
                patterns.append(".*".join(map(re.escape, literal)) + r"( \(.*)?")
    return patterns
