"""Puts the server together, runs it and stops it."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event, Thread
from typing import NoReturn

import uvicorn
from sqlalchemy.exc import SQLAlchemyError

from router.model.errors import RouterError
from router.reconcile import Runtime
from router.rules import RuleFile
from router.server import logs, tables
from router.server.app import Pages, build_app
from router.server.cache import DatabaseCache
from router.server.database import Database
from router.server.intake import Intake
from router.server.lease import Lease
from router.server.locks import DatabaseLocks
from router.server.logs import describe, log
from router.server.queues import Queues
from router.server.reconciler import Reconciler
from router.server.renames import Renamer
from router.server.rescheduler import Rescheduler
from router.server.settings import Settings, Timings, read_settings
from router.server.status import StatusStore
from router.server.sweep import Sweeper
from router.server.webhooks import GITHUB_SECONDS, Webhooks
from router.server.work import Maintenance, Trigger
from router.server.worker import Worker

_LEAVE_SECONDS = 3.0
# Enough to look twice for a log, or for a comment whose answer was lost. Work that has to wait
# any longer goes back to the queue, and frees its worker.
_WAIT_BUDGET_SECONDS = 4.0


def run_server(
    *,
    host: str,
    port: int,
    group_wait: float,
    send: bool,
    rule_file: RuleFile | None,
    timings: Timings = Timings(),  # noqa: B008 (frozen)
) -> NoReturn:
    settings = read_settings(os.environ, group_wait, timings)
    logs.configure()
    try:
        replica = _Replica(settings, send, rule_file, host, port)
    except SQLAlchemyError as error:
        raise RouterError(
            f"The database cannot be opened ({describe(error)}). "
            "Check DATABASE_URL, that the database exists, and that this user may create tables."
        ) from None
    replica.serve()


class _Replica:
    def __init__(
        self, settings: Settings, send: bool, rule_file: RuleFile | None, host: str, port: int
    ) -> None:
        self._settings = settings
        self._evicted = Event()
        self._runtime = _runtime(settings, send, rule_file)
        self._listener = _listen(host, port)
        self._database = database = Database(settings.database_url)
        self._runtime.cache = DatabaseCache(database)
        status = StatusStore(database.engine)
        first_start = tables.prepare(database, status.metadata)
        self._lease = Lease(database, settings.timings)
        self._runtime.hold = self._lease.hold
        self._runtime.locks = DatabaseLocks(database, self._lease.replica)
        self._queues = Queues(database)
        self._intake = Intake(database, self._queues, settings.group_wait)
        pages = Pages(database, status, dry_run=not send)
        app = build_app(settings, Webhooks(settings, self._intake), pages)
        self._http = uvicorn.Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=int(GITHUB_SECONDS),
            )
        )
        # uvicorn hands a signal on to these once it has stopped.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._http.handle_exit)
        _every(settings.timings.heartbeat, self._beat)
        parts = (self._runtime, database, self._queues, status)
        reconciler = Reconciler(*parts, settings)
        sweeper = Sweeper(*parts, self._intake, first_start)
        rescheduler = Rescheduler(database, self._queues, settings.timings)
        worker = Worker(
            database, self._queues, reconciler, sweeper, rescheduler, Renamer(*parts), self._lease
        )
        self._queues.launch(self._lease.replica, settings.timings.poll, worker.perform)

    def serve(self) -> NoReturn:
        timings = self._settings.timings
        _every(timings.heartbeat, self._adopt, at_once=True)
        _every(timings.sweep, self._queue_maintenance)
        host, port = self._listener.getsockname()[:2]
        log.info(
            "listening",
            url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}",
            replica=self._lease.replica,
            dry_run=not self._runtime.send,
        )
        self._http.run([self._listener])
        if self._evicted.is_set():
            # Its threads are halted in the midst of work that others have finished since.
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        log.info("stopping")
        # Both would wait without end for a database that is down.
        _for_at_most(timings.drain + 1, lambda: self._queues.drain(timings.drain))
        self._lease.end()
        if self._queues.is_idle:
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
        self._queues.adopt(self._lease.alive_replicas)

    def _queue_maintenance(self) -> None:
        # Of the replicas that ask in one period, the first is heard.
        period = int(time.time() // self._settings.timings.sweep)
        trigger = Trigger(f"rounds {period}", work=Maintenance())
        self._database.transact(lambda connection: self._intake.store(connection, [trigger]))


def _runtime(settings: Settings, send: bool, rule_file: RuleFile | None) -> Runtime:
    runtime = Runtime(
        environment=os.environ,
        send=send,
        rule_file=rule_file,
        buttons=send and bool(settings.slack_secret),
        slack_repositories=settings.slack_repositories,
        wait_budget=_WAIT_BUDGET_SECONDS,
        follow_renames=False,
    )
    # Whoever installs an App writes their own owners.yaml, and could name any channel in it.
    if runtime.github.is_app and settings.slack_repositories is None:
        runtime.slack_repositories = ()
        if os.environ.get("SLACK_BOT_TOKEN"):
            log.warning("Slack is off: list the repositories that may use it in SLACK_REPOSITORIES")
    return runtime


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise RouterError(
            f"Cannot listen on {host}:{port} ({describe(error)}). Choose another --host or --port."
        ) from None
    # Without it, an answer's second packet waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _for_at_most(seconds: float, action: Callable[[], None]) -> None:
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
