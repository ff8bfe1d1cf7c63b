"""Reads the history: the CI health issue, the comments changed since, and passes since."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from router.attribute import Ownership
from router.model.failure import Failure
from router.model.github import Comment, Job, Pull, Repo, Run, seconds
from router.model.history import (
    MEMORY_SECONDS,
    WINDOW_SECONDS,
    Handover,
    History,
    PullFacts,
    Sighting,
)
from router.model.identity import key_of
from router.model.job_names import job_key
from router.model.ledger import READING
from router.model.snoozes import merged
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository
from router.services.parallel import each
from router.sources.kept import NO_RUN, Kept
from router.sources.posts import OwnIssues, marked
from router.sources.runs import JobReader, run_or_none
from router.triage.jobs import JobResult
from router.triage.sightings import file_hashes, with_passed, with_present_owners, with_pulls

# A listing may show a change a little later than its time says.
OVERLAP_SECONDS = 60
# How many of a workflow's newest runs are searched for a pass of one of its jobs.
MAX_RUNS_SEARCHED = 3
MAX_JOBS_SEARCHED = 5
# The most logs that one reconcile reads again after an upgrade.
MAX_READ_AGAIN = 30


class RecentHistory(Struct, frozen=True):
    history: History
    # All that have changed since the CI health issue was written, and the results among them.
    comments: Sequence[Comment]
    handovers: Sequence[Handover]


def read_history(
    repository: Repository,
    own: OwnIssues,
    bots: Collection[str],
    ownership: Ownership,
    now: int,
    most: int,
) -> RecentHistory:
    """The stored history, with the markers among the `most` comments that changed last."""
    history = own.history
    # With no CI health issue, only its own comment holds a snooze, which outlasts the sightings.
    is_stored = ownership.rules.incidents and repository.about.has_issues
    earliest = now - (WINDOW_SECONDS if is_stored else MEMORY_SECONDS)
    since = max(history.read_until - OVERLAP_SECONDS, earliest)
    comments = list(islice(repository.comments_since(datetime.fromtimestamp(since, UTC)), most))
    posts = marked(comments, bots)
    pulls = ((c.number, ledger.pull, ledger.sightings) for c, ledger in posts if ledger.pull)
    snoozes = (snooze for _, ledger in (*posts, *own.incidents) for snooze in ledger.snoozes)
    history = replace(
        with_present_owners(with_pulls(history, pulls, now), ownership),
        read_until=max([history.read_until, *(seconds(c.updated_at) for c in comments)]),
        snoozes=merged(history.snoozes, snoozes, now),
    )
    in_order = sorted(posts, key=lambda post: post[0].id)
    return RecentHistory(history, comments, [x.handover for _, x in in_order if x.handover])


def with_passes(history: History, reader: JobReader, sightings: Iterable[Sighting]) -> History:
    """Looks whether the jobs of these sightings have passed since.

    A green pull request has no comment, so only GitHub's own list of runs can tell.
    """
    jobs: dict[str, list[Sighting]] = defaultdict(list)
    for sighting in sorted((s for s in sightings if s.run), key=lambda s: -s.run):
        jobs[job_key(sighting.job)].append(sighting)
    listed: dict[int, list[Run]] = {}
    for key, its in islice(jobs.items(), MAX_JOBS_SEARCHED):
        if (workflow := its[0].workflow) not in listed:
            listed[workflow] = reader.actions.repository.runs_of(workflow)
        red = {sighting.run for sighting in its}
        later = [
            run
            for run in listed[workflow]
            if (run.passed or run.failed) and run.id not in red
            if any(_follows(run, sighting) for sighting in its)
        ]
        later.sort(key=lambda run: (run.id < its[0].run, not run.passed, -run.id))
        for run in later[:MAX_RUNS_SEARCHED]:
            shards = reader.attempts([run], [key], as_baseline=True)
            if shards and all(shard.job.passed for shard in shards):
                history = with_passed(history, [s for s in its if _follows(run, s)])
                break
    return history


def _origin(repository: Repo | None) -> str:
    return repository.full_name if repository else ""


def _follows(run: Run, sighting: Sighting) -> bool:
    """Whether the run came after the sighting, and so can show that its failure is gone.

    A merged failure is in every pull request's run that began after the merge, and in none before.
    """
    if sighting.merged:
        return run.event == "pull_request" and seconds(run.created_at) > sighting.at
    return run.id > sighting.run


def with_push_before(result: JobResult, pull: Pull, reader: JobReader) -> JobResult:
    """Notes which of the job's failures the pull request's push before showed too.

    The ledger lacks a push that the next one replaced before any reconcile saw its result.
    """
    assert result.run
    listed = islice(reader.actions.repository.runs(branch=pull.head.ref), PAGE_SIZE)
    earlier = (
        run
        for run in listed
        if run.workflow_id == result.run.workflow and run.id < result.run.id
        if run.head_sha != result.commit and _origin(run.head_repository) == _origin(pull.head.repo)
        if (run.passed or run.failed) and seconds(run.created_at) >= seconds(pull.created_at)
    )
    before = max(earlier, key=lambda run: run.id, default=None)
    if before is None or before.passed:
        return result
    shards = reader.results(reader.attempts([before], [job_key(result.name)]))
    shown = {key_of(failure) for shard in shards if shard.failed for failure in shard.lasting}
    return replace(result, repeated=result.repeated | shown)


def onset_facts(kept: Kept, row: Sighting) -> list[PullFacts]:
    """The authors and files of the commits that may have begun a branch's row of failures."""

    def fetch() -> list[PullFacts]:
        if row.last_green == row.first_red:
            return []
        if row.last_green is None:
            files = kept.repository.commit_files(row.first_red) or ()
            authors = [""]
        else:
            found = kept.repository.comparison(row.last_green, row.first_red)
            files = found.files
            authors = [commit.author.login if commit.author else "" for commit in found.commits]
        hashes = file_hashes([file.filename for file in files])
        return [PullFacts(author=author, files=hashes) for author in dict.fromkeys(authors)]

    return kept.get(NO_RUN, f"onset/{row.last_green}/{row.first_red}", list[PullFacts], fetch)


