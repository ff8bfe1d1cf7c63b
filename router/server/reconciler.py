"""Calls `reconcile`, with what the server adds before and after it."""

from dataclasses import dataclass

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from router.model.accounts import Destination
from router.model.errors import BrokenRulesError, MissingRulesError, ServiceError
from router.model.failure import Verdict
from router.model.history import WINDOW_SECONDS
from router.model.incident import IssueKind
from router.model.targets import BranchTarget, PullTarget, Target
from router.reconcile import reconcile
from router.reconcile.outcome import Outcome
from router.reconcile.runtime import Runtime
from router.reconcile.services import Services
from router.reconcile.targets import targets_of_check, targets_of_run
from router.server import metrics
from router.server.bystanders import forget_lists, is_unawaited_pass, remember_lists
from router.server.database import Database, hashed, retry_through_outage
from router.server.logs import log, scrub
from router.server.prompts import Prompts, note_check, note_news, remember_runs
from router.server.queues import Queues
from router.server.settings import Settings
from router.server.status import StatusStore
from router.server.tables import received, runs, watched
from router.server.watching import watch
from router.server.work import CheckLookup, Lookup, Reconcile, Task, commit_key, key_of
from router.sources.runs import counts_as_job


@dataclass
class Reconciler:
    runtime: Runtime
    database: Database
    queues: Queues
    status: StatusStore
    settings: Settings

    def look_up(self, work: Lookup, task: Task) -> None:
        """Finds the pull requests or the branch of a run, and queues their reconciles."""
        services = Services(self.runtime, work.repo)
        repository = services.repository
        run = work.run or repository.run(work.run_id)
        targets = targets_of_run(repository, run, lambda: services.load_config().rules)
        due = task.due + self.settings.group_wait
        found = [replace(Reconcile.of(target), repo=work.repo) for target in targets]

        def queue(connection: sa.Connection) -> None:
            news = [each for each in found if not is_unawaited_pass(connection, each, run)]
            remember_runs(self.database, connection, [(each, run) for each in news])
            note_news(self.database, connection, [(each, run.id) for each in news])
            for each in sorted(news, key=key_of):
                self.queues.place(connection, Task(each, due, task.delivery))
            # The events of the run, and of all its commit's jobs, then need no lookup.
            numbers = msgspec.json.encode([each.short for each in found]).decode()
            for key in key_of(work), commit_key(work.repo, run.head_sha, run.head_branch):
                row = self.database.upsert(runs, key=key, targets=numbers, at=self.database.now())
                connection.execute(row)

        if found:
            self.database.transact(queue)

    def look_up_check(self, work: CheckLookup, task: Task) -> None:
        """Queues the reconciles for an outside check, if the rules count it as a job."""
        services = Services(self.runtime, work.repo)
        # For a failed check the rules are read anew, in case `checks` has just been added to them.
        rules = services.rules_with_checks(anew=work.check.failed)
        if rules and counts_as_job(work.check, rules):
            due = task.due + self.settings.group_wait
            for target in targets_of_check(services.repository, work.check, work.branches, rules):
                found = replace(Reconcile.of(target), repo=work.repo)
                note_check(self.database, found, work.check.head_sha)
                self.queues.submit(Task(found, due, task.delivery))

    def has_routed(self, repo: str) -> bool:
        """Whether the repository has a pull request or an issue that is known to be red."""
        return bool(
            self.database.read(watched.select().filter_by(repository=repo.lower()).limit(1))
        )

    def reconcile(self, work: Reconcile) -> Outcome:
        """Reconciles the target, updates the status page, and queues the work that follows.

        Raises a transient ServiceError if another try could get further.
        """
        target = work.target
        started = self.database.now()
        prompts = Prompts(self.database, work)
        forget_lists(self.database, work)
        try:
            with metrics.reconcile_seconds.time():
                outcome = reconcile(
                    self.runtime,
                    target,
                    clicks=prompts.clicks,
                    runs=prompts.runs,
                    freshness=prompts.freshness,
                )
        except (BrokenRulesError, MissingRulesError):
            self._clear_if_closed(target)
            raise
        _log(outcome, sent=self.runtime.send, seconds=self.database.now() - started)
        outcome = _with_counting_branches(work, outcome)
        if outcome.follow_ups and self.runtime.send:
            self.database.transact(lambda link: self._queue_follow_ups(link, work, outcome))
        self._queue_wake_up(work, outcome)
        self.database.transact(lambda link: watch(self.database, link, work, outcome, started))
        retry_through_outage(lambda: self.status.record(target, outcome, self.runtime.clock()))
        if outcome.retry:
            problems = "; ".join(f"{each.source}: {each.message}" for each in outcome.problems)
            retry_at = _retry_at(outcome, self.database.now())
            raise ServiceError(problems, transient=True, retry_at=retry_at)
        prompts.forget()
        # After a problem no lists are stored, so that anyone's comment starts another try.
        if not outcome.problems:
            remember_lists(self.database, work, outcome)
        return outcome

    def _clear_if_closed(self, target: Target) -> None:
        """Takes a closed pull request's failures off the status page, which needs no rules."""
        if not isinstance(target, PullTarget):
            return
        known = watched.select().filter_by(repository=target.repo.lower(), number=target.number)
        if not self.database.read(known):
            return
        if self.runtime.repository(target.repo).pull(target.number).state == "closed":
            retry_through_outage(
                lambda: self.status.record(target, Outcome(), self.runtime.clock())
            )

    def _queue_follow_ups(
        self, connection: sa.Connection, work: Reconcile, outcome: Outcome
    ) -> None:
        """Queues the reconciles that this one asks for: a branch's pull requests, or the reverse.

        A pull request asks only once for the same failed jobs. Without new results from CI the two
        therefore come to rest, even where the branch can never open the issue that is asked for.
        """
        now = self.database.now()
        if work.pr:
            jobs = sorted(url for report in outcome.reports for url in report.job_urls.values())
            states = [
                (r.subject.closed, r.ledger.sightings, r.ledger.snoozes) for r in outcome.reports
            ]
            # A try that went wrong may not have stored what trunk is to read.
            key = hashed(f"{key_of(work)} follow-up {jobs} {states} {outcome.retry}")
            asked = self.database.insert_new(received).returning(received.c.key)
            if not connection.execute(asked, {"key": key, "at": now}).first():
                return
        following = (replace(Reconcile.of(target), repo=work.repo) for target in outcome.follow_ups)
        for each in sorted(following, key=key_of):
            self.queues.place(connection, Task(each, now + self.settings.group_wait))

    def _queue_wake_up(self, work: Reconcile, outcome: Outcome) -> None:
        """Queues the work again for the next moment at which time alone changes something."""
        times = _wake_times(outcome)
        # Work that is to be retried gets no wake-up, which would start its count of tries anew.
        if times and self.runtime.send and not outcome.retry:
            soonest = self.database.now() + self.settings.timings.soonest_wake
            self.queues.submit(Task(work, max(min(times), soonest)))


