"""The server inside the test's process, on a clock that moves only when told to.

All is real but DBOS and the heartbeat: the test's own thread performs the tasks, one at a time and
in the order in which they fall due. So minutes pass at once, and the intervals are the real ones.
"""

import heapq
import itertools
import os
import socket
from datetime import UTC, datetime, timedelta
from math import inf
from threading import Thread
from unittest.mock import patch

import msgspec
import sqlalchemy as sa
import structlog
import uvicorn

from router.server import metrics
from router.server.database import Database
from router.server.service import Service, server_runtime
from router.server.settings import Timings, read_settings
from router.server.work import Task
from tests.fakes import Clock
from tests.server.harness import Client, World


def assemble(environment, clock, sleep, workflows, group_wait=0, send=True, **timings):
    """Returns the service and its database."""
    settings = read_settings(environment, group_wait, Timings(lease=inf, **timings))
    runtime = server_runtime(environment, settings, send, None)
    runtime.sleep = sleep
    database = Database(settings.database_url, clock)
    if database.is_sqlite:
        # No power cut is played, and each transaction would wait for the disk.
        sa.event.listen(
            database.engine, "connect", lambda link, _: link.execute("PRAGMA synchronous=OFF")
        )
    return Service(settings, runtime, database, workflows), database


class Workflows:
    """Stands in for DBOS, and like it keeps each task as JSON."""

    def __init__(self):
        self._heap, self._order = [], itertools.count()

    def enqueue(self, connection, task, workflow):
        entry = (task.due, next(self._order), msgspec.json.encode(task), workflow)
        heapq.heappush(self._heap, entry)

    def prune(self, before):
        pass

    @property
    def next_due(self):
        return self._heap[0][0] if self._heap else inf

    def pop(self):
        *_, task, workflow = heapq.heappop(self._heap)
        return msgspec.json.decode(task, type=Task), workflow


class LocalServer(Client):
    def __init__(self, world, environment, **options):
        super().__init__(world.folder)
        self._log = self.log_file.open("w")
        structlog.configure(
            [structlog.contextvars.merge_contextvars, structlog.processors.JSONRenderer()],
            logger_factory=structlog.WriteLoggerFactory(self._log),
        )
        metrics.work.clear()
        self.service, self._database = assemble(
            environment, world.clock, world.clock.advance, world.queue, **options
        )
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(self.service.app, log_config=None, lifespan="off", ws="none")
        self._http = uvicorn.Server(config)
        Thread(target=self._http.run, args=([listener],), daemon=True).start()

    def kill(self):
        self._http.should_exit = True
        self._database.close()
        structlog.reset_defaults()
        self._log.close()


class LocalWorld(World):
    """Has one server at a time. Waiting work outlasts it, as it does in DBOS."""

    def __init__(self, folder, database_url=None):
        self.clock, self.queue = Clock(), Workflows()
        super().__init__(folder, database_url, self.clock)

    @property
    def now(self):
        return self.clock().timestamp()

    def serve(self, group_wait=0, send=True, timings=None, **changes):
        environment = self.environment(**changes)
        # The log masks the secrets that it finds in the process's environment.
        self.enter_context(patch.dict(os.environ, environment))
        options = {"group_wait": group_wait, "send": send, **(timings or {})}
        self.server = LocalServer(self, environment, **options)
        self.callback(self.server.kill)
        self.servers.append(self.server)
        self._sweep_every = (timings or {}).get("sweep", Timings().sweep)
        self._next_sweep = self.now
        self.wait()
        return self.server

    def wait(self, seconds=0, **units):
        """Let time pass, with all the work and the sweeps that fall due in it."""
        end = self.now + timedelta(seconds=seconds, **units).total_seconds()
        while (due := min(self.queue.next_due, self._next_sweep)) <= max(end, self.now):
            self._move_to(due)
            if self._next_sweep <= due:
                self._next_sweep = self.now + self._sweep_every
                self.server.service.queue_maintenance()
            else:
                self.server.service.worker.perform(*self.queue.pop())
        self._move_to(end)

    def settle(self):
        """Perform work until none is due within 50 seconds."""
        for _ in range(100):
            if (left := self.queue.next_due - self.now) >= 50:
                return
            self.wait(max(left, 0) + 0.001)
        raise AssertionError("the work never came to rest")

    def _move_to(self, seconds):
        self.clock.now = max(self.clock.now, datetime.fromtimestamp(seconds, UTC))
