"""Requests through PyGithub, with paging, waiting and errors that say what to do."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from queue import Empty, LifoQueue
from threading import BoundedSemaphore
from typing import Any, NamedTuple, TypeVar

import msgspec
import requests
from github import Auth, Github, GithubException
from requests.utils import parse_header_links

from router.model.errors import ServiceError
from router.services.github.refusals import refusal, wait_asked
from router.services.parallel import WIDTH
from router.services.retry import RetryPolicy

T = TypeVar("T")

PAGE_SIZE = 100
TRIES = 3
RATE_LIMIT_TRIES = 5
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
        self._idle: LifoQueue[Github] = LifoQueue()
        self._slots = BoundedSemaphore(WIDTH)

    @contextmanager
    def borrow(self) -> Iterator[Github]:
        with self._slots:
            try:
                client = self._idle.get_nowait()
            except Empty:
                client = connect(self._auth, self.url)
            try:
                yield client
            finally:
                self._idle.put(client)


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
        accept: str = "application/vnd.github+json",
    ) -> Reply:
        """A POST that may have been carried out is never repeated: the caller has to look."""
        for attempt in count(1):
            reply = self._send(verb, path, query, body, accept)
            # A download is a redirect. For a write, one means that nothing was written.
            if 0 < reply.status < (400 if verb == "GET" else 300):
                break
            pause = wait_asked(reply.status, reply.headers, reply.body, time.time())
            error = refusal(verb, path, reply.status, reply.body, pause)
            if pause is None:
                again = error.transient and verb != "POST" and attempt < TRIES
                pause = attempt / 2
            else:
                again = attempt < RATE_LIMIT_TRIES
            if not (again and self.retries.wait(pause)):
                raise error
        return reply

    def get(self, shape: type[T], path: str, **query: object) -> T:
        return decode(self.request("GET", path, query).body, shape, path)

    def find(self, shape: type[T], path: str, **query: object) -> T | None:
        """Like `get`, but None for what does not exist."""
        try:
            return self.get(shape, path, **query)
        except ServiceError as error:
            # 409: the repository is empty. 422: the commit is unknown.
            if error.code in (404, 409, 422):
                return None
            raise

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

    def _send(
        self, verb: str, path: str, query: Mapping[str, Any] | None, body: object, accept: str
    ) -> Reply:
        try:
            with self._connections.borrow() as github:
                self.retries.hold()
                send = github.requester.requestJson
                return Reply(*send(verb, path, dict(query or {}), {"Accept": accept}, body))
        except GithubException as error:
            # Only renewing an App's token raises.
            return Reply(
                error.status, error.headers or {}, msgspec.json.encode(error.data).decode()
            )
        except requests.RequestException as error:
            # Not its text, which can quote the Authorization header.
            return Reply(0, {}, f"{type(error).__name__} from {self._connections.url}")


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
