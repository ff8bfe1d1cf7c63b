"""Reads the history: the CI health issue, the summaries changed since, and passes since."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace

from router.model.github import Run, seconds
from router.model.history import WINDOW_SECONDS, History, Sighting
from router.model.job_names import job_key
from router.services.github.repository import Repository
from router.sources.actions.results import JobReader
from router.sources.posts import summaries
from router.triage.sightings import with_pass, with_pulls

# A listing may show a change a little later than its time says.
OVERLAP_SECONDS = 60
# How many of a workflow's newest runs are searched for a pass of one of its jobs.
MAX_RUNS_SEARCHED = 3
MAX_JOBS_SEARCHED = 5


def with_comments(
    history: History, repository: Repository, bots: Collection[str], now: int, most: int
) -> tuple[History, int]:
    """Adds the summaries among the `most` comments that changed last. Also counts the comments."""
    since = max(history.read_until - OVERLAP_SECONDS, now - WINDOW_SECONDS)
    comments = list(islice(repository.comments_since(datetime.fromtimestamp(since, UTC)), most))
    found = summaries(comments, bots)
    pulls = ((c.number, ledger.pull, ledger.sightings) for c, ledger in found if ledger.pull)
    until = max([history.read_until, *(seconds(comment.updated_at) for comment in comments)])
    return replace(with_pulls(history, pulls, now), read_until=until), len(comments)


def with_passes(
    history: History, reader: JobReader, sightings: Iterable[Sighting], until: int | None = None
) -> History:
    """Looks whether the jobs of these sightings have passed since, in runs before the id `until`.

    A green pull request has no comment, so only GitHub's own list of runs can tell.
    """
    ordered = sorted((sighting for sighting in sightings if sighting.run), key=lambda s: s.run)
    newest = {job_key(sighting.job): sighting for sighting in ordered}
    listed: dict[int, list[Run]] = {}
    for key, sighting in list(newest.items())[-MAX_JOBS_SEARCHED:]:
        if sighting.workflow not in listed:
            listed[sighting.workflow] = reader.actions.repository.runs_of(sighting.workflow)
        later = [
            run
            for run in listed[sighting.workflow]
            if sighting.run < run.id < (until or run.id + 1) and (run.passed or run.failed)
        ]
        for run in sorted(later, key=lambda run: (not run.passed, -run.id))[:MAX_RUNS_SEARCHED]:
            shards = reader.attempts([run], [key], as_baseline=True)
            if shards and all(shard.job.passed for shard in shards):
                history = with_pass(history, [s for s in ordered if job_key(s.job) == key], run.id)
                break
    return history
