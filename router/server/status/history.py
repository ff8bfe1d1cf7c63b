"""Stores each ping and its answer once, for the charts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from uuid import uuid4

from sqlalchemy import Connection, Table, delete, insert, select, update

from router.plan.timeline import SentPing, timeline
from router.reconcile.outcome import Outcome
from router.server.status.records import MAX_NAME, clean
from router.server.status.tables import answers, pings


class _Entry(NamedTuple):
    """A ping at one destination, or the answer to a ping."""

    # The ids of the repository and of the pull request or issue. No rename changes them.
    subject: str
    pinged_at: int
    owner: str
    # The other columns of its row. Empty for an answer that has not come.
    values: Mapping[str, object]


def record_history(connection: Connection, repo: str, outcome: Outcome) -> None:
    """Stores the pings and answers of the outcome's ledgers, under each team's present name.

    Stored pings that the ledgers no longer list, as after a deleted summary, stay as they are.
    """
    renamed = {old: new for each in outcome.reports for old, new in each.ledger.renamed.items()}
    for old in renamed.keys() - set(outcome.teams or ()):
        for table in (pings, answers):
            rows = update(table).filter_by(repo=repo, owner=clean(old, MAX_NAME))
            connection.execute(rows.values(owner=clean(renamed[old], MAX_NAME)))
    sent, answered = [], []
    for report in outcome.reports:
        subject = f"{outcome.repository_id}#{report.subject.number}"
        for owner, account in report.ledger.accounts.items():
            sent += [
                _Entry(subject, ping.at, owner, {"at": ping.at, "destination": where.value})
                for where, told in account.told.items()
                for ping in told.pings_sent
            ]
        for notice in report.notices:
            for ping in timeline(notice, report.ledger):
                if isinstance(ping, SentPing):
                    wait = ping.waited
                    values = {} if wait is None else {"at": ping.at + wait, "waited": wait}
                    answered.append(_Entry(subject, ping.at, notice.owner, values))
    _replace(connection, pings, repo, sent)
    _replace(connection, answers, repo, answered)


def _replace(connection: Connection, table: Table, repo: str, entries: Sequence[_Entry]) -> None:
    """Replaces the rows of the same subject and time, under whatever names they were stored.

    A row's id begins with its subject. Those of earlier releases have none, so they are recognised
    by their owner and time, and kept.
    """
    if not entries:
        return
    pinged_at = table.c.at if table is pings else table.c.at - table.c.waited
    times = {entry.pinged_at for entry in entries}
    query = select(table.c.id, table.c.owner, pinged_at)
    stored = connection.execute(query.where(pinged_at.in_(times), table.c.at >= min(times))).all()
    known = {(entry.subject, entry.pinged_at) for entry in entries}
    unprefixed = {(owner, at) for id_, owner, at in stored if " " not in id_}
    if stale := [id_ for id_, _, at in stored if (id_.partition(" ")[0], at) in known]:
        connection.execute(delete(table).where(table.c.id.in_(stale)))
    rows = [
        {"id": f"{entry.subject} {uuid4().hex}", "repo": repo, "owner": owner, **entry.values}
        for entry in entries
        if entry.values
        and (owner := clean(entry.owner, MAX_NAME), entry.pinged_at) not in unprefixed
    ]
    if rows:
        connection.execute(insert(table), rows)
