"""Adds a job's results to its stored timeline, and keeps that short."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import median

from msgspec.structs import replace

from router.model.failure import Failure, Kind, Verdict
from router.model.history import STOPPED_SECONDS
from router.model.identity import key_of
from router.model.timeline import JobRun, Timeline, owner_tag
from router.triage.jobs import JobProgress, JobResult, JobState, is_vague

# The newest results are kept one by one, since an older run can still end after them.
UNFOLDED = 4
MAX_RUNS = 12
MAX_FINGERPRINTS = 300
# Any later, the same result for the same commit is another build, such as the next night's.
REPEAT_SECONDS = 1800


def needs_its_job(failure: Failure) -> bool:
    """Whether a branch counts the failure only towards its job's being red in any way."""
    return is_vague(failure) or failure.kind is Kind.LINT


def counting(result: JobResult) -> list[Failure]:
    """The judged failures that make a job red. A generic line adds nothing to a real error."""
    found = [f for f in result.failures if f.verdict not in (Verdict.FLAKY, Verdict.UNSTABLE)]
    is_explained = not all(map(is_vague, result.failures))
    return [f for f in found if result.failed and not (is_explained and is_vague(f))]


def job_run(shards: Sequence[JobResult]) -> JobRun | None:
    """One run's judged shards in stored form, or None while they prove nothing."""
    red = any(shard.failed for shard in shards)
    if any(s.unread for s in shards) or not (
        red or all(s.state is JobState.PASSED for s in shards)
    ):
        return None
    failures = [failure for shard in shards for failure in counting(shard)]
    specific = {key_of(f).fingerprint: f for f in failures if not needs_its_job(f)}
    ordered = sorted(specific)
    floods = [*map(specific.__getitem__, ordered[MAX_FINGERPRINTS:])]
    retried = _fingerprints(s.failure for shard in shards for s in shard.sightings if s.recovered)
    known = (
        f for s in shards for f in s.failures if f.verdict in (Verdict.FLAKY, Verdict.UNSTABLE)
    )
    return JobRun(
        commit=shards[0].commit,
        at=max(shard.ended_at for shard in shards if shard.failed or not red),
        run=shards[0].run.id if shards[0].run else 0,
        red=red,
        specific=tuple(ordered[:MAX_FINGERPRINTS]),
        vague=_fingerprints(filter(needs_its_job, failures)),
        retried=retried,
        marked=tuple(each for each in _fingerprints(known) if each not in retried),
        floods=tuple(sorted(set(map(owner_tag, floods)))),
        stages=tuple(sorted(JobProgress(shards).stages)) if red else (),
    )


def _fingerprints(failures: Iterable[Failure]) -> tuple[int, ...]:
    return tuple(sorted({key_of(failure).fingerprint for failure in failures})[:MAX_FINGERPRINTS])


def with_runs(timeline: Timeline, new: Collection[JobRun], age: Mapping[str, int]) -> Timeline:
    """Adds runs to a timeline, each in its place and only once, however late it comes.

    Actions numbers its runs in order. Other CI has only the order of its commits, which `age`
    counts from the branch's tip.
    """
    again = {run.run: run for run in new if run.run}
    runs = [
        replace(again.pop(run.run), count=run.count) if run.run in again else run
        for run in timeline.runs
    ]
    known = {replace(run, count=1) for run in runs}
    runs += dict.fromkeys(run for run in new if run not in known)
    runs.sort(key=lambda run: (run.run, -age.get(run.commit, len(age)), run.at))
    kept: list[JobRun] = []
    for run in runs:
        if not (kept and _is_repeat(kept[-1], run)):
            kept.append(run)
    return replace(timeline, runs=tuple(kept))


def _is_repeat(before: JobRun, run: JobRun) -> bool:
    """Whether a result from outside Actions, which has no id, was only reported a second time."""
    is_same = not run.run and before.commit == run.commit and _are_alike(before, run)
    return is_same and run.at < before.at + REPEAT_SECONDS


def trimmed(timeline: Timeline) -> Timeline:
    """Keeps the present row of red runs and the newest few, and folds like runs together."""
    runs = list(timeline.runs)
    # Results from outside Actions cannot be read again, and are the pull requests' baselines.
    if runs[-1].run:
        passes = (i for i, run in enumerate(runs[: 1 - UNFOLDED]) if not run.red)
        runs = runs[max(passes, default=0) :]
    for index in reversed(range(1, len(runs) - UNFOLDED)):
        before, run, after = runs[index - 1 : index + 2]
        if _are_alike(before, run) and _are_alike(run, after):
            runs[index : index + 2] = [replace(after, count=run.count + after.count)]
    return replace(timeline, runs=tuple(runs[-MAX_RUNS:]))


def _are_alike(one: JobRun, other: JobRun) -> bool:
    return other == replace(one, commit=other.commit, at=other.at, run=other.run, count=other.count)


def stops_at(timeline: Timeline) -> int:
    """The time at which the job counts as stopped, unless it runs again before."""
    gaps = [after.at - before.at for before, after in pairwise(timeline.runs[-UNFOLDED:])]
    return max(run.at for run in timeline.runs) + max(STOPPED_SECONDS, 3 * int(median(gaps or [0])))