def reread(
    sightings: Sequence[Sighting], results: Sequence[JobResult], reader: JobReader
) -> tuple[Sighting, ...]:
    """Gives an earlier release's sightings of these tests the causes that this one reads."""
    keys = {key_of(failure) for result in results for failure in result.failures}
    tests = {(key.test, key.job) for key in keys}

    def may_differ(s: Sighting) -> bool:
        return s.reading < READING and s.key not in keys and (s.key.test, s.key.job) in tests

    return tuple(_as_read_now(s, reader) if may_differ(s) else s for s in sightings)


def with_present_causes(history: History, reader: JobReader) -> History:
    """Gives an earlier release's sightings on pull requests the causes that this one reads."""
    old = [s for s in history.sightings if s.pull and s.reading < READING]
    jobs = list(dict.fromkeys(sighting.job_id for sighting in old))[:MAX_READ_AGAIN]
    due = [sighting for sighting in old if sighting.job_id in jobs]
    read = dict(zip(due, each(lambda s: _as_read_now(s, reader), due), strict=True))
    return replace(history, sightings=tuple(read.get(s, s) for s in history.sightings))


def _as_read_now(sighting: Sighting, reader: JobReader) -> Sighting:
    job_id, failure = sighting.job_id, sighting.failure
    repository = reader.actions.repository
    if sighting.recovered and sighting.run and (run := run_or_none(repository, sighting.run)):
        # It names the attempt that passed.
        jobs = reader.jobs(run)
        failed = (job.id for job in jobs if job.failed and sighting.job.endswith(job.name or ""))
        job_id = next(failed, job_id)
    found = read_again(reader, sighting.job, job_id, sighting.run)
    cause = next((f.cause for f in found if f.test == failure.test), failure.cause)
    return replace(sighting, failure=replace(failure, cause=cause), reading=READING)


def read_again(reader: JobReader, name: str, job_id: int, run: int) -> list[Failure]:
    """The failures that this release finds in a log which an earlier release has reported."""
    job = Job(id=job_id, run_id=run, conclusion="failure")
    parsed = reader.actions.log(job, name) if job_id and run else None
    return [
        reader.ownership.attribute(found, name) for found in (parsed.findings if parsed else ())
    ]
