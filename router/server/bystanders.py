"""Tells which comments on a pull request change nothing, so that they cost no request.

A comment without a command matters only as a pinged owner's answer. Each reconcile that succeeds
leaves a list of who can answer. Where there is no list, every comment starts a reconcile.
"""

from collections.abc import Collection

import msgspec
import sqlalchemy as sa

from router.server.database import Database
from router.server.tables import repliers
from router.server.work import Work, key_of


def forget_repliers(database: Database, work: Work) -> None:
    """Call this before a reconcile, which may ping people who are not on the list."""
    database.write(repliers.delete().filter_by(key=key_of(work)))


def remember_repliers(database: Database, work: Work, logins: Collection[str]) -> None:
    listed = msgspec.json.encode(sorted(logins)).decode()
    database.write(database.upsert(repliers, key=key_of(work), logins=listed, at=database.now()))


def is_bystander(connection: sa.Connection, work: Work, login: str) -> bool:
    listed = connection.scalar(sa.select(repliers.c.logins).filter_by(key=key_of(work)))
    return listed is not None and login.lower() not in msgspec.json.decode(listed)
