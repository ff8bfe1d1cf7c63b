"""Writes down what pull requests and trunk have shown, and adds it to the history."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2s

from msgspec.structs import replace

from router.model.failure import Failure, Verdict
from router.model.github import Commit
from router.model.history import WINDOW_SECONDS, Fix, History, PullFacts, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.inert import shorten
from router.model.job_names import by_key, job_key
from router.triage.jobs import JobProgress, JobResult

# A cause that fails more tests than this in one job is remembered, and judged, by the first ones.
TESTS_PER_CAUSE = 5
MAX_PER_JOB = 30
MAX_PER_PULL = 60
MAX_FILES = 300
MAX_MET_BY = 200


def by_problem(sightings: Iterable[Sighting]) -> dict[ProblemKey, list[Sighting]]:
    found: dict[ProblemKey, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        found[key_of(sighting.failure)].append(sighting)
    return dict(found)


def file_hashes(paths: Sequence[str] | None) -> tuple[str, ...] | None:
    if paths is None or len(paths) > MAX_FILES:
        return None
    return tuple(
        blake2s(path.encode(errors="replace"), digest_size=3).hexdigest() for path in paths
    )


def samples(failures: Iterable[Failure]) -> dict[str, list[Failure]]:
    """The failures that stand for each cause of one job."""
    groups: dict[str, list[Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda failure: failure.test or ""):
        if len(groups[failure.cause]) < TESTS_PER_CAUSE:
            groups[failure.cause].append(failure)
    return groups


def sighting_of(failure: Failure, result: JobResult, pull: int, now: int) -> Sighting:
    message = failure.message and shorten(failure.message, 300)
    return Sighting(
        failure=replace(failure, message=message, traceback_paths=(), frames=(), excerpt=()),
        commit=result.commit,
        at=result.ended_at or now,
        url=result.url,
        pull=pull,
        workflow=result.run.workflow if result.run else 0,
        run=result.run.id if result.run else 0,
        job_id=result.job_id,
        step=result.step.name,
        step_url=result.step_url,
    )


def _identity(sighting: Sighting) -> tuple[int, str, str, ProblemKey]:
    return sighting.pull, sighting.commit, sighting.job, key_of(sighting.failure)


def pull_sightings(
    before: Sequence[Sighting], results: Sequence[JobResult], now: int
) -> tuple[Sighting, ...]:
    """A pull request's own: those of its present results, and what became of the earlier ones."""
    current = {_identity(s): s for result in results for s in result.sightings}
    jobs = by_key(results)
    shown = {(job_key(r.name), key_of(f)) for r in results for f in r.failures}
    for earlier in before:
        identity, failure = _identity(earlier), earlier.failure
        shards = jobs.get(job_key(earlier.job), [])
        is_same_commit = bool(shards) and shards[0].commit == earlier.commit
        # A break can end with no commit, as when a dependency is mended. Then a retry passes too.
        was_everyones = failure.verdict in (Verdict.ELSEWHERE, Verdict.BROKEN_TRUNK)
        if present := current.get(identity):
            if present.recovered and was_everyones:
                current[identity] = replace(earlier, gone=True)
            elif not present.job_id:
                # Local files have no time of their own, so they keep that of their first reading.
                current[identity] = replace(present, at=earlier.at)
            continue
        # A break of trunk that an earlier push met needs no word of its fix any more.
        is_outdated = failure.verdict is Verdict.BROKEN_TRUNK and shards and not is_same_commit
        if earlier.at < now - WINDOW_SECONDS or is_outdated:
            continue
        is_absent = (job_key(earlier.job), key_of(failure)) not in shown
        if is_absent and JobProgress(shards).would_show(failure.kind, failure.test):
            if earlier.job_id and any(shard.job_id == earlier.job_id for shard in shards):
                # The very same log no longer shows it, so it was misread.
                continue
            recovered = earlier.recovered or (is_same_commit and not was_everyones)
            earlier = replace(earlier, gone=True, recovered=recovered)
        current[identity] = earlier
    return tuple(sorted(current.values(), key=lambda s: (-s.at, _identity(s))))[:MAX_PER_PULL]


