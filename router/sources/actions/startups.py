"""Follows whether a workflow can start at all, as if that were one of its jobs.

A workflow whose file is invalid, or calls an action that is not allowed, ends red with no job.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from router.model.failure import Finding, Kind, Place
from router.model.github import Run, seconds
from router.rules.words import matches_words
from router.sources.actions.results import JobReader
from router.sources.branch import JobReading
from router.triage.jobs import JobResult, JobState, RunInfo

JOB_SUFFIX = " / (start-up)"
MAX_RUNS = 15


def read_startups(
    runs: Sequence[Run], reader: JobReader, followed: Collection[str]
) -> dict[str, JobReading]:
    """One workflow's starts since the last good one, if they fail now or are `followed`.

    `runs` come newest first.
    """
    path = runs[0].path.partition("@")[0]
    # A run of an invalid file does not have its workflow's name.
    name = PurePosixPath(path).name + JOB_SUFFIX
    if matches_words(reader.ownership.rules.ignore_jobs, name):
        return {}
    results = list(_results(name, path, runs[:MAX_RUNS], reader))[::-1]
    if name not in followed and not any(result.failed for result in results):
        return {}
    return {name: JobReading([[result] for result in results], runs[0].workflow_id)}


def _results(name: str, path: str, runs: Sequence[Run], reader: JobReader) -> Iterator[JobResult]:
    finding = Finding(
        kind=Kind.ERROR,
        cause="start-up",
        message="The workflow could not start. Its run's page says what is wrong with its file.",
        place=Place(path),
    )
    for run in (run for run in runs if not run.pending):
        is_red = _could_not_start(run, reader)
        yield JobResult(
            name=name,
            commit=run.head_sha,
            state=JobState.FAILED if is_red else JobState.PASSED,
            url=run.html_url,
            failures=(reader.ownership.attribute(finding, name),) if is_red else (),
            run=RunInfo(id=run.id, workflow=run.workflow_id, workflow_name=""),
            ended_at=seconds(run.updated_at),
        )
        if not is_red:
            return


def _could_not_start(run: Run, reader: JobReader) -> bool:
    # GitHub names the run of a file that it cannot parse after that file's path.
    is_unparsed = run.failed and run.name == run.path and not reader.jobs(run)
    return is_unparsed or run.conclusion == "startup_failure"