def _with_counting_branches(work: Reconcile, outcome: Outcome) -> Outcome:
    """Adds a follow-up for each branch for which a pull request saw a flaky or common failure.

    The status page's counts of such failures change only when the branch is reconciled.
    """
    sightings = (sighting for report in outcome.reports for sighting in report.ledger.sightings)
    counted = (Verdict.ELSEWHERE, Verdict.FLAKY)
    found = (BranchTarget(work.repo, s.branch) for s in sightings if s.failure.verdict in counted)
    return replace(outcome, follow_ups=tuple({*outcome.follow_ups, *found}))


def _wake_times(outcome: Outcome) -> list[int]:
    times = [outcome.wake_at, *(each.ledger.wake_at for each in outcome.reports)]
    # These change only the status page: a mute ends, or a problem has not shown for a week.
    times += (n.mute.until for report in outcome.reports for n in report.notices if n.mute)
    expiring = (problem for problem in outcome.health if problem.kind is not IssueKind.TRUNK)
    times += (problem.newest.at + WINDOW_SECONDS + 1 for problem in expiring)
    return list(filter(None, times))


def _retry_at(outcome: Outcome, now: float) -> int | None:
    """The end of the outcome's rate limit, or its next wake-up if that comes sooner.

    One destination's rate limit must not put off a reminder that goes to another.
    """
    coming = (at for at in _wake_times(outcome) if at > now)
    return outcome.retry_at and min([outcome.retry_at, *coming])


def _log(outcome: Outcome, *, sent: bool, seconds: float) -> None:
    for problem in outcome.problems:
        log.warning("problem", error=scrub(f"{problem.source}: {problem.message}"))
    for warning in outcome.warnings:
        log.warning("warning", error=scrub(warning))
    notices = [notice for report in outcome.reports for notice in report.notices]
    log.info(
        "reconciled",
        failures=sum(len(report.failures) for report in outcome.reports),
        **{where.value: [n.owner for n in notices if n.ping(where)] for where in Destination},
        dry_run=not sent,
        seconds=round(seconds, 3),
    )
