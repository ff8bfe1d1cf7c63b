"""What the fakes share: an HTTP server on loopback, a request log, hooks and injected faults."""

import functools
import json
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote

import msgspec


def real_time():
    return datetime.now(UTC)


class Clock:
    """A clock that moves only when told to."""

    def __init__(self, now=datetime(2026, 1, 5, 9, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, seconds=0, **units):
        self.now += timedelta(seconds=seconds, **units)


def locked(method):
    """Run a scenario method under its fake's lock, so that no request sees it half done."""

    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return wrapper


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)
    status: int | None = None  # stays None when the connection is dropped

    @property
    def json(self):
        return json.loads(self.body or b"{}")


@dataclass
class Response:
    body: object = b""  # text and bytes are sent as they are, all else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)

    def encoded(self):
        headers = {name.lower(): str(value) for name, value in self.headers.items()}
        if isinstance(self.body, str | bytes):
            return Response(as_bytes(self.body), self.status, headers)
        headers.setdefault("content-type", "application/json; charset=utf-8")
        return Response(msgspec.json.encode(self.body), self.status, headers)


class Refusal(Exception):
    """Raised by a route to answer with an error."""

    def __init__(self, body, status, headers=None):
        self.response = Response(body, status, headers or {})


@dataclass
class Fault:
    method: str = "*"
    pattern: str = ""
    response: Response | None = None  # replaces the real answer
    times: int | None = 1
    skip: int = 0
    after: bool = False
    drop: bool = False
    cut: float | None = None  # the share of the body that arrives
    trickle: float | None = None  # the seconds between the bytes of the body
    late: float | None = None  # the seconds after the answer at which the request takes effect
    hits: int = 0

    def strikes(self, request):
        if self.method not in ("*", request.method) or not re.search(self.pattern, request.path):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.hits == self.times:
            return False
        self.hits += 1
        return True


class Fake:
    """A server that listens from construction until `close()` or the end of its `with` block.

    `before_request` and `after_request` may be set to callables that take the `Request`. They run
    outside the lock; the second runs once the request has taken effect, before it is answered.
    """

    def __init__(self, clock=None):
        self.clock = clock or real_time
        self.lock = threading.RLock()
        self.requests = []
        self.latency = 0
        self.before_request = self.after_request = None
        self._faults = []
        self._late = []
        self._crashes = []
        self._connections = set()
        self._closed = False
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop serving, and raise what a route or hook raised: a client may have hidden it."""
        if self._closed:
            return
        self._closed = True
        # Closing a socket does not wake a thread in accept(); a connection does, everywhere.
        socket.create_connection(self._listener.getsockname()).close()
        self._acceptor.join()
        self._listener.close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._crashes:
            raise self._crashes[0]

    def fail(
        self,
        method,
        path_regex,
        status=502,
        times=1,
        after=False,
        headers=None,
        body=None,
        drop=False,
        skip=0,
    ):
        """Spoil `times` matching requests (None: until `heal()`), once `skip` have gone through.

        `method` may be "*", and the regex is searched for in the path. With `after` the request
        takes effect first. The fault that is returned counts its `hits`.
        """
        body = {"message": "Server Error"} if body is None else body
        response = Response(body, status, headers or {})
        return self.inject(Fault(method.upper(), path_regex, response, times, skip, after, drop))

    def store_late(self, path_regex, seconds, status=504, **when):
        """Fail a POST as a gateway that timed out does, and carry it out `seconds` later.

        The seconds pass by the fake's clock. `when` takes the `times`, `skip` and `drop` of `fail`.
        """
        with self.lock:
            fault = self.fail("POST", path_regex, status, **when)
            fault.late = seconds
        return fault

    @locked
    def catch_up(self):
        """Carry out the late writes that are due, as every request does. Return how many remain."""
        now = self.clock()
        due = [request for at, request in self._late if at <= now]
        self._late = [(at, request) for at, request in self._late if at > now]
        for request in due:
            self._perform(request)
        return len(self._late)

    @locked
    def inject(self, fault):
        self._faults.append(fault)
        return fault

    @locked
    def heal(self):
        self._faults.clear()

    def respond(self, request):
        """Perform the request under the lock, and return a `Response` or raise a `Refusal`."""
        raise NotImplementedError

    def standard_headers(self):
        return {}

    def delay(self):
        return self.latency

    def _accept(self):
        while True:
            connection, address = self._listener.accept()
            if self._closed:
                connection.close()
                return
            self._connections.add(connection)
            threading.Thread(target=self._converse, args=(connection, address), daemon=True).start()

    def _converse(self, connection, address):
        with connection, suppress(OSError):  # a client may vanish at any moment
            _Handler(connection, address, self)
        self._connections.discard(connection)

    def exchange(self, request):
        """Return the answer and the fault that shapes how it is sent."""
        try:
            return self._exchange(request)
        except Exception as crash:
            self._crashes.append(crash)
            return Response({"message": f"The fake crashed: {crash!r}"}, 500).encoded(), Fault()

    def _exchange(self, request):
        self.requests.append(request)
        if self.before_request:
            self.before_request(request)
        if self.delay():
            time.sleep(self.delay())
        with self.lock:
            fault = next((each for each in self._faults if each.strikes(request)), Fault())
            self.catch_up()
            if fault.late is not None:
                self._late.append((self.clock() + timedelta(seconds=fault.late), request))
            real = self._perform(request) if fault.after or not fault.response else None
            answer = (fault.response or real).encoded()
            answer = replace(answer, headers=self.standard_headers() | answer.headers)
        request.status = None if fault.drop else answer.status
        if self.after_request:
            self.after_request(request)
        return answer, fault

    def _perform(self, request):
        try:
            return self.respond(request)
        except Refusal as refusal:
            return refusal.response


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        path, _, query = self.path.partition("?")
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:  # the client died while sending
            self.close_connection = True
            return
        request = Request(self.command, unquote(path), dict(parse_qsl(query)), self.headers, body)
        response, fault = self.server.exchange(request)
        if fault.drop or fault.cut is not None:
            self.close_connection = True
        if fault.drop:
            return
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            # slack-sdk reads this header from a plain dict, by its usual spelling.
            self.send_header("Retry-After" if name == "retry-after" else name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        share = 1 if fault.cut is None else fault.cut
        body = memoryview(response.body)[: int(len(response.body) * share)]
        while fault.trickle and fault in self.server._faults and body:
            self.wfile.write(body[:1])
            body = body[1:]
            time.sleep(fault.trickle)
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass
