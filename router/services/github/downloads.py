"""Streams logs and artifacts from the storage that GitHub redirects to."""

from collections.abc import Callable
from typing import BinaryIO, TypeVar, cast

import requests
import urllib3

from router.model.errors import ServiceError
from router.services.github.client import TIMEOUT_SECONDS, Client
from router.services.github.refusals import ERROR_TYPES

T = TypeVar("T")


def download(client: Client, path: str, read: Callable[[BinaryIO], T]) -> T:
    """Raises NotFoundError for what is still missing on a second try, GoneError if expired."""

    def attempt() -> T:
        # The signed address lasts a minute, so each try asks for a new one.
        return _stream(client.request_once("GET", path).headers.get("location", ""), read)

    return client.retries.call(attempt, idempotent=True, may_lag=True)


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
            return read(cast(BinaryIO, response.raw))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        # The error's text is left out, since it quotes the signed address.
        message = f"The download broke off ({type(error).__name__}). Run again later."
        raise ServiceError(message, transient=True) from None
