"""Works out from the workflow's own runs whose turn it is to catch up, and who did so last.

The Action has no storage, and GitHub's schedules come hours late. So the first run in each quarter
of an hour catches up, and a later run can tell from the list of runs that it did.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby, islice, takewhile, tee
from pathlib import PurePosixPath

from router.action.listings import LONGEST_RUN, MAX_LISTED, OVERLAP
from router.model.errors import NotFoundError
from router.model.github import Run, seconds
from router.model.history import WINDOW_SECONDS
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository
from router.sources.runs import OWN_WORKFLOW

# These events bring no work of their own, and only start a catch-up.
CATCH_UP_EVENTS = ("schedule", "workflow_dispatch")
TURN_SECONDS = 15 * 60


class Turns:
    """The runs of the workflow that this process is part of."""

    def __init__(
        self, runs: Iterable[Run], scheduled: Iterable[Run], own_id: int, now: datetime
    ) -> None:
        """`scheduled` are the schedule's successful `runs`. Both are lazy and newest first."""
        self._listing: Iterator[Run] = islice(runs, MAX_LISTED)
        self._scheduled, self._id, self._now = scheduled, own_id, now

    def is_due(self, event: str) -> bool:
        """Whether this run, which `event` started, is to catch up."""
        turn = _turn(self._now)
        listed = takewhile(lambda run: _turn(run.created_at) >= turn, self._runs())
        earlier = (run for run in listed if _takes_turns(run) and not 0 < self._id <= run.id)
        if event == "schedule":
            # It is the last resort, so it gives way only to an event's catch-up that succeeded.
            first = list(earlier)[-1:]
            return not any(_is_whole(run) and run.event not in CATCH_UP_EVENTS for run in first)
        # A run that is still queued may yet be skipped.
        started = ("in_progress", "completed")
        return event in CATCH_UP_EVENTS or not any(run.status in started for run in earlier)

    def last_catch_up(self, *, on_events: bool) -> datetime:
        """When the last catch-up began that did all its work. What ended before is dealt with.

        `on_events` is False for a workflow without the `find` step, whose events take no turns.
        """
        for _, runs in groupby(filter(_takes_turns, self._runs()), lambda r: _turn(r.created_at)):
            for place, run in enumerate(reversed(list(runs))):
                had_turn = on_events and place == 0 and _is_whole(run)
                if run.created_at and (had_turn or (run.passed and run.event in CATCH_UP_EVENTS)):
                    return run.created_at - OVERLAP
        # In a long outage, more runs can fail than are listed.
        scheduled = next(iter(self._scheduled), None)
        if scheduled and scheduled.created_at:
            # It may have given way to an earlier run of its quarter of an hour.
            return scheduled.created_at - timedelta(seconds=TURN_SECONDS) - OVERLAP
        # The Action has just been switched on, unless GitHub lists none of its runs.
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

    def is_alone(self) -> bool:
        """Whether no other run is under way, so that this run's jobs will find none waiting."""
        others = (run for run in islice(self._runs(), PAGE_SIZE) if run.id != self._id)
        return not (self.may_have_displaced_a_job() or any(run.pending for run in others))

    def _runs(self) -> Iterator[Run]:
        """Starts at the newest run again. Each page is fetched once, when it is reached."""
        self._listing, copy = tee(self._listing)
        return copy


def read_turns(repository: Repository, environment: Mapping[str, str], now: datetime) -> Turns:
    path = environment.get("GITHUB_WORKFLOW_REF", "").partition("@")[0]

    def listed(**filters: str) -> Iterator[Run]:
        with suppress(NotFoundError):
            yield from repository.runs(PurePosixPath(path).name or f"{OWN_WORKFLOW}.yml", **filters)

    own_id = int(environment.get("GITHUB_RUN_ID") or 0)
    return Turns(listed(), listed(event="schedule", status="success"), own_id, now)


def _turn(moment: datetime | None) -> int:
    return seconds(moment) // TURN_SECONDS


def _takes_turns(run: Run) -> bool:
    """A comment's run takes none, since without a command it ends at once."""
    return run.conclusion != "skipped" and run.event != "issue_comment"


def _is_whole(run: Run) -> bool:
    """Whether it did all its work in its own quarter of an hour, and not in a later attempt."""
    return run.passed and run.run_attempt == 1