def with_pulls(
    history: History, pulls: Iterable[tuple[int, PullFacts, Sequence[Sighting]]], now: int
) -> History:
    """Adds what the markers of pull requests hold, and forgets what is too old."""
    sightings = {_identity(sighting): sighting for sighting in history.sightings}
    on_trunk = by_problem(sighting for sighting in history.sightings if not sighting.pull)
    facts = dict(history.pulls)
    for number, their_facts, theirs in pulls:
        facts[number] = their_facts
        for sighting in theirs:
            identity = _identity(sighting)
            if sighting.failure.verdict is not Verdict.BROKEN_TRUNK:
                was_gone = identity in sightings and sightings[identity].gone
                sightings[identity] = replace(sighting, gone=sighting.gone or was_gone)
                continue
            # Every open pull request meets a break of trunk, so only its number is kept.
            sightings.pop(identity, None)
            for break_ in on_trunk.get(key_of(sighting.failure), [])[:1]:
                kept = sightings[_identity(break_)]
                met_by = tuple(dict.fromkeys([*kept.met_by, number]))[-MAX_MET_BY:]
                sightings[_identity(break_)] = replace(kept, met_by=met_by)
    recent = [sighting for sighting in sightings.values() if sighting.at >= now - WINDOW_SECONDS]
    return replace(history, pulls=facts).with_sightings(recent)


def with_trunk(
    history: History, timeline: Sequence[Sequence[JobResult]], commits: Sequence[Commit]
) -> History:
    """Adds one job's judged results, each a list of shards, oldest first.

    `commits` are trunk's, newest first. Adding a result twice does nothing.
    """
    age = {commit.sha: index for index, commit in enumerate(commits)}
    sightings = list(history.sightings)
    for shards in timeline:
        job, commit = job_key(shards[0].name), shards[0].commit
        fresh = {key_of(s.failure): s for shard in shards for s in shard.sightings}
        shown = {key_of(failure) for shard in shards for failure in shard.lasting}
        progress, run = JobProgress(shards), shards[0].run.id if shards[0].run else 0
        for index, earlier in enumerate(sightings):
            if job_key(earlier.job) != job:
                continue
            key, failure = key_of(earlier.failure), earlier.failure
            is_absent = key not in shown and progress.would_show(failure.kind, failure.test)
            # By how many commits this result is newer than the sighting.
            distance = age.get(earlier.commit, len(age)) - age[commit]
            if earlier.pull:
                has_passed = is_absent and 0 < earlier.run < run
                earlier = replace(earlier, gone=earlier.gone or has_passed)
            elif distance <= 0:
                # The history has this result already, so only a retry that passed is news.
                again = fresh.pop(key, earlier)
                if distance == 0 and again.recovered:
                    earlier = replace(earlier, gone=True, recovered=True)
            elif not earlier.gone and is_absent:
                fix = Fix(commit, exact=distance == 1, pull=commits[age[commit]].pull)
                earlier = replace(earlier, gone=True, fix=fix)
            elif not earlier.gone and key in fresh:
                # A row of red runs is one sighting, which moves on to the newest of them.
                since, runs = earlier.since or earlier.at, earlier.runs + 1
                earlier = replace(fresh.pop(key), runs=runs, since=since, met_by=earlier.met_by)
            sightings[index] = earlier
        sightings += fresh.values()
    return history.with_sightings(sightings)


def with_pass(history: History, sightings: Collection[Sighting], run: int) -> History:
    """Notes that the job of these sightings has passed in that run."""
    passed = {_identity(sighting) for sighting in sightings if sighting.run < run}
    marked = (replace(s, gone=True) if _identity(s) in passed else s for s in history.sightings)
    return replace(history, sightings=tuple(marked))
