"""Keeps what the latest reconcile of each pull request and trunk found."""

from collections.abc import Mapping
from datetime import datetime

import msgspec
from sqlalchemy import Connection, Engine, Table, delete, insert, select

from router.reconcile.outcome import Outcome, Target
from router.server.status import tables
from router.server.status.describe import open_failures, target_key
from router.server.status.history import record_history
from router.server.status.records import MAX_NAME, OpenFailure, clean

Row = dict[str, object]


class StatusStore:
    """Callers serialise `record` per target, as they do `reconcile`."""

    metadata = tables.metadata

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def record(self, target: Target, outcome: Outcome, now: datetime) -> None:
        """Replace the target's open failures. Recording an outcome twice changes nothing."""
        found = open_failures(target, outcome)
        key, repo, at = (
            target_key(target),
            clean(target.repo.lower(), MAX_NAME),
            int(now.timestamp()),
        )
        with self.engine.begin() as connection:
            # Writing first takes SQLite's lock at once; a reader that turns writer may be refused.
            for table in (tables.failures, tables.owners, tables.operators):
                connection.execute(delete(table).where(table.c.target == key))
            first_seen = _update_sightings(connection, key, found, outcome, at)
            for table, rows in _rows(repo, found, first_seen).items():
                _insert(connection, table, rows, key, at)
            for report in outcome.reports:
                record_history(connection, repo, report, at)

    def prune(self, before: datetime) -> None:
        """Forget older pings, and the targets that have not been reconciled since."""
        with self.engine.begin() as connection:
            for table in self.metadata.sorted_tables:
                time = table.c.at if "at" in table.c else table.c.recorded_at
                connection.execute(delete(table).where(time < int(before.timestamp())))


def _update_sightings(
    connection: Connection, key: str, found: Mapping[str, OpenFailure], outcome: Outcome, now: int
) -> dict[str, int]:
    """When each failure was first seen. One that is absent but not known to be fixed is kept."""
    table = tables.sightings
    unsettled = {
        seen.cause
        for report in outcome.reports
        for seen in report.ledger.seen
        if seen.state == "waiting" and not report.subject.closed
    }
    # An entry without a cause stands for the failures that did not fit the ledger.
    keep_all = outcome.retry or "" in unsettled
    kept = {
        row.failure_id: (row.cause, row.first_seen)
        for row in connection.execute(select(table).where(table.c.target == key))
        if row.failure_id in found or row.cause in unsettled or keep_all
    }
    sightings = {id_: (failure.cause, now) for id_, failure in found.items()} | kept
    connection.execute(delete(table).where(table.c.target == key))
    rows: list[Row] = [
        {"failure_id": id_, "cause": cause, "first_seen": first_seen}
        for id_, (cause, first_seen) in sightings.items()
    ]
    _insert(connection, table, rows, key, now)
    return {id_: first_seen for id_, (_, first_seen) in sightings.items()}


def _rows(
    repo: str, found: Mapping[str, OpenFailure], first_seen: Mapping[str, int]
) -> dict[Table, list[Row]]:
    return {
        tables.failures: [
            {
                "id": id_,
                "repo": repo,
                "position": position,
                "cause": failure.cause,
                "verdict": failure.verdict,
                "first_seen": first_seen[id_],
                "words": _words(failure),
                "detail": msgspec.json.encode(failure).decode(),
            }
            for position, (id_, failure) in enumerate(found.items())
        ],
        tables.owners: [
            {"failure_id": id_, "owner": s.owner, "state": s.state, "first_seen": first_seen[id_]}
            for id_, failure in found.items()
            for s in failure.standings
        ],
        tables.operators: [
            {"failure_id": id_, "operator": operator, "owner": backend}
            for id_, failure in found.items()
            for operator in failure.operators
            for backend in failure.backends
        ],
    }


def _words(failure: OpenFailure) -> str:
    texts = [failure.name, failure.place, failure.error, failure.cause, failure.target]
    texts += [failure.subject.text, failure.title, *failure.operators]
    return " ".join([*texts, *(job.text for job in failure.jobs)]).casefold()


def _insert(connection: Connection, table: Table, rows: list[Row], key: str, now: int) -> None:
    if rows:
        connection.execute(
            insert(table), [row | {"target": key, "recorded_at": now} for row in rows]
        )
