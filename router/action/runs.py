"""The repository's recent runs as the schedule needs them, in a few requests."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice, takewhile

from router.model.github import Run
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository, timestamp
from router.services.parallel import each
from router.sources.actions.attempts import is_ci

# Runs can be listed only by when they began. ExecuTorch allows its longest 15 hours.
LONGEST_RUN = timedelta(hours=16)
# Allows for clocks that differ, and for the moment in which a listing catches up.
OVERLAP = timedelta(minutes=2)
# GitHub lists no more runs than this for one filter.
MAX_LISTED = 1000
# How many runs of each status are read. A run that waits for a runner is queued, even if some of
# its jobs have ended. Green ones are many, and a summary that waits for one has it looked up.
_STATUSES = {
    "in_progress": MAX_LISTED,
    "queued": MAX_LISTED,
    "failure": MAX_LISTED,
    "cancelled": MAX_LISTED,
    "success": 2 * PAGE_SIZE,
}


def last_look(repository: Repository, now: datetime) -> datetime:
    """When the last scheduled run began that did all its work. What ended before is dealt with.

    So a run that met the rate limit, or that GitHub dropped, leaves its work to the next one.
    """
    listed = islice(repository.runs(event="schedule", status="success"), PAGE_SIZE)
    began = [run.created_at - OVERLAP for run in listed if run.created_at and not is_ci(run)]
    return max([now - LONGEST_RUN, *began])


def recent_runs(repository: Repository, now: datetime) -> list[Run]:
    """The unfinished, red and cancelled runs of CI, and the newest green ones."""
    earliest = now - LONGEST_RUN

    def with_status(status: str) -> list[Run]:
        listed = repository.runs(status=status, created=f">={timestamp(earliest)}")
        return list(islice(listed, _STATUSES[status]))

    filtered = [run for runs in each(with_status, _STATUSES) for run in runs]
    # Filtered listings come from a search index that at times is days stale
    # (dawidd6/action-download-artifact#147). This one is fresh, but full of the bot's own runs.
    unfiltered = takewhile(lambda run: (run.created_at or now) >= earliest, repository.runs())
    fresh = list(islice(unfiltered, PAGE_SIZE))
    if _is_stale(filtered, fresh, now - OVERLAP):
        fresh += islice(unfiltered, MAX_LISTED - PAGE_SIZE)
    return list(filter(is_ci, {run.id: run for run in [*filtered, *fresh]}.values()))


def _is_stale(filtered: Iterable[Run], fresh: Iterable[Run], settled: datetime) -> bool:
    """Whether a run is missing that has been as it is since before `settled`."""
    listed = {(run.id, run.conclusion) for run in filtered}
    return any(
        (run.id, run.conclusion) not in listed
        for run in fresh
        if (run.conclusion or run.status) in _STATUSES and (run.updated_at or settled) < settled
    )
