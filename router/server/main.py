"""Runs the server as a process: its port, its threads and its signals."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, datetime
from threading import Event, Thread
from typing import NoReturn

import uvicorn
from sqlalchemy.exc import SQLAlchemyError

from router.model.errors import RouterError
from router.rules import RuleFile
from router.server import logs
from router.server.database import Database
from router.server.logs import describe, log
from router.server.service import Service, server_runtime
from router.server.settings import Settings, Timings, read_settings
from router.server.webhooks import GITHUB_SECONDS
from router.server.workflows import DbosWorkflows

_LEAVE_SECONDS = 3.0


def run_server(
    *,
    host: str,
    port: int,
    group_wait: float,
    send: bool,
    rule_file: RuleFile | None,
    timings: Timings = Timings(),  # noqa: B008 (frozen)
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
) -> NoReturn:
    settings = read_settings(os.environ, group_wait, timings)
    logs.configure()
    try:
        replica = _Replica(settings, send, rule_file, host, port, clock)
    except SQLAlchemyError as error:
        raise RouterError(
            f"The database cannot be opened ({describe(error)}). "
            "Check DATABASE_URL, that the database exists, and that this user may create tables."
        ) from None
    replica.serve()


class _Replica:
    def __init__(
        self,
        settings: Settings,
        send: bool,
        rule_file: RuleFile | None,
        host: str,
        port: int,
        clock: Callable[[], datetime],
    ) -> None:
        self._settings = settings
        self._evicted = Event()
        self._runtime = server_runtime(os.environ, settings, send, rule_file)
        self._listener = _listen(host, port)
        database = Database(settings.database_url, clock)
        self._workflows = DbosWorkflows(database)
        self._service = Service(settings, self._runtime, database, self._workflows)
        self._lease = self._service.lease
        self._http = uvicorn.Server(
            uvicorn.Config(
                self._service.app,
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=int(GITHUB_SECONDS),
            )
        )
        # Once uvicorn has stopped, it raises the signal again for the handler that it found. The
        # default handler would end the process before the work has drained.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._http.handle_exit)
        _every(settings.timings.heartbeat, self._beat)
        self._workflows.launch(
            self._lease.replica, settings.timings.poll, self._service.worker.perform
        )

    def serve(self) -> NoReturn:
        timings = self._settings.timings
        _every(timings.heartbeat, self._adopt, at_once=True)
        _every(timings.sweep, self._service.queue_maintenance, at_once=True)
        host, port = self._listener.getsockname()[:2]
        log.info(
            "listening",
            url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}",
            replica=self._lease.replica,
            dry_run=not self._runtime.send,
        )
        self._http.run([self._listener])
        if self._evicted.is_set():
            # Start afresh: this process's threads are blocked in work that other replicas have
            # taken over.
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        log.info("stopping")
        # Draining and leaving would each wait for ever for a database that is down.
        _for_at_most(timings.drain + 1, lambda: self._workflows.drain(timings.drain))
        self._lease.end()
        if self._workflows.is_idle:
            _for_at_most(_LEAVE_SECONDS, self._lease.leave)
        log.info("stopped")
        # Unfinished work is halted in threads that would keep Python from exiting.
        os._exit(0)

    def _beat(self) -> None:
        if not self._lease.renew() and not self._http.should_exit:
            log.error("restarting: the other replicas took this one for dead")
            self._evicted.set()
            self._http.should_exit = True

    def _adopt(self) -> None:
        self._lease.evict_silent()
        self._workflows.adopt(self._lease.alive_replicas, self._service.queues.restart)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise RouterError(
            f"Cannot listen on {host}:{port} ({describe(error)}). Choose another --host or --port."
        ) from None
    # Without TCP_NODELAY, a reply's second packet waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _for_at_most(seconds: float, action: Callable[[], None]) -> None:
    """Runs the action in a thread, and waits for it no longer than `seconds`."""
    wait([ThreadPoolExecutor(1).submit(action)], seconds)


def _every(seconds: float, chore: Callable[[], None], *, at_once: bool = False) -> None:
    def repeat() -> None:
        time.sleep(0 if at_once else seconds)
        while True:
            try:
                chore()
            except Exception as error:
                log.warning("upkeep failed", chore=chore.__name__.strip("_"), error=describe(error))
            time.sleep(seconds)

    Thread(target=repeat, name=chore.__name__, daemon=True).start()
