"""The list of work that needs the operator."""

from datetime import UTC, datetime

import sqlalchemy as sa

from router.server.database import Database
from router.server.status import FailedWork
from router.server.tables import failed


def list_failure(database: Database, name: str, error: str) -> bool:
    """Lists the work as failed. Returns False if it was already listed with the same error."""
    insert = database.insert(failed).values(
        key=name.lower(), name=name, error=error, at=database.now()
    )
    statement = insert.on_conflict_do_update(
        index_elements=failed.primary_key,
        set_={"error": error, "at": insert.excluded.at},
        where=failed.c.error != error,
    )
    return bool(database.read(statement.returning(failed.c.key)))


def clear_failure(database: Database, name: str) -> bool:
    """Takes the work off the list. Returns whether it was listed."""
    return bool(database.read(failed.delete().filter_by(key=name.lower()).returning(failed.c.key)))


def failed_work(connection: sa.Connection) -> list[FailedWork]:
    rows = connection.execute(failed.select().order_by(failed.c.at.desc()))
    return [FailedWork(row.name, row.error, datetime.fromtimestamp(row.at, UTC)) for row in rows]
