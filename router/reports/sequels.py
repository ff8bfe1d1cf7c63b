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
    # None for an issue.
    pull: int | None = None
    branch: str
    commit: str
    failures: tuple[Failure, ...]
    # The ids of the jobs that showed them. Reading one of these again is no later run.
    jobs: frozenset[int] = frozenset()
    # It is an issue's, for a failure that was merged before its owners had heard.
    is_after_merge: bool = False


def sequel_of(
    ping: ReplayedPing,
    later: Sequence[Sequence[JobResult]],
    on_base: Sequence[JobResult] = (),
    merged_at: int | None = None,
) -> Sequel:
    """That of the ping's most deserving failure.

    `later` has the results of each later run of its pull request or branch, oldest first.
    `on_base` are those of the branch that its pull request goes into.
    """
    until = min(ping.at + WINDOW_SECONDS, merged_at or ping.at + WINDOW_SECONDS)
    theirs = {key_of(f) for r in on_base if ping.at <= r.ended_at < until for f in r.failures}

    def judged(failure: Failure) -> Sequel:
        if failure.verdict is Verdict.INFRA:
            return Sequel.RUNNER_FAULT
        if failure.verdict in (Verdict.FLAKY, Verdict.ELSEWHERE) and not ping.pull:
            return Sequel.RECURRING
        runs = [run for results in later if (run := _rerun(failure, results, ping.jobs))]
        if (ping.commit, False) in runs:
            return Sequel.PASSED_AGAIN
        if key_of(failure) in theirs:
            return Sequel.BRANCH_HAD_IT
        if ping.is_after_merge or (merged_at and (not runs or runs[-1][1])):
            return Sequel.MERGED_RED
        if not runs:
            return Sequel.NO_RESULT
        return Sequel.STAYED_RED if runs[0][1] else Sequel.MENDED

    return min(map(judged, ping.failures), key=list(Sequel).index, default=Sequel.NO_RESULT)


def _rerun(
    failure: Failure, results: Sequence[JobResult], old: Collection[int]
) -> tuple[str, bool] | None:
    """The commit, and whether it had the failure. None unless the job got far enough to tell."""
    shards = [result for result in results if job_key(result.name) in map(job_key, failure.jobs)]
    key = key_of(failure)
    if red := [s for s in shards if s.failed and key in map(key_of, s.failures)]:
        return None if all(shard.job_id in old for shard in red) else (red[0].commit, True)
    tells = JobProgress(shards).would_show(failure.kind, failure.test)
    return (shards[0].commit, False) if tells else None
