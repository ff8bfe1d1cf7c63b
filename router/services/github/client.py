"""Requests through PyGithub, with paging, waiting and errors that say what to do."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from threading import BoundedSemaphore
from typing import Any, NamedTuple, TypeVar

import msgspec
import requests
from github import Auth, Github, GithubException
from requests.utils import parse_header_links

from router.model.errors import NotFoundError, ServiceError, UnprocessableError
from router.services.github.refusals import refusal
from router.services.parallel import WIDTH
from router.services.retry import RetryPolicy

T = TypeVar("T")

JSON = "application/vnd.github+json"
PAGE_SIZE = 100
TIMEOUT_SECONDS = 30


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: str


class Connections:
    """PyGithub clients for one credential. Each holds its request in flight, so none is shared."""

    def __init__(self, auth: Auth.Auth, url: str) -> None:
        self.url = url
        self._auth = auth
        self._idle: list[Github] = []
        self._slots = BoundedSemaphore(WIDTH)

    @contextmanager
    def borrow(self) -> Iterator[Github]:
        with self._slots:
            try:
                client = self._idle.pop()
            except IndexError:
                client = connect(self._auth, self.url)
            try:
                yield client
            finally:
                self._idle.append(client)


def connect(auth: Auth.Auth, url: str) -> Github:
    # PyGithub's own retry repeats POSTs, and its pauses would serialise parallel reads.
    return Github(
        auth=auth,
        base_url=url,
        timeout=TIMEOUT_SECONDS,
        retry=None,
        lazy=True,
        seconds_between_requests=None,
        seconds_between_writes=None,
    )


class Client:
    """Sends one piece of work's requests with one credential."""

    def __init__(self, connections: Connections, retries: RetryPolicy) -> None:
        self._connections = connections
        self.retries = retries

    def request(
        self,
        verb: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        body: object = None,
        accept: str = JSON,
    ) -> Reply:
        """A POST that may have been carried out is never repeated: the caller has to look."""
        send = partial(self.request_once, verb, path, query, body, accept)
        return self.retries.call(send, idempotent=verb != "POST")

    def get(self, shape: type[T], path: str, **query: object) -> T:
        return decode(self.request("GET", path, query).body, shape, path)

    def find(self, shape: type[T], path: str, **query: object) -> T | None:
        """Like `get`, but None for what does not exist."""
        try:
            return self.get(shape, path, **query)
        except (NotFoundError, UnprocessableError):
            return None

    def pages(self, item: type[T], path: str, key: str = "", **query: object) -> Iterator[T]:
        """Every item of a listing, a page at a time. `key` holds the list in a wrapped one."""
        reply = self.request("GET", path, {"per_page": PAGE_SIZE, **query})
        while True:
            items = decode(reply.body, dict[str, msgspec.Raw], path).get(key) if key else reply.body
            yield from decode(items or "[]", list[item], path)  # type: ignore[valid-type]
            links = parse_header_links(reply.headers.get("link", ""))
            following = next((link["url"] for link in links if link.get("rel") == "next"), None)
            if following is None:
                return
            reply = self.request("GET", following)

    def request_once(
        self,
        verb: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: object = None,
        accept: str = JSON,
    ) -> Reply:
        try:
            with self._connections.borrow() as github:
                self.retries.hold()
                send = github.requester.requestJson
                reply = Reply(*send(verb, path, dict(query or {}), {"Accept": accept}, body))
        except GithubException as error:
            # Only renewing an App's token raises.
            said = msgspec.json.encode(error.data).decode()
            reply = Reply(error.status, error.headers or {}, said)
        except requests.RequestException as error:
            # The error's text is left out, since it can quote the Authorization header.
            reply = Reply(0, {}, f"{type(error).__name__} from {self._connections.url}")
        # A download is a redirect. For a write, a redirect means that nothing was written.
        if 0 < reply.status < (400 if verb == "GET" else 300):
            return reply
        raise refusal(verb, path, *reply, self.retries.now())


def decode(body: str | msgspec.Raw, shape: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.DecodeError as error:
        raise ServiceError(
            f"GitHub's answer for {path} is not what its API gives ({error}). "
            "Check that GITHUB_API_URL is the API's address.",
            transient=True,
            unsure=True,
        ) from None
