"""Catches the events that never arrived, and prunes old records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import Any

import msgspec
import sqlalchemy as sa

from router.model.errors import NotFoundError, ServiceError
from router.model.github import Comment, Pull, seconds
from router.model.history import DAY
from router.model.marker import has_marker
from router.plan.commands import command_lines
from router.reconcile.runtime import Runtime
from router.reconcile.services import Services
from router.server import tables
from router.server.bystanders import is_bystander
from router.server.database import Database
from router.server.events import merge_trigger, run_trigger
from router.server.failed import clear_failure, list_failure
from router.server.intake import BATCH, Intake, Receipt
from router.server.logs import describe, log
from router.server.missed_checks import missed_checks
from router.server.queues import Queues
from router.server.run_scan import Progress, scan_runs
from router.server.status import StatusStore
from router.server.watching import watched_in, work_of
from router.server.work import Reconcile, Sweep, Task, Trigger
from router.services.github.repository import Repository

# How far the first sweep of a repository looks back, on a server that has been running for longer.
FIRST_LOOK_BACK = 3 * DAY
# Allows for a clock that differs from GitHub's.
OVERLAP = 60

KEEP = {
    tables.received: 7 * DAY,
    tables.runs: DAY,
    tables.clicks: 30 * DAY,
    tables.prompting_runs: 30 * DAY,
    tables.cache: 30 * DAY,
    tables.failed: 30 * DAY,
    tables.run_news: 30 * DAY,
    tables.check_news: 30 * DAY,
    tables.repliers: 30 * DAY,
    tables.awaited: 30 * DAY,
}
KEEP_WORKFLOWS = DAY
KEEP_STATUS = 90 * DAY


@dataclass
class Sweeper:
    runtime: Runtime
    database: Database
    queues: Queues
    status: StatusStore
    intake: Intake
    first_start: float

    def maintain(self) -> None:
        """Prunes old records, and queues a sweep of each repository."""
        now = self.database.now()
        for table, age in KEEP.items():
            self.database.write(table.delete().where(table.c.at < now - age))
        self.queues.workflows.prune(now - KEEP_WORKFLOWS)
        self.status.prune(_moment(now - KEEP_STATUS))
        for name in self._repositories():
            self.queues.submit(Task(Sweep(name), now))

    def _repositories(self) -> list[str]:
        """The names of the repositories to sweep, each once."""
        if self.runtime.github.is_app:
            # A name that is no longer listed may be a former one, with failures filed under it.
            red = self.database.read(sa.select(tables.watched.c.repository).distinct())
            names = [*(row.repository for row in red), *self._installed()]
        else:
            # A token may see thousands of repositories that have no webhook.
            heard = [row.name for row in self.database.read(tables.repositories.select())]
            rule_file = self.runtime.rule_file
            in_rules = rule_file.rules.repository if rule_file else None
            names = [*(self.runtime.slack_repositories or ()), in_rules, *heard]
        return list({name.lower(): name for name in names if name}.values())

    def _installed(self) -> Iterator[str]:
        """Yields the repositories of all the App's installations.

        An installation that refuses is listed as failed work, and the others are still read.
        """
        github = self.runtime.github
        retries = self.runtime.retry_policy()
        for installation in github.installations(retries):
            name = f"installation {installation}"
            try:
                yield from github.installed_repositories(installation, retries)
            except ServiceError as error:
                log.warning("not swept", of=name, error=describe(error))
                if not error.transient:
                    list_failure(self.database, name, describe(error))
            else:
                clear_failure(self.database, name)

    def sweep(self, name: str) -> None:
        """Queues the work that one repository's lost events would have started."""
        now = self.database.now()
        known = tables.repositories
        this = known.c.key == name.lower()
        rows = self.database.read(known.select().where(this))
        last = (rows and rows[0].swept_at) or max(self.first_start, now - FIRST_LOOK_BACK)
        since = _moment(last - OVERLAP)
        try:
            repository = self.runtime.repository(name)
            _ = repository.about  # Raises RenamedError for a former name.
            missed = self._queue_missed_runs(repository, last, now)
            missed += self._queue_missed_checks(name, last)
            pulls = _pulls_changed_since(repository, since)
        except NotFoundError:
            log.warning("no longer swept: the repository is gone, or hidden from this token")
            self.database.write(known.delete().where(this))
            self.database.write(tables.run_scans.delete().filter_by(key=name.lower()))
            self.database.write(tables.watched.delete().filter_by(repository=name.lower()))
            return
        missed += self._queue_missed_merges(repository.name, pulls, last)
        for work in self._changed_threads(repository, pulls, since):
            self.queues.submit(Task(work, now))
            missed += 1
        self.database.write(self.database.upsert(known, key=name.lower(), name=name, swept_at=now))
        log.info("swept", missed=missed)

    def _queue_missed_runs(self, repository: Repository, last: float, now: float) -> int:
        key = repository.name.lower()
        progress = Progress(seen_until=last, lap_began=now)
        for row in self.database.read(tables.run_scans.select().filter_by(key=key)):
            progress = msgspec.json.decode(row.progress, type=Progress)
        ended, progress = scan_runs(repository, progress, last, now)
        # Switching the server on pings nobody about old runs. GitHub's times are whole seconds.
        since_first_start = (
            run for run in ended if seconds(run.updated_at) >= int(self.first_start)
        )
        missed = self._queue(run_trigger(repository.name, run) for run in since_first_start)
        encoded = msgspec.json.encode(progress).decode()
        self.database.write(self.database.upsert(tables.run_scans, key=key, progress=encoded))
        return missed

    def _queue_missed_checks(self, name: str, last: float) -> int:
        red = {work_of(name, row) for row in self.database.read(watched_in(name))}
        since = int(max(last - OVERLAP, self.first_start))
        return self._queue(missed_checks(Services(self.runtime, name), red, since))

    def _queue_missed_merges(self, repo: str, pulls: Iterable[Pull], last: float) -> int:
        """Queues each merged pull request, since it may be red without the server knowing."""
        since = int(max(last - OVERLAP, self.first_start))
        merged = (pull for pull in pulls if seconds(pull.merged_at) >= since)
        return self._queue(merge_trigger(repo, pull.number) for pull in merged)

    def _queue(self, triggers: Iterator[Trigger]) -> int:
        """Stores the triggers, and returns how many started work that no event had started."""
        missed = 0
        while batch := list(islice(triggers, BATCH)):
            receipts = self.database.transact(lambda link: self.intake.store(link, batch))
            missed += receipts.count(Receipt.QUEUED)
        return missed

    def _changed_threads(
        self, repository: Repository, pulls: Sequence[Pull], since: datetime
    ) -> set[Reconcile]:
        """The reconciles for red pull requests and issues with a new state or a new answer."""
        watched = {row.number: row for row in self.database.read(watched_in(repository.name))}
        if not watched:
            return set()
        numbers = set(_with_new_state(repository, pulls, since, watched))
        for comment in _unseen_comments(repository, since, watched):
            if command_lines(comment) or not self._is_by_bystander(repository.name, comment):
                numbers.add(comment.number)
        return {work_of(repository.name, watched[n]) for n in numbers}

    def _is_by_bystander(self, repo: str, comment: Comment) -> bool:
        work = Reconcile(repo, comment.number)
        return self.database.transact(lambda link: is_bystander(link, work, comment.author))


