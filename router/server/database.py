"""The connection to SQLite or PostgreSQL, and the few things in which they differ."""

import sqlite3
from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from tenacity import Retrying, retry_if_exception, wait_exponential

from router.model.errors import RouterError
from router.server.logs import describe, log

T = TypeVar("T")

_FORMS = "Use sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME."
_LONGEST_PAUSE_SECONDS = 5.0
# Without these, a database that vanishes from the network holds a thread for many minutes.
_POSTGRES_OPTIONS = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "15"}


class Database:
    """The database's engine, and the clock for every time that is stored or compared."""

    def __init__(
        self, address: str, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self.clock = clock
        url = _parse(address)
        self.is_sqlite = url.drivername == "sqlite"
        if self.is_sqlite:
            _check_sqlite_version()
            self._claim = _claim_file(str(url.database))
        self.engine = sa.create_engine(
            url,
            pool_size=10,
            max_overflow=20,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "connect", _tune_sqlite if self.is_sqlite else _tune_postgres)

    def now(self) -> float:
        """The time in seconds since the epoch, as the tables hold it."""
        return self.clock().timestamp()

    def close(self) -> None:
        self.engine.dispose()
        if self.is_sqlite:
            self._claim.close()

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT in this database's own dialect, to which ON CONFLICT can be added."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def insert_new(self, table: sa.Table) -> sa.Insert:
        """An INSERT that skips the rows whose key is already there."""
        return self.insert(table).on_conflict_do_nothing()

    def upsert(self, table: sa.Table, **row: object) -> sa.Insert:
        statement = self.insert(table).values(row)
        return statement.on_conflict_do_update(index_elements=table.primary_key, set_=row)

    def transact(self, action: Callable[[sa.Connection], T]) -> T:
        """Runs `action` in a transaction, and repeats it until the database is back from an outage.

        If the answer to a commit is lost, the action takes effect twice.
        """

        def attempt() -> T:
            with self.engine.begin() as connection:
                return action(connection)

        return retry_through_outage(attempt)

    def write(self, statement: sa.Executable) -> None:
        self.transact(lambda connection: connection.execute(statement))

    def read(self, statement: sa.Executable) -> list[Any]:
        return self.transact(lambda connection: list(connection.execute(statement)))


def retry_through_outage(action: Callable[[], T]) -> T:
    """Repeat an action for as long as the database is away."""
    pauses = wait_exponential(0.1, max=_LONGEST_PAUSE_SECONDS)
    return Retrying(retry=retry_if_exception(_report_outage), wait=pauses)(action)


def hashed(key: str) -> str:
    """A primary key of fixed length and alphabet, from any text."""
    return sha256(key.encode(errors="replace")).hexdigest()[:32]


def _report_outage(error: BaseException) -> bool:
    """Whether the error means that the database is away. If so, it logs a warning."""
    is_outage = isinstance(error, OperationalError | InterfaceError | sa.exc.TimeoutError) or (
        isinstance(error, DBAPIError) and error.connection_invalidated
    )
    if is_outage:
        log.warning("waiting for the database", error=describe(error))
    return is_outage


def _parse(address: str) -> sa.URL:
    try:
        url = sa.make_url(address)
    except (ArgumentError, ValueError):
        raise RouterError(f"DATABASE_URL is not a database address. {_FORMS}") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in (url.host or ""):
            raise RouterError("DATABASE_URL has an @ in its password. Write it as %40.")
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query})
    if url.drivername != "sqlite":
        raise RouterError(f"DATABASE_URL names a database that is not supported. {_FORMS}")
    if url.database in (None, "", ":memory:"):
        raise RouterError(f"DATABASE_URL names no file, so a restart would lose events. {_FORMS}")
    return url


def _check_sqlite_version() -> None:
    # The queue and the server's own statements use RETURNING, which came with SQLite 3.35.
    if sqlite3.sqlite_version_info < (3, 35):
        raise RouterError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the server needs 3.35 or later. "
            "Install owner-router into a Python that brings its own SQLite, such as one from "
            "`uv python install`, or set DATABASE_URL to a PostgreSQL database."
        )


def _claim_file(path: str) -> sqlite3.Connection:
    """Takes a lock on the SQLite database, which lasts until this process ends.

    The process that gets the lock therefore knows that all earlier servers are gone.
    """
    try:
        claim = sqlite3.connect(f"{path}-lock", timeout=1)
        claim.execute("PRAGMA journal_mode=OFF")
        claim.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise RouterError(
                f"{path}: another server is using this database. "
                "Stop it, or use PostgreSQL to run several replicas."
            ) from None
        raise RouterError(
            f"{path}: {error}. Set DATABASE_URL to a file in a folder that this user can write to."
        ) from None
    return claim


def _tune_sqlite(connection: Any, _record: object) -> None:
    # With synchronous=FULL, an acknowledged delivery outlasts a power cut too.
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _tune_postgres(connection: Any, _record: object) -> None:
    # A replica that freezes in a transaction would keep its row locks.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()
