"""The repository's recent runs and their failed jobs, in few requests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice, takewhile

from router.action.posted import Posted
from router.model.errors import ForbiddenError
from router.model.github import CheckRun, Job, Run
from router.rules import Rules
from router.rules.words import matches_words
from router.services.github.client import PAGE_SIZE
from router.services.github.repository import Repository, timestamp
from router.services.parallel import each
from router.sources.runs import Attempt, CheckReader, JobReader, is_ci

# Runs can be listed only by when they began. ExecuTorch allows its longest 15 hours.
LONGEST_RUN = timedelta(hours=16)
# Allows for clocks that differ, and for the moment in which a listing catches up.
OVERLAP = timedelta(minutes=2)
# GitHub lists no more runs than this for one filter.
MAX_LISTED = 1000
# A run can have failed jobs while others wait for a runner, an approval or a concurrency group.
_MAY_BE_RED = ("in_progress", "queued", "waiting", "pending", "failure", "cancelled")
# Green runs are many, and a summary that waits for one has it looked up.
MAX_GREEN = 2 * PAGE_SIZE
# Past this many unfinished runs, a commit's check runs take fewer requests than their jobs.
FEW_RUNS = 2


def recent_runs(repository: Repository, since: datetime, now: datetime) -> list[Run]:
    """CI's unfinished, red and cancelled runs that may have ended since, and its newest green."""
    earliest = since - LONGEST_RUN

    def with_status(status: str, until: str = "*") -> list[Run]:
        listed = repository.runs(status=status, created=f"{timestamp(earliest)}..{until}")
        runs = list(islice(listed, MAX_GREEN if status == "success" else MAX_LISTED))
        oldest = timestamp(runs[-1].created_at or now) if len(runs) == MAX_LISTED else until
        return runs if oldest == until else runs + with_status(status, oldest)

    filtered = [run for runs in each(with_status, (*_MAY_BE_RED, "success")) for run in runs]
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
        if (run.conclusion or run.status) in (*_MAY_BE_RED, "success")
        if (run.updated_at or settled) < settled
    )


class FailureFinder:
    """Looks into runs for the failed jobs that the bot's posts do not show."""

    def __init__(self, jobs: JobReader, checks: CheckReader, rules: Rules, since: datetime) -> None:
        self._jobs, self._checks, self._rules, self._since = jobs, checks, rules, since

    def runs_with_news(self, runs: Iterable[Run], posted: Posted) -> set[int]:
        """The ids of the runs that have such a job."""
        by_commit = defaultdict(list)
        for run in runs:
            by_commit[run.head_sha].append(run)
        return set().union(*each(lambda its: self._on_commit(*its, posted), by_commit.items()))

    def has_check_news(self, commit: str, posted: Posted) -> bool:
        """Whether a check that `checks` names has failed unseen, or has passed after failing."""
        return any(
            (check.failed and not posted.shows(commit, check.name or "", check))
            or (check.passed and check.name in posted.red_jobs)
            for check in self._checks.on(commit, self._rules)
            if self._is_new(check)
        )

    def _on_commit(self, commit: str, runs: Sequence[Run], posted: Posted) -> set[int]:
        found: set[int] = set()
        # Without `checks: read`, each run's jobs are listed.
        with suppress(ForbiddenError):
            if sum(run.pending for run in runs) > FEW_RUNS:
                red = list(self._red_checks(runs, posted))
                found = {run.id for run, check in red if check.failed and self._is_new(check)}
                runs = list({run.id: run for run, _ in red if run.id not in found}.values())

        def unshown(attempts: Iterable[Attempt]) -> list[Attempt]:
            return [a for a in attempts if a.job.failed and not posted.shows(commit, a.name, a.job)]

        # Asking whether a job is allowed to fail costs a request, and the reconcile asks too.
        # So it is asked here only of a failure that would otherwise be found again and again.
        failed = unshown(self._jobs.attempts(runs, as_baseline=True))
        if failed and not any(self._is_new(attempt.job) for attempt in failed):
            failed = unshown(self._jobs.attempts(runs))
        return found | {attempt.run.id for attempt in failed}

    def _red_checks(self, runs: Sequence[Run], posted: Posted) -> Iterator[tuple[Run, CheckRun]]:
        """The unshown jobs that failed, or were cancelled and so may have run out of time."""
        reader, by_suite = self._jobs.actions, {run.check_suite_id: run for run in runs}
        for check in reader.repository.check_runs(runs[0].head_sha, status="completed"):
            run = by_suite.get(check.check_suite.id) if check.check_suite else None
            if run and (check.failed or check.conclusion == "cancelled"):
                name = f"{reader.workflow_name(run)} / {check.name}"
                is_ignored = matches_words(self._rules.ignore_jobs, name)
                if not (posted.shows(run.head_sha, name, check) or is_ignored):
                    yield run, check

    def _is_new(self, job: Job | CheckRun) -> bool:
        return (job.completed_at or self._since) >= self._since