def _unseen_comments(
    repository: Repository, since: datetime, watched: Mapping[int, Any]
) -> Iterator[Comment]:
    """The comments that were written or edited since their thread's last reconcile began."""
    for comment in repository.comments_since(since):
        if comment.number not in watched or has_marker(comment.body):
            continue
        # GitHub's times are whole seconds.
        if seconds(comment.updated_at or comment.created_at) >= int(watched[comment.number].at):
            yield comment


def _pulls_changed_since(repository: Repository, since: datetime) -> list[Pull]:
    pulls = repository.pulls(state="all", sort="updated", direction="desc")
    return list(takewhile(lambda pull: pull.updated_at and pull.updated_at >= since, pulls))


def _with_new_state(
    repository: Repository, pulls: Sequence[Pull], since: datetime, watched: Mapping[int, Any]
) -> Iterator[int]:
    """The numbers of the watched threads that were closed, or went into or out of draft."""
    if any(row.incident for row in watched.values()):
        closed = repository.issues(state="closed", since=f"{since:%Y-%m-%dT%H:%M:%SZ}")
        yield from (issue.number for issue in closed if issue.number in watched)
    for pull in pulls:
        known = watched.get(pull.number)
        if known and (pull.state != "open" or pull.draft != known.draft):
            yield pull.number


def _moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
