"""The server's own tables. Times are seconds since the epoch.

Every later release must open what an earlier one stored: a change to these tables or to the status
page's raises VERSION, and brings a migration in `prepare`. A new table needs neither.
"""

from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Double, Integer, Text

from router.model.errors import RouterError
from router.server.database import Database

VERSION = 1
# PostgreSQL's advisory locks are named by numbers; any fixed one will do.
_SCHEMA_LOCK = 0x6F776E6572

metadata = sa.MetaData()
_column = partial(sa.Column[Any], nullable=False)


def _keyed(name: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(name, metadata, _column("key", Text, primary_key=True), *columns)


# One row.
installation = sa.Table(
    "router_installation",
    metadata,
    _column("schema_version", Integer),
    _column("first_start", Double),
)
replicas = sa.Table(
    "router_replicas",
    metadata,
    _column("id", Text, primary_key=True),
    _column("beats", sa.BigInteger),
)
# Hashes of the events and clicks that were received, to recognise repeats, and of flags.
received = _keyed("router_taken", _column("at", Double, index=True))
# The workflow that has yet to start for a piece of work, and so still covers new events.
waiting = _keyed("router_waiting", _column("workflow", Text), _column("due", Double))
# What each run was found to be about: a JSON list of pull requests and branches, null for trunk.
runs = _keyed("router_runs", _column("targets", Text), _column("at", Double))
# Slack clicks that no ledger holds yet.
clicks = sa.Table(
    "router_clicks",
    metadata,
    _column("id", Text, primary_key=True),
    _column("key", Text, index=True),
    _column("click", Text),
    _column("at", Double),
)
# The runs that asked for a reconcile, in each state in which they did. See prompts.py.
prompting_runs = _keyed(
    "router_prompting_runs",
    _column("run_id", sa.BigInteger, primary_key=True),
    _column("attempt", Integer, primary_key=True),
    _column("ended", sa.Boolean, primary_key=True),
    _column("run", Text),
    _column("at", Double),
)
# The runs whose jobs must be listed anew, because an event has said that one of them ended.
run_news = _keyed(
    "router_run_news", _column("run_id", sa.BigInteger, primary_key=True), _column("at", Double)
)
# The commits on which an outside check has ended, according to its event.
check_news = _keyed(
    "router_check_news", _column("sha", Text, primary_key=True), _column("at", Double)
)
# For a pull request: a JSON list of the logins whose reply answers a ping. See bystanders.py.
repliers = _keyed("router_repliers", _column("logins", Text), _column("at", Double))
# For a pull request or a branch: a JSON list of the workflows whose green run could matter.
awaited = _keyed("router_awaited", _column("workflows", Text), _column("at", Double))
locks = _keyed("router_locks", _column("replica", Text), _column("holder", Text))
repositories = _keyed("router_repositories", _column("name", Text), sa.Column("swept_at", Double))
# For a repository: the JSON of a `run_scan.Progress`.
run_scans = _keyed("router_run_scans", _column("progress", Text))
# Open pull requests and incidents with failures, where a missed comment or change matters.
watched = sa.Table(
    "router_watched",
    metadata,
    _column("repository", Text, primary_key=True),
    _column("number", Integer, primary_key=True, autoincrement=False),
    _column("incident", sa.Boolean),
    _column("draft", sa.Boolean),
    _column("at", Double),
)
# The branch of each issue that is not the default branch's.
issue_branches = sa.Table(
    "router_issue_branches",
    metadata,
    _column("repository", Text, primary_key=True),
    _column("number", Integer, primary_key=True, autoincrement=False),
    _column("branch", Text),
)
failed = _keyed(
    "router_failed", _column("name", Text), _column("error", Text), _column("at", Double)
)
# See cache.py.
cache = _keyed("router_memory", _column("at", Double, index=True), _column("value", sa.LargeBinary))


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
        _move_run_news(database, connection)
        if version is None:
            row = {"schema_version": VERSION, "first_start": database.now()}
            connection.execute(installation.insert(), row)
        return float(connection.execute(sa.select(installation.c.first_start)).scalar_one())


def _move_run_news(database: Database, connection: sa.Connection) -> None:
    """Moves the rows that belong in `run_news` out of `prompting_runs`.

    Before 0.2.0 they were stored there, as rows with an empty `run`.
    """
    old = prompting_runs.delete().filter_by(run="").returning(prompting_runs)
    for row in connection.execute(old).all():
        connection.execute(database.upsert(run_news, key=row.key, run_id=row.run_id, at=row.at))
