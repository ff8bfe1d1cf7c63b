"""The routes, and the guard of those that show private data."""

import asyncio
import hmac
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import SQLAlchemyError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from router.server import metrics, tables
from router.server.failed import failed_work
from router.server.logs import describe, log
from router.server.settings import Settings
from router.server.status import StatusStore, status_response
from router.server.webhooks import Webhooks

HEALTH_SECONDS = 3.0
_UNAVAILABLE = "The database is not available.\n"

Endpoint = Callable[[Request], Response]


@dataclass
class Pages:
    """The routes that take no events."""

    engine: sa.Engine
    store: StatusStore

    async def health(self, _request: Request) -> Response:
        try:
            await asyncio.wait_for(asyncio.to_thread(self._touch_database), HEALTH_SECONDS)
        except (SQLAlchemyError, TimeoutError):
            return PlainTextResponse(_UNAVAILABLE, 503)
        return PlainTextResponse("ok\n")

    def _touch_database(self) -> None:
        with self.engine.connect() as connection:
            connection.execute(sa.select(1))

    def status(self, request: Request) -> Response:
        try:
            with self.engine.connect() as connection:
                failed = failed_work(connection)
            return status_response(self.store, request.query_params, datetime.now(UTC), failed)
        except SQLAlchemyError as error:
            log.warning("no status page", error=describe(error))
            return PlainTextResponse(_UNAVAILABLE, 503)

    def metrics(self, _request: Request) -> Response:
        try:
            with self.engine.connect() as connection:
                count = sa.select(sa.func.count()).select_from(tables.waiting)
                metrics.waiting.set(connection.execute(count).scalar_one())
                metrics.failed.set(len(failed_work(connection)))
        except SQLAlchemyError:
            # The counters matter most during an outage.
            metrics.waiting.set(float("nan"))
            metrics.failed.set(float("nan"))
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def build_app(settings: Settings, webhooks: Webhooks, pages: Pages) -> Starlette:
    routes = [
        Route("/webhook/github", webhooks.github, methods=["POST"]),
        Route("/healthz", pages.health),
    ]
    if settings.slack_secret:
        routes.append(Route("/webhook/slack", webhooks.slack, methods=["POST"]))
    if settings.status_token:
        routes.append(Route("/", _guarded(pages.status, settings.status_token)))
        routes.append(Route("/metrics", _guarded(pages.metrics, settings.status_token)))
    return Starlette(routes=routes)


def _guarded(endpoint: Endpoint, token: str) -> Endpoint:
    """Not a coroutine, so Starlette runs it in a thread."""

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
    scheme, _, value = header.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
