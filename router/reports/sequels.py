"""Judges a ping by what happened next."""

from collections.abc import Collection, Sequence
from enum import Enum

from msgspec import Struct

from router.model.failure import Failure, Verdict
from router.model.history import WINDOW_SECONDS
from router.model.identity import key_of
from router.model.job_names import job_key
from router.triage.jobs import JobProgress, JobResult


class Sequel(Enum):
    """What followed a ping, and whether that makes it look deserved. The strongest comes first."""

    MERGED_RED = True, "it was merged with the failure"
    STAYED_RED = True, "the job's next run failed the same way"
    MENDED = True, "the next push mended it"
    RECURRING = True, "it had kept failing on unrelated changes, and got an issue"
    NO_RESULT = None, "no later run tells"
    RUNNER_FAULT = None, "a runner or network fault, for the infra team"
    BRANCH_HAD_IT = False, "the base branch showed it too, within a week and before any merge"
    PASSED_AGAIN = False, "the same commit passed"

    def __init__(self, deserved: bool | None, text: str) -> None:
        self.deserved, self.text = deserved, text


class ReplayedPing(Struct, frozen=True, kw_only=True):
    """One ping to one owner, at however many destinations."""

    owner: str
    at: int
    # None for a ping in an issue.
    pull: int | None = None
    branch: str
    commit: str
    failures: tuple[Failure, ...]
    # The ids of the jobs that showed the failures. To see one of them again is no later run.
    jobs: frozenset[int] = frozenset()
    # Whether an issue sent it, for a failure that was merged before its owners had heard.
    is_after_merge: bool = False


class _LaterRun(Struct, frozen=True):
    commit: str
    has_failure: bool


def sequel_of(
    ping: ReplayedPing,
    later: Sequence[Sequence[JobResult]],
    on_base: Sequence[JobResult] = (),
    merged_at: int | None = None,
) -> Sequel:
    """What followed the ping: the strongest sequel of any of its failures.

    `later` has the results of each later run of the ping's pull request or branch, oldest first.
    `on_base` has the results of the branch that the pull request goes into.
    """
    until = min(ping.at + WINDOW_SECONDS, merged_at or ping.at + WINDOW_SECONDS)
    failed_on_base = {
        key_of(f) for r in on_base if ping.at <= r.ended_at < until for f in r.failures
    }

    def judged(failure: Failure) -> Sequel:
        if failure.verdict is Verdict.INFRA:
            return Sequel.RUNNER_FAULT
        if failure.verdict in (Verdict.FLAKY, Verdict.ELSEWHERE) and not ping.pull:
            return Sequel.RECURRING
        runs = [run for results in later if (run := _later_run(failure, results, ping.jobs))]
        if _LaterRun(ping.commit, has_failure=False) in runs:
            return Sequel.PASSED_AGAIN
        if key_of(failure) in failed_on_base:
            return Sequel.BRANCH_HAD_IT
        if ping.is_after_merge or (merged_at and (not runs or runs[-1].has_failure)):
            return Sequel.MERGED_RED
        if not runs:
            return Sequel.NO_RESULT
        return Sequel.STAYED_RED if runs[0].has_failure else Sequel.MENDED

    return min(map(judged, ping.failures), key=list(Sequel).index, default=Sequel.NO_RESULT)


def _later_run(
    failure: Failure, results: Sequence[JobResult], old: Collection[int]
) -> _LaterRun | None:
    """What these results say of the failure, or None unless a new job got far enough to tell.

    `old` has the ids of the jobs that the ping itself was about.
    """
    shards = [result for result in results if job_key(result.name) in map(job_key, failure.jobs)]
    key = key_of(failure)
    if red := [s for s in shards if s.failed and key in map(key_of, s.failures)]:
        is_new = any(shard.job_id not in old for shard in red)
        return _LaterRun(red[0].commit, has_failure=True) if is_new else None
    tells = JobProgress(shards).would_show(failure.kind, failure.test)
    return _LaterRun(shards[0].commit, has_failure=False) if tells else None
