"""PyGithub's clients for one credential, and what is remembered between pieces of work."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import NamedTuple

from cachetools import LRUCache
from github import Auth, Github

from router.services.cache import Shared
from router.services.parallel import WIDTH

TIMEOUT_SECONDS = 30
MAX_STORED_BYTES = 32 * 1024 * 1024
MAX_MISSING = 10_000
# What a stored reply takes beside its body, roughly.
_ENTRY_BYTES = 1024


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: str


class StoredReply:
    """Compressed, since one page of runs is a megabyte of very repetitive JSON."""

    def __init__(self, reply: Reply) -> None:
        self.etag = reply.headers["etag"]
        self._link = reply.headers.get("link", "")
        self._body = zlib.compress(reply.body.encode(), 1)
        self.size = len(self._body) + _ENTRY_BYTES

    def confirmed_by(self, unchanged: Reply) -> Reply:
        headers = {"link": self._link, **unchanged.headers}
        return Reply(unchanged.status, headers, zlib.decompress(self._body).decode())


class Api:
    """GitHub's address, and what this process has learned from it. Credentials share it."""

    def __init__(self, url: str) -> None:
        self.url = url
        # The last answer to each GET that came with an ETag.
        self.replies: Shared[StoredReply] = Shared(LRUCache(MAX_STORED_BYTES, lambda r: r.size))
        # When each download was first found to be missing.
        self.missing_since: Shared[float] = Shared(LRUCache(MAX_MISSING))

    def connect(self, auth: Auth.Auth | None) -> Github:
        # PyGithub's own retry repeats POSTs, and its pauses would serialise parallel reads.
        return Github(
            auth=auth,
            base_url=self.url,
            timeout=TIMEOUT_SECONDS,
            retry=None,
            lazy=True,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )


class Connections:
    """PyGithub clients for one credential. Each holds its request in flight, so none is shared."""

    def __init__(self, auth: Auth.Auth | None, api: Api) -> None:
        self.api = api
        # The requests that were left at the last answer, and when that count starts anew.
        self.rate_limit: tuple[int, int] | None = None
        # After a rate limit, GitHub wants no request from this credential until then.
        self.paused_until = 0.0
        self._auth = auth
        self._idle: list[Github] = []
        self._slots = BoundedSemaphore(WIDTH)

    @contextmanager
    def borrow(self) -> Iterator[Github]:
        with self._slots:
            try:
                client = self._idle.pop()
            except IndexError:
                client = self.api.connect(self._auth)
            try:
                yield client
            finally:
                self._idle.append(client)

    def note_rate_limit(self, headers: Mapping[str, str]) -> None:
        remaining, reset = (headers.get(f"x-ratelimit-{n}", "") for n in ("remaining", "reset"))
        if remaining.isdigit() and reset.isdigit():
            self.rate_limit = (int(remaining), int(reset))
