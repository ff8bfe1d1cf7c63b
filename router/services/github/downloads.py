"""Streams logs and artifacts from the storage that GitHub redirects to."""

from collections.abc import Callable
from itertools import count
from typing import BinaryIO, TypeVar, cast

import requests
import urllib3

from router.model.errors import ServiceError
from router.services.github.client import TIMEOUT_SECONDS, TRIES, Client

T = TypeVar("T")

# A log can lag a moment behind its job's end.
MISSING_PAUSE_SECONDS = 2.0


def download(client: Client, path: str, read: Callable[[BinaryIO], T]) -> T:
    """Raises ServiceError: code 404 for what is still missing on a second try, 410 if expired."""
    for attempt in count(1):
        try:
            # The signed address lasts a minute, so each try asks for a new one.
            address = client.request("GET", path).headers.get("location")
        except ServiceError as error:
            if error.code == 404 and attempt == 1 and client.retries.wait(MISSING_PAUSE_SECONDS):
                continue
            raise
        try:
            return _stream(address or "", read)
        except ServiceError as error:
            tries, pause = (2, MISSING_PAUSE_SECONDS) if error.code == 404 else (TRIES, attempt / 2)
            if error.code == 410 or attempt >= tries or not client.retries.wait(pause):
                raise
    raise AssertionError("unreachable")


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
                raise ServiceError(message, code=status, transient=status not in (404, 410))
            response.raw.decode_content = True
            response.raw.auto_close = False
            return read(cast(BinaryIO, response.raw))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        # Not its text, which quotes the signed address.
        message = f"The download broke off ({type(error).__name__}). Run again later."
        raise ServiceError(message, transient=True) from None
