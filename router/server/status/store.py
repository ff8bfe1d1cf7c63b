"""Keeps what the latest reconcile of each pull request and branch found."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from uuid import uuid4

import msgspec
from sqlalchemy import Connection, Delete, Engine, Table, delete, insert, select, update

from router.model.history import DAY
from router.model.targets import DEFAULT_BRANCH, BranchTarget, Target
from router.plan.reasons import Reason
from router.reconcile.outcome import Outcome
from router.server.status import tables
from router.server.status.bounds import bounded
from router.server.status.describe import Description, target_key
from router.server.status.history import record_history
from router.server.status.records import (
    MAX_NAME,
    UNOWNED,
    OpenFailure,
    clean,
    exactly,
    identity,
    read_failure,
)

Row = dict[str, object]


class StatusStore:
    """Writes the page's tables. Two calls of `record` for one target must not overlap."""

    metadata = tables.metadata

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def record(self, target: Target, outcome: Outcome, now: datetime) -> None:
        """Replace the target's open failures. Recording an outcome twice changes nothing."""
        is_off = outcome.unwatched is Reason.INCIDENTS_OFF
        is_listed = bool(outcome.watched_as) or is_off
        if is_listed:
            target = BranchTarget(target.repo, outcome.watched_as or DEFAULT_BRANCH)
        key = target_key(target)
        at = int(now.timestamp())
        repo = clean(target.repo.lower(), MAX_NAME)
        with self.engine.connect() as connection:
            before = _failures_of(connection, key)
            first_seen = _first_seen_of(connection, key)
        description = Description(target, outcome, before)
        found = bounded(key, description.open_failures())
        standing = description.standing_problems()
        # Built first, so that the transaction holds its locks only while it writes.
        rows = _failure_rows(repo, found, {id_: first_seen.get(id_, at) for id_ in found})
        rows[tables.standing] = _standing_rows(repo, key, standing)
        rows[tables.refusals] = _refusal_rows(repo, key, [*found.values(), *standing])
        branch: Row = {"id": identity(key), "repo": repo, "ref": clean(outcome.branch)}
        rows[tables.branches] = [branch | {"note": _note(outcome)}] if is_listed else []
        stamp = {"target": key, "recorded_at": at}
        rows = {table: [row | stamp for row in bare] for table, bare in rows.items()}
        with self.engine.begin() as connection:
            for table, replacements in rows.items():
                connection.execute(delete(table).where(table.c.target == key))
                if is_off:
                    connection.execute(_delete_targets(table, f"{repo}#branch "))
                if replacements:
                    connection.execute(insert(table), replacements)
            record_history(connection, repo, outcome)
            if outcome.teams is not None:
                _record_teams(connection, repo, outcome.teams, at)

    def rename(self, old: str, new: str) -> None:
        """Moves a repository's pings and answers, and leaves the rest to its next reconciles."""
        old, new = (clean(name.lower(), MAX_NAME) for name in (old, new))
        with self.engine.begin() as connection:
            connection.execute(delete(tables.teams).filter_by(repo=old))
            for table in (tables.pings, tables.answers):
                connection.execute(update(table).filter_by(repo=old).values(repo=new))
            for table in self.metadata.sorted_tables:
                if "target" in table.c:
                    connection.execute(_delete_targets(table, f"{old}#"))

    def record_event(self, now: datetime) -> None:
        """Stores the time of GitHub's latest delivery, whether or not it asked for any work."""
        events = tables.events
        at = int(now.timestamp())
        with self.engine.begin() as connection:
            connection.execute(delete(events).where(events.c.at <= at))
            connection.execute(insert(events).values(id=uuid4().hex, at=at))

    def prune(self, before: datetime) -> None:
        """Forget older pings, and the targets that have not been reconciled since."""
        with self.engine.begin() as connection:
            for table in self.metadata.sorted_tables:
                # The time of the last event matters all the more once it is long ago.
                if table is not tables.events:
                    time = table.c.at if "at" in table.c else table.c.recorded_at
                    connection.execute(delete(table).where(time < int(before.timestamp())))


