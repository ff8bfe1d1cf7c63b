"""The web application: its routes, and the token check for those that show private data."""

import asyncio
import hmac
import time
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from random import randbytes
from uuid import uuid4

import sqlalchemy as sa
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import SQLAlchemyError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from router.server import metrics, tables
from router.server.database import Database
from router.server.failed import failed_work
from router.server.logs import describe, log
from router.server.settings import Settings
from router.server.status import StatusStore, status_response
from router.server.webhooks import Webhooks

HEALTH_SECONDS = 3.0
PROBE_EVERY_SECONDS = 1.0
NOTE_EVERY_SECONDS = 20.0
# The health check writes more than a delivery stores, so a full disk fails it first.
PROBE_BYTES = 64 * 1024
_UNAVAILABLE = "The database is not available.\n"
_UNWRITABLE = "The database cannot be written. Check that its disk is not full.\n"

Endpoint = Callable[[Request], Response]


class _Unwritable(Exception):
    pass


@dataclass
class Pages:
    """The health check, the status page and the metrics."""

    database: Database
    store: StatusStore
    dry_run: bool = False
    _last_write: float = -inf
    _last_event: float = -inf

    async def health(self, _request: Request) -> Response:
        try:
            await asyncio.wait_for(asyncio.to_thread(self._touch_database), HEALTH_SECONDS)
        except _Unwritable:
            return PlainTextResponse(_UNWRITABLE, 503)
        except (SQLAlchemyError, TimeoutError):
            return PlainTextResponse(_UNAVAILABLE, 503)
        return PlainTextResponse("ok\n")

    def _touch_database(self) -> None:
        with self.database.engine.connect() as connection:
            connection.execute(sa.select(1))
        # Anyone may call this route, so not every call writes.
        if time.monotonic() - self._last_write > PROBE_EVERY_SECONDS:
            self._probe_storage()
            self._last_write = time.monotonic()

    def _probe_storage(self) -> None:
        """Writes and deletes a large row, and raises `_Unwritable` if that fails.

        A full disk still answers reads, and small writes that fit a page which is already there.
        """
        row = {"key": uuid4().hex, "at": self.database.now(), "value": randbytes(PROBE_BYTES)}
        try:
            with self.database.engine.begin() as connection:
                connection.execute(tables.cache.insert(), row)
            with self.database.engine.begin() as connection:
                connection.execute(tables.cache.delete().filter_by(key=row["key"]))
        except SQLAlchemyError as error:
            log.error("the database cannot be written", error=describe(error))
            raise _Unwritable from None

    def status(self, request: Request) -> Response:
        try:
            with self.database.engine.connect() as connection:
                failed = failed_work(connection)
            query = request.query_params
            now = self.database.clock()
            return status_response(self.store, query, now, failed, dry_run=self.dry_run)
        except SQLAlchemyError as error:
            log.warning("no status page", error=describe(error))
            return PlainTextResponse(_UNAVAILABLE, 503)

    async def note_event(self) -> None:
        """Records for the status page that an event has arrived.

        The page shows the time only to the minute, so most events cause no write.
        """
        if time.monotonic() - self._last_event > NOTE_EVERY_SECONDS:
            self._last_event = time.monotonic()
            with suppress(SQLAlchemyError):
                await asyncio.to_thread(self.store.record_event, self.database.clock())

    def metrics(self, _request: Request) -> Response:
        try:
            with self.database.engine.connect() as connection:
                count = sa.select(sa.func.count()).select_from(tables.waiting)
                metrics.waiting.set(connection.execute(count).scalar_one())
                metrics.failed.set(len(failed_work(connection)))
        except SQLAlchemyError:
            # The counters matter most during an outage.
            metrics.waiting.set(float("nan"))
            metrics.failed.set(float("nan"))
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def build_app(settings: Settings, webhooks: Webhooks, pages: Pages) -> Starlette:
    async def github(request: Request) -> Response:
        response = await webhooks.github(request)
        if response.status_code in (200, 202):
            response.background = BackgroundTask(pages.note_event)
        return response

    routes = [
        Route("/webhook/github", github, methods=["POST"]),
        Route("/healthz", pages.health),
    ]
    if settings.slack_secret:
        routes.append(Route("/webhook/slack", webhooks.slack, methods=["POST"]))
    if settings.status_token:
        routes.append(Route("/", _guarded(pages.status, settings.status_token)))
        routes.append(Route("/metrics", _guarded(pages.metrics, settings.status_token)))
    return Starlette(routes=routes)


def _guarded(endpoint: Endpoint, token: str) -> Endpoint:
    """Wraps an endpoint so that it answers only requests with the token.

    The wrapper is not a coroutine, so Starlette runs it in a thread.
    """

    def guarded(request: Request) -> Response:
        offered = _offered_token(request.headers.get("authorization", ""))
        if hmac.compare_digest(offered, token.encode()):
            return endpoint(request)
        return PlainTextResponse(
            "Give STATUS_TOKEN as a bearer token, or as the password of any user.\n",
            401,
            {"WWW-Authenticate": 'Basic realm="owner-router", charset="UTF-8"'},
        )

    return guarded


def _offered_token(header: str) -> bytes:
    """The bearer token or the basic password of an Authorization header, or else b""."""
    scheme, _, value = header.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
