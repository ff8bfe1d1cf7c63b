"""Finds the runs that have ended since earlier sweeps, however long ago they began.

GitHub lists runs by when they were made, and a re-run keeps its place. So each sweep reads the
newest runs, asks by id for older ones that were unfinished, and reads a few pages further in a
*lap* through all runs that can still be re-run. No listing is filtered: those can be days behind.
"""

from itertools import islice, takewhile

from msgspec import Struct

from router.model.github import Run, seconds
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository
from router.sources.runs import run_or_none

# GitHub refuses to re-run a run that is older.
RERUN_SECONDS = 30 * 24 * 3600
# GitHub answers 422 for runs further down the listing (apache/devlake#8842).
LISTED_RUNS = 40_000
LAP_RUNS_PER_SWEEP = 5 * PAGE_SIZE
# Most runs end within this time, which spares asking for them by id. It also allows for a listing
# that lags, and for a clock that differs from GitHub's.
MARGIN_SECONDS = 3600


class Progress(Struct, frozen=True, kw_only=True):
    """Where the last sweep stopped. It is stored as JSON: add fields with defaults."""

    # When the previous lap began. Every run that had ended by then has been seen.
    seen_until: float
    lap_began: float
    # How many runs this lap has passed.
    offset: int = 0
    unfinished: tuple[int, ...] = ()


def scan_runs(
    repository: Repository, progress: Progress, last_sweep: float, now: float
) -> tuple[list[Run], Progress]:
    """Return the ended runs that may be news, and where the next sweep goes on."""
    since = progress.seen_until - MARGIN_SECONDS
    newest = _listed(repository, 0, LISTED_RUNS, last_sweep - MARGIN_SECONDS)
    older = _listed(repository, progress.offset, LAP_RUNS_PER_SWEEP, since - RERUN_SECONDS)
    runs = {run.id: run for run in (*newest, *older)}
    for run_id in progress.unfinished:
        if run_id not in runs and (run := run_or_none(repository, run_id)):
            runs[run_id] = run
    ended = [r for r in runs.values() if r.status == "completed" and seconds(r.updated_at) >= since]
    unfinished = tuple(run.id for run in runs.values() if run.status != "completed")
    offset = progress.offset + len(older)
    if len(older) == LAP_RUNS_PER_SWEEP and offset < LISTED_RUNS:
        seen_until, lap_began = progress.seen_until, progress.lap_began
    else:
        seen_until, lap_began, offset = progress.lap_began, now, 0
    return ended, Progress(
        seen_until=seen_until, lap_began=lap_began, offset=offset, unfinished=unfinished
    )


def _listed(repository: Repository, offset: int, count: int, made_since: float) -> list[Run]:
    """Up to `count` runs from `offset` on, newest first, and none made before `made_since`."""
    # The first page is asked for as everywhere else, so that its stored ETag serves here too.
    runs = repository.runs(page=str(offset // PAGE_SIZE + 1)) if offset else repository.runs()
    return list(islice(takewhile(lambda run: seconds(run.created_at) >= made_since, runs), count))
