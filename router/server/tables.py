"""The server's own tables. Times are seconds since the epoch.

Every later release must open what an earlier one stored: a change to these tables or to the status
page's raises VERSION, and brings a migration in `prepare`.
"""

import time

import sqlalchemy as sa
from sqlalchemy import Column, Double, Integer, Text

from router.model.errors import RouterError
from router.server.database import Database

VERSION = 1
# PostgreSQL's advisory locks are named by numbers; any fixed one will do.
_SCHEMA_LOCK = 0x6F776E6572

metadata = sa.MetaData()

# One row.
installation = sa.Table(
    "router_installation",
    metadata,
    Column("schema_version", Integer, nullable=False),
    Column("first_start", Double, nullable=False),
)
replicas = sa.Table(
    "router_replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("beats", sa.BigInteger, nullable=False),
)
# Digests of the events and clicks that were taken in.
taken = sa.Table(
    "router_taken",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
)
# The workflow that has yet to start for a piece of work, and so still covers new events.
waiting = sa.Table(
    "router_waiting",
    metadata,
    Column("key", Text, primary_key=True),
    Column("workflow", Text, nullable=False),
    Column("due", Double, nullable=False),
)
# What each run was found to be about: a JSON list of pull requests, with null for trunk.
runs = sa.Table(
    "router_runs",
    metadata,
    Column("key", Text, primary_key=True),
    Column("targets", Text, nullable=False),
    Column("at", Double, nullable=False),
)
# Slack clicks that no ledger holds yet.
clicks = sa.Table(
    "router_clicks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False, index=True),
    Column("click", Text, nullable=False),
    Column("at", Double, nullable=False),
)
repositories = sa.Table(
    "router_repositories",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("swept_at", Double),
)
# Open pull requests and incidents with failures, where a missed comment or change matters.
watched = sa.Table(
    "router_watched",
    metadata,
    Column("repository", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("incident", sa.Boolean, nullable=False),
    Column("draft", sa.Boolean, nullable=False),
    Column("at", Double, nullable=False),
)
failed = sa.Table(
    "router_failed",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("error", Text, nullable=False),
    Column("at", Double, nullable=False),
)
cache = sa.Table(
    "router_memory",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("value", sa.LargeBinary, nullable=False),
)


def prepare(database: Database, more: sa.MetaData) -> float:
    """Create what is missing, and return the time of the first start on this database."""
    with database.engine.begin() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        installation.create(connection, checkfirst=True)
        # The one column that every release has.
        version = connection.scalar(sa.select(installation.c.schema_version))
        if version is not None and version > VERSION:
            raise RouterError(
                "The database was written by a newer owner-router "
                f"(schema {version}; this one reads up to {VERSION}). "
                "Upgrade, or set DATABASE_URL to another database."
            )
        metadata.create_all(connection)
        more.create_all(connection)
        if version is None:
            row = {"schema_version": VERSION, "first_start": time.time()}
            connection.execute(installation.insert(), row)
        return float(connection.execute(sa.select(installation.c.first_start)).scalar_one())
