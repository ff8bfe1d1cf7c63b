"""Writes down what pull requests have shown, and adds it to the history."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from hashlib import blake2s

from msgspec.structs import replace

from router.attribute import Ownership
from router.model.failure import Failure, Finding, Kind, Place, Verdict
from router.model.history import STOPPED_SECONDS, WINDOW_SECONDS, History, PullFacts, Sighting
from router.model.identity import ProblemKey, key_of
from router.model.inert import shorten
from router.model.job_names import by_key, job_key
from router.model.ledger import READING
from router.triage.jobs import JobProgress, JobResult, stage_of

# A cause that fails more of one owner's tests in one job is remembered, and judged, by the first.
TESTS_PER_CAUSE = 5
MAX_PER_JOB = 30
MAX_PER_PULL = 60
MAX_FILES = 300
MAX_MET_BY = 200
MAX_MET_SINCE = 4


def by_problem(sightings: Iterable[Sighting]) -> dict[tuple[str, ProblemKey], list[Sighting]]:
    """Groups the sightings by their branch and their failure's key."""
    found: dict[tuple[str, ProblemKey], list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        found[sighting.branch, sighting.key].append(sighting)
    return dict(found)


def file_hashes(paths: Sequence[str] | None) -> tuple[str, ...] | None:
    if paths is None or len(paths) > MAX_FILES:
        return None
    return tuple(
        blake2s(path.encode(errors="replace"), digest_size=3).hexdigest() for path in paths
    )


def peer_group(failure: Failure) -> Hashable:
    """What failures must share to stand for each other: the cause and the owners."""
    return failure.cause, failure.teams, failure.cc


def samples(failures: Iterable[Failure]) -> list[Failure]:
    """Picks the failures that stand for all of one job's, taking the owners in turns."""
    peers: Counter[Hashable] = Counter()
    turns: Counter[Hashable] = Counter()
    ranked = []
    for failure in sorted(failures, key=lambda failure: (failure.cause, failure.test or "")):
        peers[peer_group(failure)] += 1
        if peers[peer_group(failure)] <= TESTS_PER_CAUSE:
            turns[failure.cc] += 1
            ranked.append((turns[failure.cc], failure))
    return [failure for _, failure in sorted(ranked, key=lambda pair: pair[0])[:MAX_PER_JOB]]


def sighting_of(failure: Failure, result: JobResult, now: int) -> Sighting:
    return Sighting(
        failure=failure,
        commit=result.commit,
        at=result.ended_at or now,
        url=result.url,
        workflow=result.run.workflow if result.run else 0,
        run=result.run.id if result.run else 0,
        job_id=result.job_id,
        step=result.step.name,
        step_url=result.step_url,
        reading=READING,
    )


def brief(sighting: Sighting) -> Sighting:
    """Drops the traceback and the end of a long message, which would crowd a marker."""
    message = sighting.failure.message and shorten(sighting.failure.message, 300)
    failure = replace(sighting.failure, message=message, traceback_paths=(), frames=(), excerpt=())
    return replace(sighting, failure=failure)


def _identity(sighting: Sighting) -> tuple[int, str, str, ProblemKey, bool]:
    return sighting.pull or 0, sighting.commit, sighting.job, sighting.key, sighting.merged


def pull_sightings(
    before: Sequence[Sighting], results: Sequence[JobResult], now: int
) -> tuple[Sighting, ...]:
    """A pull request's sightings: the present ones, and the earlier ones brought up to date."""
    current = {_identity(s): s for result in results for s in result.sightings}
    jobs = by_key(results)
    progress = {key: JobProgress(shards) for key, shards in jobs.items()}
    shown = {(job_key(r.name), key_of(f)) for r in results for f in r.failures}
    for earlier in (sighting for sighting in before if not sighting.merged):
        identity, failure, job = _identity(earlier), earlier.failure, job_key(earlier.job)
        shards = jobs.get(job, [])
        is_same_commit = bool(shards) and shards[0].commit == earlier.commit
        # A break can end with no commit, as when a dependency is mended. Then a retry passes too.
        was_everyones = failure.verdict in (Verdict.ELSEWHERE, Verdict.BROKEN_TRUNK)
        if present := current.get(identity):
            current[identity] = present = replace(present, left_to_author=earlier.left_to_author)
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
        is_absent = shards and (job, earlier.key) not in shown
        if is_absent and progress[job].would_show(failure.kind, failure.test):
            if earlier.job_id and any(shard.job_id == earlier.job_id for shard in shards):
                # The very same log no longer shows it, so it was misread.
                continue
            recovered = earlier.recovered or (is_same_commit and not was_everyones)
            earlier = replace(earlier, gone=True, recovered=recovered, mended=not is_same_commit)
        current[identity] = earlier
    return tuple(sorted(current.values(), key=lambda s: (-s.at, _identity(s))))[:MAX_PER_PULL]


def with_pulls(
    history: History, pulls: Iterable[tuple[int, PullFacts, Sequence[Sighting]]], now: int
) -> History:
    """Adds what the markers of pull requests hold, and forgets what is too old."""
    sightings = {_identity(s): s for s in history.sightings if s.pull}
    met: dict[tuple[str, ProblemKey], dict[int, int]] = defaultdict(dict)
    facts = dict(history.pulls)
    for number, their_facts, theirs in pulls:
        facts[number] = their_facts
        for sighting in theirs:
            known = sightings.pop(identity := _identity(sighting), sighting)
            if sighting.failure.verdict is Verdict.BROKEN_TRUNK:
                # Every open pull request meets a break of its branch, so only its number is kept.
                met[sighting.branch, sighting.key][number] = sighting.at
            else:
                gone = sighting.gone or known.gone
                sightings[identity] = replace(sighting, gone=gone, counted=known.counted)
    rows = []
    for row in (sighting for sighting in history.sightings if not sighting.pull):
        ended = {} if row.whole_job else met.pop((row.branch, row.key), {})
        since = (number for number, at in ended.items() if at >= row.since)
        met_by = tuple(dict.fromkeys([*row.met_by, *ended]))[-MAX_MET_BY:]
        met_since = tuple(dict.fromkeys([*row.met_since, *since]))[:MAX_MET_SINCE]
        rows.append(replace(row, met_by=met_by, met_since=met_since))
    kept = (s for s in (*rows, *_with_passes_among(sightings.values())) if _is_kept(s, now))
    return replace(history, pulls=facts).with_sightings(kept)


def _is_kept(sighting: Sighting, now: int) -> bool:
    """Whether the history keeps the sighting.

    One that an issue may rest on is kept for more than the week, since only a pass may resolve the
    issue.
    """
    lasts = STOPPED_SECONDS if sighting.may_get_issue else WINDOW_SECONDS
    return sighting.is_red_on_branch or sighting.at >= now - lasts


def _with_passes_among(sightings: Collection[Sighting]) -> list[Sighting]:
    """Marks a sighting as gone if a later pull request's job failed only other tests."""
    runs: dict[tuple[str, str], dict[int, list[Sighting]]] = defaultdict(lambda: defaultdict(list))
    for sighting in sightings:
        if sighting.run and not sighting.merged:
            runs[sighting.branch, sighting.job][sighting.run].append(sighting)
    passed = set()
    for of_job in runs.values():
        # The tests that every later run has failed, or None while no later run tells.
        always: set[str] | None = None
        for _, shown in sorted(of_job.items(), reverse=True):
            passed |= {s for s in shown if always is not None and s.key.test not in always}
            ran_tests = any(stage_of(s.failure.kind, s.failure.test) == Kind.TEST for s in shown)
            if ran_tests and len(shown) < TESTS_PER_CAUSE:
                tests = {sighting.key.test for sighting in shown}
                always = tests if always is None else always & tests
    return [replace(s, gone=True) if s in passed else s for s in sightings]


def lasting_on_pulls(history: History, branch: str) -> list[Sighting]:
    """The sightings on pull requests that earn an issue, which a pass of their job would end."""

    def may_last(found: Sequence[Sighting]) -> bool:
        # A flaky test's failures on pull requests count towards its row on the branch.
        is_row = any(s.counted for s in found) and sum(s.runs for s in found if not s.gone) > 1
        return is_row or any(sighting.may_get_issue for sighting in found)

    return [
        sighting
        for (name, _), found in by_problem(history.sightings).items()
        if name == branch and may_last(found)
        for sighting in found
        if sighting.pull and not sighting.gone
    ]


def with_passed(history: History, passed: Collection[Sighting]) -> History:
    """Notes that the jobs of these sightings have since run without their failures."""
    gone = set(passed)
    marked = (replace(s, gone=True) if s in gone else s for s in history.sightings)
    return replace(history, sightings=tuple(marked))


def with_present_owners(history: History, ownership: Ownership) -> History:
    """Finds the owners of a sighting anew if its team has left owners.yaml."""

    def owned(sighting: Sighting) -> Sighting:
        failure = sighting.failure
        if set(failure.teams) <= ownership.rules.teams.keys():
            return sighting
        finding = Finding(
            kind=failure.kind,
            cause=failure.cause,
            message=failure.message,
            test=failure.test,
            place=Place(failure.path) if failure.path else None,
        )
        now = ownership.attribute(finding, failure.job or None)
        failure = replace(failure, teams=now.teams, cc=now.cc, reason=now.reason)
        return replace(sighting, failure=failure)

    return replace(history, sightings=tuple(map(owned, history.sightings)))
