"""Lists the whole repository's recent runs in few requests."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import TypeVar

from router.model.github import Run
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository, timestamp
from router.services.parallel import each
from router.sources.runs import is_ci

T = TypeVar("T")

# Runs can be listed only by when they began. ExecuTorch allows its longest 15 hours.
LONGEST_RUN = timedelta(hours=16)
# Allows for clocks that differ, and for the moment in which a listing catches up.
OVERLAP = timedelta(minutes=2)
# GitHub lists no more runs than this for one filter.
MAX_LISTED = 1000
# A run can have failed jobs while others wait for a runner, an approval or a concurrency group.
_STATUSES = ("in_progress", "queued", "waiting", "pending", "failure", "cancelled", "success")
# Green runs are many. One that a summary waits for is looked up by its commit.
MAX_GREEN = 2 * PAGE_SIZE


def recent_runs(repository: Repository, start: datetime, now: datetime) -> list[Run]:
    """CI's unfinished, red and cancelled runs back to `start`, and its newest green ones."""

    def with_status(status: str, until: str = "") -> list[Run]:
        listed = repository.runs(status=status, **({"created": f"<={until}"} if until else {}))
        most = MAX_GREEN if status == "success" else MAX_LISTED
        runs = list(islice(pages_back_to(start, listed, lambda run: run.created_at), most))
        last = (runs[-1].created_at or now) if len(runs) == MAX_LISTED else start
        is_cut_off = last > start and timestamp(last) != until
        return runs + with_status(status, timestamp(last)) if is_cut_off else runs

    filtered = [run for runs in each(with_status, _STATUSES) for run in runs]
    # Filtered listings come from a search index that at times is days stale
    # (dawidd6/action-download-artifact#147). This one is fresh, but full of the bot's own runs.
    unfiltered = takewhile(lambda run: (run.created_at or now) >= start, repository.runs())
    fresh = list(islice(unfiltered, PAGE_SIZE))
    if _is_stale(filtered, fresh, now - OVERLAP):
        fresh += islice(unfiltered, MAX_LISTED - PAGE_SIZE)
    runs = {run.id: run for run in [*filtered, *fresh]}.values()
    return [run for run in runs if is_ci(run) and (run.updated_at or now) >= start]


def pages_back_to(
    start: datetime, newest_first: Iterable[T], time_of: Callable[[T], datetime | None]
) -> Iterator[T]:
    """The items of a listing, up to the end of the page that reaches back to `start`.

    The older items of that page cost nothing, and may hold a run that waited days for approval.
    """
    for count, item in enumerate(newest_first, 1):
        yield item
        if count % PAGE_SIZE == 0 and (time_of(item) or start) < start:
            return


def _is_stale(filtered: Iterable[Run], fresh: Iterable[Run], settled: datetime) -> bool:
    """Whether the filtered listings lack a run that has not changed since `settled`."""
    listed = {(run.id, run.conclusion) for run in filtered}
    return any(
        (run.id, run.conclusion) not in listed
        for run in fresh
        if (run.conclusion or run.status) in _STATUSES and (run.updated_at or settled) < settled
    )