def _delete_targets(table: Table, prefix: str) -> Delete:
    return delete(table).where(table.c.target.startswith(prefix, autoescape=True))


def _note(outcome: Outcome) -> str:
    """Why a branch may be red though no failure is listed."""
    if outcome.unwatched:
        return f"No branch is watched: {outcome.unwatched.text}.".replace("`", "")
    return "Not all of its results could be read." if outcome.problems else ""


def _failures_of(connection: Connection, key: str) -> dict[str, OpenFailure]:
    table = tables.failures
    query = select(table.c.id, table.c.detail).filter_by(target=key).order_by(table.c.position)
    return {id_: read_failure(detail) for id_, detail in connection.execute(query)}


def _first_seen_of(connection: Connection, key: str) -> dict[str, int]:
    rows = connection.execute(select(tables.sightings).filter_by(target=key))
    return {row.failure_id: row.first_seen for row in rows}


def _record_teams(connection: Connection, repo: str, teams: Sequence[str], now: int) -> None:
    """Stores the names of a repository's teams, if they have changed or the row is a day old.

    All of a repository's reconciles share this row, so it is written as seldom as possible.
    """
    table = tables.teams
    names = "\n".join(clean(team, MAX_NAME) for team in teams)
    stored = connection.execute(select(table).filter_by(repo=repo)).all()
    if [row.names for row in stored if row.recorded_at > now - DAY] != [names]:
        connection.execute(delete(table).filter_by(repo=repo))
        if names:
            row = {"id": uuid4().hex, "repo": repo, "names": names, "recorded_at": now}
            connection.execute(insert(table), row)


def _failure_rows(
    repo: str, found: Mapping[str, OpenFailure], first_seen: Mapping[str, int]
) -> dict[Table, list[Row]]:
    return {
        tables.sightings: [
            {"failure_id": id_, "cause": failure.cause, "first_seen": first_seen[id_]}
            for id_, failure in found.items()
        ],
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
            {"failure_id": id_, "owner": owner, "state": state, "first_seen": first_seen[id_]}
            for id_, failure in found.items()
            for owner, state in _states(failure).items()
        ],
        tables.operators: [
            {"failure_id": id_, "operator": operator, "owner": backend}
            for id_, failure in found.items()
            for operator in failure.operators
            for backend in failure.backends
        ],
        tables.omitted: [
            {"failure_id": id_, "failures": failure.omitted}
            for id_, failure in found.items()
            if failure.omitted
        ],
    }


def _states(failure: OpenFailure) -> dict[str, str]:
    """The failure's state for each of its owners.

    A failure that no rule covers counts as unowned too, in the state that it has for the fallback
    team.
    """
    states = {standing.owner: standing.state for standing in failure.standings}
    return ({UNOWNED: failure.standings[0].state} if failure.uncovered else {}) | states


def _words(failure: OpenFailure) -> str:
    """All the text by which a search finds the failure."""
    texts = [failure.name, failure.place, failure.error, failure.cause, failure.target]
    texts += [failure.subject.text, failure.title, *failure.operators]
    texts += [link.text for link in (*failure.jobs, failure.raised_at) if link]
    texts += [exactly(each.incident.text) for each in failure.standings if each.incident]
    return " ".join(texts).casefold()


def _standing_rows(repo: str, key: str, problems: Sequence[OpenFailure]) -> list[Row]:
    return [
        {
            "id": identity(key, position),
            "repo": repo,
            "position": position,
            "kind": each.kind,
            "owners": "".join(exactly(standing.owner) for standing in each.standings),
            "words": " ".join(
                [each.name, each.error, exactly(each.issue.text) if each.issue else ""]
            ).casefold(),
            "detail": msgspec.json.encode(each).decode(),
        }
        for position, each in enumerate(problems)
    ]


def _refusal_rows(repo: str, key: str, records: Sequence[OpenFailure]) -> list[Row]:
    errors = {d.error for each in records for s in each.standings for d in s.deliveries if d.error}
    return [{"id": identity(key, error), "repo": repo, "error": error} for error in errors]
