"""Tells which comments and green runs change nothing, so that they cost no request.

A comment without a command matters only as a pinged owner's answer, and a green run only where its
workflow was red. Each reconcile that succeeds leaves a list of who can answer, and one of those
workflows. Where there is no list, every such event starts a reconcile.
"""

import msgspec
import sqlalchemy as sa

from router.model.github import Run
from router.reconcile import Outcome
from router.server.database import Database
from router.server.tables import awaited, repliers
from router.server.work import Work, key_of


def forget_lists(database: Database, work: Work) -> None:
    """Call this before a reconcile, which may find failures and ping people that they lack."""
    for table in (repliers, awaited):
        database.write(table.delete().filter_by(key=key_of(work)))


def remember_lists(database: Database, work: Work, outcome: Outcome) -> None:
    key, now = key_of(work), database.now()
    if outcome.repliers is not None:
        logins = msgspec.json.encode(sorted(outcome.repliers)).decode()
        database.write(database.upsert(repliers, key=key, logins=logins, at=now))
    if outcome.awaited is not None:
        workflows = msgspec.json.encode(sorted(outcome.awaited)).decode()
        database.write(database.upsert(awaited, key=key, workflows=workflows, at=now))


def is_bystander(connection: sa.Connection, work: Work, login: str) -> bool:
    listed = connection.scalar(sa.select(repliers.c.logins).filter_by(key=key_of(work)))
    return listed is not None and login.lower() not in msgspec.json.decode(listed)


def is_unawaited_pass(connection: sa.Connection, work: Work, run: Run | None) -> bool:
    if not (run and run.passed) or run.is_rerun:
        return False
    listed = connection.scalar(sa.select(awaited.c.workflows).filter_by(key=key_of(work)))
    return listed is not None and {0, run.workflow_id}.isdisjoint(msgspec.json.decode(listed))
