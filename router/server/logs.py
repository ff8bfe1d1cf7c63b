"""Logs one JSON object a line to standard error, the libraries' own messages included."""

import logging
import os
import re
import sys
from contextlib import suppress
from urllib.parse import unquote

import structlog
from sqlalchemy.exc import DBAPIError
from structlog.typing import EventDict, Processor

from router.model.credentials import redact
from router.model.errors import RouterError
from router.model.inert import MASK, plain, shorten

MAX_TEXT = 2000
_PASSWORD = re.compile(r"://[^:/]*:(.+)@|[?&]password=([^&]+)")

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def scrub(text: str) -> str:
    """The text as one line without secrets, which is safe to log, store and show."""
    if found := _PASSWORD.search(os.environ.get("DATABASE_URL", "")):
        password = found[1] or found[2]
        for spelling in {password, unquote(password)}:
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", MASK, text)
    return shorten(plain(redact(text)), MAX_TEXT)


def describe(error: BaseException) -> str:
    if isinstance(error, RouterError):
        return scrub(str(error))
    # SQLAlchemy's wrapper adds the whole statement.
    cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
    return scrub(f"{type(cause).__name__}: {cause}")


class _Writer(structlog.WriteLogger):
    """Drops a line that cannot be written, so that a full disk does not fail the work too."""

    def msg(self, message: str) -> None:
        with suppress(OSError):
            super().msg(message)

    info = warning = error = msg


def configure() -> None:
    ending: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*ending, render],
        logger_factory=lambda: _Writer(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render, foreign_pre_chain=[_scrub_foreign, *ending]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    # DBOS adds a plain-text handler unless it finds one.
    logging.getLogger("dbos").addHandler(logging.NullHandler())


def _scrub_foreign(_logger: object, _level: str, entry: EventDict) -> EventDict:
    """Masks a library's log entry, and replaces its traceback with one line."""
    entry["event"] = scrub(str(entry["event"]))
    entry["logger"] = entry["_record"].name
    if (raised := entry.pop("exc_info", None)) and raised[1]:
        entry["error"] = describe(raised[1])
    return entry
