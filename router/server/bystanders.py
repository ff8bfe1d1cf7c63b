"""Tells which comments and green runs change nothing, so that they cost no request.

A comment without a command matters only as a pinged owner's answer, and a green run only where its
workflow was red. Each reconcile that succeeds stores two lists: the people who can answer, and the
red workflows. Where there is no list, every such event starts a reconcile.
"""

import msgspec
import sqlalchemy as sa

from router.model.github import Run
from router.reconcile import Outcome
from router.server.database import Database
from router.server.tables import awaited, repliers
from router.server.work import Work, key_of


def forget_lists(database: Database, work: Work) -> None:
    """Deletes both lists. Call it before a reconcile, whose new failures and pings outdate them."""
    for table in (repliers, awaited):
        database.write(table.delete().filter_by(key=key_of(work)))


def remember_lists(database: Database, work: Work, outcome: Outcome) -> None:
    key = key_of(work)
    now = database.now()
    if outcome.repliers is not None:
        logins = msgspec.json.encode(sorted(outcome.repliers)).decode()
        database.write(database.upsert(repliers, key=key, logins=logins, at=now))
    if outcome.awaited is not None:
        workflows = msgspec.json.encode(sorted(outcome.awaited)).decode()
        database.write(database.upsert(awaited, key=key, workflows=workflows, at=now))


def is_bystander(connection: sa.Connection, work: Work, login: str) -> bool:
    """Whether a plain comment by this login is known to answer no ping."""
    listed = connection.scalar(sa.select(repliers.c.logins).filter_by(key=key_of(work)))
    return listed is not None and login.lower() not in msgspec.json.decode(listed)


def is_unawaited_pass(connection: sa.Connection, work: Work, run: Run | None) -> bool:
    """Whether the run passed without a re-run, in a workflow that is known not to be red."""
    if not (run and run.passed) or run.is_rerun:
        return False
    listed = connection.scalar(sa.select(awaited.c.workflows).filter_by(key=key_of(work)))
    # In the list, 0 stands for any workflow.
    return listed is not None and {0, run.workflow_id}.isdisjoint(msgspec.json.decode(listed))
