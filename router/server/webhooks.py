"""The two routes that take events. Nothing is parsed before its signature is checked."""

import asyncio
import re
from dataclasses import dataclass
from hashlib import sha256

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from router.server import metrics
from router.server.clicks import read_click
from router.server.database import Database
from router.server.events import is_signed, read_event
from router.server.intake import Intake, Receipt
from router.server.logs import describe, log
from router.server.settings import Settings
from router.server.work import Trigger
from router.services.slack_signature import is_from_slack

MEGABYTE = 1024 * 1024
# GitHub sends nothing larger. A click carries one message, of at most some 40 kB.
MAX_GITHUB_BYTES = 25 * MEGABYTE
MAX_SLACK_BYTES = MEGABYTE
# GitHub waits 10 s for an answer, Slack 3 s.
GITHUB_SECONDS = 8.0
SLACK_SECONDS = 2.5

_LABEL = re.compile(r"[\w.:-]{1,100}", re.ASCII)


@dataclass
class _Rejection(Exception):
    status: int
    result: str
    message: str
    # For the log alone.
    detail: str = ""


@dataclass
class Webhooks:
    settings: Settings
    database: Database
    intake: Intake

    async def github(self, request: Request) -> Response:
        event = _header(request, "x-github-event")
        delivery = _header(request, "x-github-delivery")
        try:
            body = await _read(request, MAX_GITHUB_BYTES)
            signature = request.headers.get("x-hub-signature-256", "")
            if not is_signed(self.settings.webhook_secret, body, signature):
                advice = "Give the webhook the same secret as GITHUB_WEBHOOK_SECRET."
                raise _Rejection(401, "unsigned", f"The signature is missing or wrong. {advice}")
            delivery = delivery or sha256(body).hexdigest()[:32]
            trigger = read_event(event, delivery, body)
            receipt = await self._store(trigger, GITHUB_SECONDS) if trigger else Receipt.IGNORED
        except (_Rejection, ValueError, RecursionError) as refusal:
            return _refuse("github", refusal, type=event, delivery=delivery)
        _count_and_log("github", receipt, trigger, type=event, delivery=delivery)
        return PlainTextResponse(f"{receipt}\n", 202 if receipt is Receipt.QUEUED else 200)

    async def slack(self, request: Request) -> Response:
        try:
            body = await _read(request, MAX_SLACK_BYTES)
            signature = request.headers.get("x-slack-signature", "")
            sent_at = request.headers.get("x-slack-request-timestamp", "")
            if not is_from_slack(self.settings.slack_secret, body, sent_at, signature):
                message = "The signature is missing, wrong or more than five minutes old."
                raise _Rejection(401, "unsigned", message)
            trigger = read_click(signature, body, self.database.now())
            receipt = await self._store(trigger, SLACK_SECONDS)
            if receipt is Receipt.REPEATED:
                raise _Rejection(401, "replayed", "This request was already taken.")
        except (_Rejection, ValueError, RecursionError) as refusal:
            return _refuse("slack", refusal)
        _count_and_log("slack", receipt, trigger)
        return Response()

    async def _store(self, trigger: Trigger, seconds: float) -> Receipt:
        try:
            async with asyncio.timeout(seconds):
                return await self.intake.accept(trigger)
        except Exception as error:
            message = "The database is not available. Send this again later."
            raise _Rejection(503, "unavailable", message, describe(error)) from None


async def _read(request: Request, limit: int) -> bytes:
    too_large = _Rejection(413, "too_large", f"The body is over {limit // MEGABYTE} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise _Rejection(400, "malformed", "The body was cut short.") from None
    return bytes(body)


def _header(request: Request, name: str) -> str:
    """A header's value if it is one short word, or else "".

    No signature covers a header, so nothing else is let into the log.
    """
    value = request.headers.get(name, "")
    return value if _LABEL.fullmatch(value) else ""


def _refuse(source: str, refusal: Exception, **fields: str) -> Response:
    if not isinstance(refusal, _Rejection):
        refusal = _Rejection(400, "malformed", f"The payload cannot be read ({describe(refusal)}).")
    metrics.deliveries.labels(source, refusal.result).inc()
    error = refusal.detail or refusal.message
    log.warning("refused", source=source, result=refusal.result, error=error, **fields)
    return PlainTextResponse(f"{refusal.message}\n", refusal.status)


def _count_and_log(source: str, receipt: Receipt, trigger: Trigger | None, **fields: str) -> None:
    metrics.deliveries.labels(source, receipt).inc()
    work = str(trigger.work) if trigger and trigger.work else None
    log.info("received", source=source, result=receipt, work=work, **fields)
