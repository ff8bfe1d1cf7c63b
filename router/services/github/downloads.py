"""Streams logs and artifacts from the storage that GitHub redirects to."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import ceil
from threading import Event, Thread
from typing import BinaryIO, TypeVar, cast

import requests
import urllib3

from router.model.errors import NotFoundError, ServiceError
from router.services.github.client import Client
from router.services.github.connections import TIMEOUT_SECONDS
from router.services.github.refusals import ERROR_TYPES

T = TypeVar("T")

# A log can lag a moment behind its job's end.
LAG_SECONDS = 2.0
# A download may take this long, plus a second for each SLOWEST_BYTES that have arrived. So a
# trickle ends soon, while a large log on a slow line still arrives.
GRACE_SECONDS = 30.0
SLOWEST_BYTES = 50_000
LONGEST_SECONDS = 600.0


class _TooSlow(Exception):
    """Ends a download. It is no ServiceError, so that the download is not repeated at once."""


def download(client: Client, path: str, read: Callable[[BinaryIO], T]) -> T:
    """Streams a file to `read`. Raises NotFoundError after a second miss, GoneError if expired."""
    retries = client.retries

    def attempt() -> T:
        # The signed address lasts a minute, so each try asks for a new one.
        return _stream(client.request_once("GET", path).headers.get("location", ""), read)

    def fetch() -> T:
        try:
            return retries.call(attempt, idempotent=True)
        except _TooSlow:
            message = "The download was too slow, and was stopped. Run again later."
            raise ServiceError(message, transient=True) from None

    first_miss = client.api.missing_since.get(path)
    if first_miss is None:
        with suppress(NotFoundError):
            return fetch()
        client.api.missing_since.put(path, retries.now())
    pause = LAG_SECONDS if first_miss is None else first_miss + LAG_SECONDS - retries.now()
    if pause > 0 and not retries.wait(pause):
        message = "GitHub does not have it yet. Run again in a moment."
        raise ServiceError(message, retry_at=ceil(retries.now() + pause))
    return fetch()


def _stream(address: str, read: Callable[[BinaryIO], T]) -> T:
    try:
        # A client without the token, which storage refuses and must never see. `auth` keeps
        # requests from reading .netrc.
        with requests.get(
            address, stream=True, timeout=TIMEOUT_SECONDS, auth=lambda request: request
        ) as response:
            status = response.status_code
            if status != 200:
                message = f"GitHub's storage answered {status}. Run again later."
                if status in (404, 410):
                    raise ERROR_TYPES[status](message, code=status)
                raise ServiceError(message, code=status, transient=True)
            response.raw.decode_content = True
            response.raw.auto_close = False
            with _deadline(cast(urllib3.HTTPResponse, response.raw)):
                return read(cast(BinaryIO, response.raw))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise  # An archive is unpacked from a temporary file, and the disk is full.
        # The error's text is left out, since it quotes the signed address.
        message = f"The download broke off ({type(error).__name__}). Run again later."
        raise ServiceError(message, transient=True) from None


@contextmanager
def _deadline(body: urllib3.HTTPResponse) -> Iterator[None]:
    """Ends a slow download from another thread. A socket's timeout restarts with each byte."""
    started, finished, expired = time.monotonic(), Event(), Event()

    def seconds_left() -> float:
        allowed = min(GRACE_SECONDS + body.tell() / SLOWEST_BYTES, LONGEST_SECONDS)
        return started + allowed - time.monotonic()

    def watch() -> None:
        while (left := seconds_left()) > 0:
            if finished.wait(left):
                return
        if not body.isclosed():
            expired.set()
            with suppress(OSError, ValueError, RuntimeError):
                body.shutdown()

    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
        # Whatever the reader made of the part that arrived must not count as the whole.
        if expired.is_set():
            raise _TooSlow
