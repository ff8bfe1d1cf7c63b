"""Corrects GitHub's conclusions for jobs that ran out of time, or that are allowed to fail."""

from collections.abc import Sequence

from msgspec.structs import replace

from router.model.github import Job, Run
from router.services.parallel import each
from router.sources.actions.attempts import latest_jobs
from router.sources.actions.reader import ActionsReader
from router.sources.workflows import DEFAULT_TIMEOUT_MINUTES, DeclaredJob

# Annotations cost a request for each job, and one failure in a matrix can cancel hundreds.
MAX_ANNOTATED = 30
_TIMED_OUT = "has exceeded the maximum execution time"
# Limits are mostly multiples of five minutes, and a runner stops its job within seconds.
_ROUND_SECONDS, _STOP_SECONDS = 300, 45


def timed_out(reader: ActionsReader, run: Run, jobs: Sequence[Job]) -> dict[int, Job]:
    """The jobs that hit `timeout-minutes`, by id.

    GitHub calls them cancelled, and only an annotation says why (solvcon/solvcon#772). Where that
    cannot be read, the job's times and its workflow's file tell.
    """
    # A job that never had a runner, or ran for less than the shortest limit, was cancelled.
    cancelled = [j for j in jobs if j.conclusion == "cancelled" and j.runner_name]
    longest = sorted((j for j in cancelled if not 0 < j.duration < 60), key=lambda j: -j.duration)
    annotated = {job.id for job in longest[:MAX_ANNOTATED]}

    def check(job: Job) -> bool:
        def fetch() -> bool:
            if job.id in annotated and (texts := reader.annotations(job)) is not None:
                return any(_TIMED_OUT in text for text in texts)
            return reached_limit(job, reader.workflow(run).find(job.name))

        return reader.kept.get(job.run_id, f"timeout/{job.id}", bool, fetch)

    checked = zip(longest, each(check, longest), strict=True)
    return {job.id: replace(job, conclusion="timed_out") for job, is_late in checked if is_late}


def reached_limit(job: Job, entry: DeclaredJob | None) -> bool:
    """Whether the job ran for as long as its entry in the workflow's file allows."""
    minutes = entry.timeout_minutes if entry else DEFAULT_TIMEOUT_MINUTES
    if minutes is None:
        return job.duration >= _ROUND_SECONDS and job.duration % _ROUND_SECONDS <= _STOP_SECONDS
    return job.duration >= minutes * 60


def tolerated(reader: ActionsReader, run: Run, jobs: Sequence[Job]) -> dict[int, Job]:
    """The failed jobs that `continue-on-error` excuses or may yet excuse, by id.

    No field of a job says so: it only shows when the run ends green all the same. So while the run
    goes on, a job that the workflow's file allows to fail counts as unfinished.
    """
    failed = [job for job in jobs if job.failed]
    if run.passed:
        return {j.id: replace(j, conclusion="success") for j in latest_jobs(jobs) if j.failed}
    if not (run.pending and failed):
        return {}
    # Nearly every red run needs the file, so all share the default branch's copy of it.
    declared = reader.workflow(run, of_trunk=True)
    allowed = (job for job in failed if (entry := declared.find(job.name)) and entry.may_fail)
    return {job.id: replace(job, conclusion=None) for job in allowed}
