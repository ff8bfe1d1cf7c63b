"""Requests through PyGithub, with paging, waiting and errors that say what to do."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

import msgspec
import requests
from github import GithubException
from requests.utils import parse_header_links

from router.model.errors import NotFoundError, ServiceError, UnprocessableError
from router.services.github.connections import Connections, Reply, StoredReply
from router.services.github.refusals import rate_limited, refusal, wait_asked
from router.services.retry import RetryPolicy

T = TypeVar("T")

JSON = "application/vnd.github+json"
PAGE_SIZE = 100


class Client:
    """Sends one piece of work's requests with one credential."""

    def __init__(
        self,
        connections: Connections,
        retries: RetryPolicy,
        renew: Callable[[Connections], Connections] | None = None,
    ) -> None:
        """`renew` replaces connections whose token GitHub has refused."""
        self._connections = connections
        self._renew = renew
        self.api = connections.api
        self.retries = retries

    @property
    def remaining(self) -> int | None:
        """The requests left in this hour's rate limit, if GitHub has said so within the hour."""
        remaining, reset = self._connections.rate_limit or (None, 0)
        return remaining if self.retries.now() < reset else None

    def request(
        self,
        verb: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        *,
        body: object = None,
        accept: str = JSON,
    ) -> Reply:
        """Sends a request, with retries. A POST that may have been carried out is not repeated."""
        url = f"{path}?{urlencode(query)}" if query else path
        send = partial(self.request_once, verb, url, body, accept)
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
        url: str | None = f"{path}?{urlencode({'per_page': PAGE_SIZE, **query})}"
        while url:
            reply = self.request("GET", url)
            listed = (
                decode(reply.body, dict[str, msgspec.Raw], path).get(key) if key else reply.body
            )
            items = decode(listed or "[]", list[item], path)  # type: ignore[valid-type]
            yield from items
            links = parse_header_links(reply.headers.get("link", ""))
            following = next((link["url"] for link in links if link.get("rel") == "next"), None)
            if following is None and reply.status == 304 and len(items) == PAGE_SIZE:
                # An ETag covers only the body, so a full last page may since have gained a next.
                following = _next_page(url)
            url = following

    def request_once(self, verb: str, url: str, body: object = None, accept: str = JSON) -> Reply:
        """Sends a request once. A repeated GET is conditional, since a 304 is not counted."""
        stored = self.api.replies.get((url, accept)) if verb == "GET" else None
        headers = {"Accept": accept, **({"If-None-Match": stored.etag} if stored else {})}
        connections = self._connections
        reply = self._send(connections, verb, url, headers, body)
        # After a 401 or a 307 nothing was written, so even a POST may be sent again.
        if reply.status == 401 and self._renew:
            self._connections = self._renew(connections)
            reply = self._send(self._connections, verb, url, headers, body)
        moved = reply.headers.get("location", "")
        if reply.status == 307 and moved.startswith(f"{self.api.url}/"):
            reply = self._send(self._connections, verb, moved, headers, body)

        if stored and reply.status == 304:
            return stored.confirmed_by(reply)
        if verb == "GET" and reply.status == 200 and "etag" in reply.headers:
            self.api.replies.put((url, accept), StoredReply(reply))
        # A download is a redirect. For a write, a redirect means that nothing was written.
        if 0 < reply.status < (400 if verb == "GET" else 300):
            return reply
        raise refusal(verb, url, *reply, self.retries.now())

    def _send(
        self, connections: Connections, verb: str, url: str, headers: dict[str, str], body: object
    ) -> Reply:
        try:
            with connections.borrow() as github:
                self._await_pause(connections)
                self.retries.hold()
                reply = Reply(*github.requester.requestJson(verb, url, None, dict(headers), body))
                # Noted before the next thread can take this connection.
                if (wait := wait_asked(*reply, now := self.retries.now())) is not None:
                    connections.paused_until = max(connections.paused_until, now + wait)
        except GithubException as error:
            # Only asking for an App's token raises. Its 404 means that the installation is gone.
            status = 401 if error.status == 404 else error.status
            return Reply(status, error.headers or {}, msgspec.json.encode(error.data).decode())
        except requests.RequestException as error:
            # The error's text is left out, since it can quote the Authorization header.
            return Reply(0, {}, f"{type(error).__name__} from {self.api.url}")
        connections.note_rate_limit(reply.headers)
        return reply

    def _await_pause(self, connections: Connections) -> None:
        """Waits out a rate limit that another thread has met. Going on can get a token banned."""
        wait = connections.paused_until - (now := self.retries.now())
        if wait > 0 and not self.retries.wait(wait):
            raise rate_limited("GitHub has refused another request.", wait, now)


def _next_page(url: str) -> str:
    path, _, query = url.partition("?")
    fields = dict(parse_qsl(query))
    return f"{path}?{urlencode({**fields, 'page': int(fields.get('page', 1)) + 1})}"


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
