"""Keeps what the latest reconcile of each pull request and trunk found."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, Engine, Table, delete, insert, select

from router.reconcile.outcome import Outcome, Target
from router.server.status import tables
from router.server.status.describe import open_failures, target_key
from router.server.status.history import record_history
from router.server.status.records import MAX_NAME, OpenFailure, clean

Row = dict[str, object]


class FirstSeen(NamedTuple):
    cause: str
    first_seen: int


class StatusStore:
    """Callers serialise `record` per target, as they do `reconcile`."""

    metadata = tables.metadata

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def record(self, target: Target, outcome: Outcome, now: datetime) -> None:
        """Replace the target's open failures. Recording an outcome twice changes nothing."""
        key, at = target_key(target), int(now.timestamp())
        repo = clean(target.repo.lower(), MAX_NAME)
        found = open_failures(target, outcome)
        with self.engine.connect() as connection:
            kept = _kept_sightings(connection, key, found, outcome)
        sightings = {id_: FirstSeen(failure.cause, at) for id_, failure in found.items()} | kept
        # Built first, so that the transaction holds its locks only while it writes.
        replacements = {
            table: [row | {"target": key, "recorded_at": at} for row in rows]
            for table, rows in _rows(repo, found, sightings).items()
        }
        with self.engine.begin() as connection:
            for table, rows in replacements.items():
                connection.execute(delete(table).where(table.c.target == key))
                if rows:
                    connection.execute(insert(table), rows)
            for report in outcome.reports:
                record_history(connection, repo, report, at)

    def prune(self, before: datetime) -> None:
        """Forget older pings, and the targets that have not been reconciled since."""
        with self.engine.begin() as connection:
            for table in self.metadata.sorted_tables:
                time = table.c.at if "at" in table.c else table.c.recorded_at
                connection.execute(delete(table).where(time < int(before.timestamp())))


def _kept_sightings(
    connection: Connection, key: str, found: Mapping[str, OpenFailure], outcome: Outcome
) -> dict[str, FirstSeen]:
    """Those of the failures that are still there, or are absent but not known to be fixed."""
    table = tables.sightings
    unsettled = {
        seen.cause
        for report in outcome.reports
        for seen in report.ledger.seen
        if seen.state == "waiting" and not report.subject.closed
    }
    # An entry without a cause stands for the failures that did not fit the ledger.
    keep_all = outcome.retry or "" in unsettled
    return {
        row.failure_id: FirstSeen(row.cause, row.first_seen)
        for row in connection.execute(select(table).where(table.c.target == key))
        if row.failure_id in found or row.cause in unsettled or keep_all
    }


def _rows(
    repo: str, found: Mapping[str, OpenFailure], sightings: Mapping[str, FirstSeen]
) -> dict[Table, list[Row]]:
    first_seen = {id_: sighting.first_seen for id_, sighting in sightings.items()}
    return {
        tables.sightings: [{"failure_id": id_, **s._asdict()} for id_, s in sightings.items()],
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
