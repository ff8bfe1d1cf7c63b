"""Looks into runs and outside checks for failures that the bot's posts do not show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from router.action.posted import Posted
from router.model.errors import ForbiddenError
from router.model.github import CheckRun, Job, Run
from router.rules import Rules
from router.rules.words import matches_words
from router.services.parallel import each
from router.sources.runs import Attempt, CheckReader, JobReader

# Past this many unfinished runs, a commit's check runs take fewer requests than their jobs.
FEW_RUNS = 2


class FailureFinder:
    """Serves one catch-up. `since` is when the last one began."""

    def __init__(self, jobs: JobReader, checks: CheckReader, rules: Rules, since: datetime) -> None:
        self._jobs, self._checks, self._rules, self._since = jobs, checks, rules, since

    def runs_with_news(self, runs: Iterable[Run], posted: Posted) -> set[int]:
        """The ids of the runs with a failed job that `posted` does not show."""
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
        """`runs_with_news` for the runs of one commit."""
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
