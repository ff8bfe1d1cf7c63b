"""Tells what a later run fixed and what remains."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from router.model.failure import Failure
from router.model.identity import key_of
from router.model.inert import plain, shorten
from router.model.job_names import by_key, job_key
from router.model.ledger import Ledger, TrackedFailure
from router.plan.assignments import owners
from router.rules import Rules
from router.triage.jobs import JobProgress, JobResult, JobState

# What fits a marker with room to spare. Past it, a job's other failures are kept as one entry.
MAX_SEEN = 300
MAX_FIXED = 100
# Of each job.
MAX_LOCAL = 30


def label(failure: Failure) -> str:
    return shorten(plain(failure.test or failure.message or failure.path or failure.kind), 160)


def track(
    before: Sequence[TrackedFailure],
    results: Sequence[JobResult],
    rules: Rules,
) -> tuple[TrackedFailure, ...]:
    """The ledger's failures in their present states: failing, then waiting, then gone."""
    red = [
        (result, failure)
        for result in results
        if result.state == JobState.FAILED
        # A job that is red for flakes alone is still red.
        for failure in result.lasting or result.failures
    ]
    listed = {(job_key(r.name), key_of(f)) for r in results for f in r.failures}
    failing = {(job_key(r.name), f.test) for r in results for f in r.lasting if f.test}
    red_keys = {job_key(result.name) for result, _ in red}
    jobs = by_key(results)
    progress = {key: JobProgress(shards) for key, shards in jobs.items()}

    carried = []
    for seen in before:
        key = job_key(seen.job)
        if (key, seen.key) in listed or (not seen.cause and key in red_keys):
            continue
        if seen.state in ("fixed", "flaky"):
            if (key, seen.test) not in failing:
                carried.append(seen)
        elif key not in progress or not progress[key].would_show(seen.kind, seen.test):
            carried.append(replace(seen, state="waiting"))
        elif (key, seen.test) not in failing:
            carried += _gone(seen, jobs[key])

    waiting = [seen for seen in carried if seen.state == "waiting"]
    gone = [seen for seen in carried if seen.state != "waiting"]
    return (*bounded_entries([*entries_of(red, rules), *waiting]), *gone[:MAX_FIXED])


def with_local(ledger: Ledger, results: Sequence[JobResult], commit: str) -> Ledger:
    """Keeps enough of each local job's failures to show them beside those of the next call."""
    kept = (
        replace(failure, message=failure.message and shorten(failure.message, 400))
        for result in results
        if result.failed and not result.job_id
        for failure in (result.lasting or result.failures)[:MAX_LOCAL]
    )
    local = tuple(kept)
    return replace(ledger, local_commit=commit if local else "", local=local)


def _gone(seen: TrackedFailure, shards: Sequence[JobResult]) -> list[TrackedFailure]:
    """Marks a vanished failure as fixed after a push, or as flaky after a re-run."""
    if shards[0].commit != seen.commit:
        return [replace(seen, state="fixed")]
    # If nothing ran again, it never was a failure: the job is allowed to fail, or was misread.
    ran_again = any(shard.reran or shard.run is None for shard in shards)
    return [replace(seen, state="flaky")] if ran_again else []


def entries_of(red: Sequence[tuple[JobResult, Failure]], rules: Rules) -> list[TrackedFailure]:
    return [
        TrackedFailure(
            job=result.name,
            kind=failure.kind,
            cause=failure.cause,
            test=failure.test,
            label="" if failure.test else label(failure),
            owners=tuple(owners(failure, rules)),
            commit=result.commit,
            workflow=result.run.workflow if result.run else 0,
            run=result.run.id if result.run else 0,
            job_id=result.job_id if result.complete or result.no_log else 0,
            step=result.step.name,
            path=failure.path,
        )
        for result, failure in red
    ]


def bounded_entries(entries: list[TrackedFailure]) -> list[TrackedFailure]:
    """Cuts the entries down to `MAX_SEEN`, plus one for the rest of each job.

    Every job keeps an entry, so that none is taken for green while it has not run again.
    """
    rank: Counter[tuple[str, tuple[str, ...]]] = Counter()
    ranked = []
    for seen in entries:
        rank[seen.job, seen.owners] += 1
        ranked.append((rank[seen.job, seen.owners], seen))
    entries = [seen for _, seen in sorted(ranked, key=lambda pair: pair[0])]
    rest = {
        seen.job: replace(
            seen, cause="", test=None, path=None, label=f"more failures in {seen.job}"
        )
        for seen in entries[MAX_SEEN:]
    }
    return [*rest.values(), *entries[:MAX_SEEN]]
