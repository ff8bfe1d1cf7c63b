"""Works out from the workflow's own runs whose turn it is to catch up, and who did so last.

The Action has no storage, and GitHub's schedules come hours late. So the first run in each quarter
of an hour catches up, and a later run can tell from the list of runs that it did.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby, islice, takewhile, tee
from pathlib import PurePosixPath

from router.action.runs import LONGEST_RUN, MAX_LISTED, OVERLAP
from router.model.errors import NotFoundError
from router.model.github import Run, seconds
from router.model.history import WINDOW_SECONDS
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository
from router.sources.runs import OWN_WORKFLOW

# These catch up whatever ran before them.
CATCH_UP_EVENTS = ("schedule", "workflow_dispatch")
TURN_SECONDS = 15 * 60


class Turns:
    """The runs of the workflow that this process is part of."""

    def __init__(
        self, repository: Repository, environment: Mapping[str, str], now: datetime
    ) -> None:
        self._repository, self._now = repository, now
        path = environment.get("GITHUB_WORKFLOW_REF", "").partition("@")[0]
        self._file = PurePosixPath(path).name or f"{OWN_WORKFLOW}.yml"
        self._id = int(environment.get("GITHUB_RUN_ID") or 0)
        self._listing: Iterator[Run] = islice(self._listed(), MAX_LISTED)

    def is_ours(self) -> bool:
        """Whether no earlier run has started a job in this quarter of an hour."""
        turn = _turn(self._now)
        runs = takewhile(lambda run: _turn(run.created_at) >= turn, self._runs())
        # A run that is still queued may yet be skipped.
        started = (run for run in runs if run.status in ("in_progress", "completed"))
        return not any(_takes_turns(run) for run in started if not 0 < self._id <= run.id)

    def last_catch_up(self, *, on_events: bool) -> datetime:
        """When the last catch-up began that did all its work. What ended before is dealt with.

        `on_events` is False for a workflow without the `find` step, whose events take no turns.
        """
        for _, runs in groupby(filter(_takes_turns, self._runs()), lambda r: _turn(r.created_at)):
            *later, first = runs
            done = [run for run in (*later, first) if run.event in CATCH_UP_EVENTS]
            done += [first] if on_events and first.run_attempt == 1 else []
            if began := next((run.created_at for run in done if run.passed), None):
                return began - OVERLAP
        # In a long outage, more runs can fail than are listed.
        scheduled = next(self._listed(event="schedule", status="success"), None)
        if scheduled and scheduled.created_at:
            return scheduled.created_at - OVERLAP
        # It has just been switched on, unless GitHub lists none of its runs.
        times = (run.created_at - LONGEST_RUN for run in self._runs() if run.created_at)
        return min(times, default=self._now - timedelta(seconds=WINDOW_SECONDS))

    def may_have_displaced_a_job(self) -> bool:
        """Whether this job may have taken another's place in its concurrency group.

        GitHub cancels the job that was waiting there, and with it that job's run.
        """
        runs = list(islice(self._runs(), PAGE_SIZE))
        cancelled = (seconds(run.updated_at) for run in runs if run.conclusion == "cancelled")
        is_listed = any(run.id == self._id for run in runs)
        return not is_listed or max(cancelled, default=0) > seconds(self._now) - TURN_SECONDS

    def _runs(self) -> Iterator[Run]:
        """Newest first. Each page is fetched once, when it is reached."""
        self._listing, copy = tee(self._listing)
        return copy

    def _listed(self, **filters: str) -> Iterator[Run]:
        with suppress(NotFoundError):
            yield from self._repository.runs(self._file, **filters)


def _turn(moment: datetime | None) -> int:
    return seconds(moment) // TURN_SECONDS


def _takes_turns(run: Run) -> bool:
    """A comment's run does not count, since without a command it ends at once."""
    return run.conclusion != "skipped" and run.event != "issue_comment"
