"""Every ping arrives exactly once, whatever is killed and whenever.

Deliveries come in bursts, and some posts are stored only after their sender has lost the connection
or been killed. The seed fixes the deliveries, their bursts, and the request that each kill strikes.
"""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

import pytest
import requests

from tests.server.harness import QUICK, eventually, failure

pytestmark = pytest.mark.slow

SEED = 20260105
PULL_REQUESTS = 12
TEAMS = ("arm", "xnnpack")
# Shorter than in real life, both the delay of a post and the server's wait for it.
LATE_SECONDS = 4
TIMINGS = QUICK | {"late_write": 3 * LATE_SECONDS}


class Chaos:
    def __init__(self, world):
        self.world, self.random = world, random.Random(SEED)
        self.prs, events = [], []
        for index in range(PULL_REQUESTS):
            pr = world.repo.open_pr(fork="outsider" if index % 3 else None)
            runs = [world.repo.run(pr, {team: failure(team)}, team) for team in TEAMS]
            # Some are named by one delivery alone, so that no other makes up for losing it.
            named = [pr, *runs, *(run.jobs[0] for run in runs)]
            chosen = self.random.sample(named, 1 if index % 2 else len(named))
            events += [each.event() for each in chosen]
            self.prs.append(pr)
        self.deliveries = [(event, f"guid-{index}") for index, event in enumerate(events)] * 2
        self.random.shuffle(self.deliveries)
        self.lock, self.strike, self.struck = Lock(), None, Event()
        world.github.after_request = world.slack.after_request = self._count
        self.late = []

    def _count(self, request):
        """Strikes after a write has taken effect and before it is answered, the worst moment.

        A write that is stored late has only been accepted by then.
        """
        with self.lock:
            if self.strike and (request.method != "GET" or self.reads_count):
                self.countdown -= 1
                if self.countdown == 0:
                    self.strike()
                    self.strike = None
                    self.struck.set()

    def suffer(self, strike, servers, share):
        """Send a share of the deliveries, and strike at some request that follows."""
        with self.lock:
            self.struck.clear()
            self.reads_count = self.random.random() < 0.3
            self.strike, self.countdown = (
                strike,
                self.random.randint(1, 20 if self.reads_count else 4),
            )
        for fake, path in ((self.world.github, "/comments$"), (self.world.slack, "postMessage")):
            self.late.append(
                fake.store_late(path, LATE_SECONDS, drop=True, skip=self.random.randint(0, 1))
            )
        self.send(servers, share)
        # In case these started too little work.
        spare, run = self.world.red_pr()
        self.world.repo.run(spare, {"xnnpack": failure("xnnpack")}, "xnnpack")
        self.prs.append(spare)
        self.deliveries.insert(0, (run.event(), f"spare-{spare.number}"))
        self.send(servers, 1)
        assert self.struck.wait(90)

    def send(self, servers, count):
        """A delivery that was not acknowledged is sent again later, as an operator would."""
        batch, self.deliveries = self.deliveries[:count], self.deliveries[count:]

        def status_of(server, delivery):
            try:
                return server.deliver(*delivery).status_code
            except requests.RequestException:
                return 503

        with ThreadPoolExecutor(16) as threads:
            statuses = list(threads.map(status_of, self.random.choices(servers, k=count), batch))
        for (event, guid), status in zip(batch, statuses, strict=True):
            assert status in (200, 202, 503)
            if status == 503:
                self.deliveries.append((event, guid))

    def finish(self, server):
        eventually(lambda: self.send([server], len(self.deliveries)) or not self.deliveries)
        self.world.settle()
        assert all(fault.hits for fault in self.late[:2])
        # A post that was still on its way could be a second one.
        eventually(lambda: not (self.world.github.catch_up() + self.world.slack.catch_up()))
        once = [f"@{team}-owner" for team in TEAMS]
        assert [sorted(pr.notified) for pr in self.prs] == [once] * len(self.prs)
        for channel in (self.world.arm, self.world.xnnpack):
            assert len(channel.notified) == len(self.prs)
            about = Counter(
                pr.number
                for pr in self.prs
                for message in channel.messages
                if f"{pr.html_url}|" in str(message.blocks)
            )
            assert about == Counter(pr.number for pr in self.prs)


def test_kills_on_sqlite(process):
    chaos = Chaos(process)
    for _ in range(4):
        server = process.serve(timings=TIMINGS)
        chaos.suffer(server.kill, [server], share=16)
    chaos.finish(process.serve(timings=TIMINGS))
    assert any(server.logged("adopted") for server in process.servers)


def test_kills_a_replica_gone_for_good_and_a_database_restart_on_postgres(cluster, postgres):
    chaos = Chaos(cluster)
    servers = [server.ready() for server in [cluster.spawn(timings=TIMINGS) for _ in range(2)]]
    for victim in (0, 1):
        chaos.suffer(servers[victim].kill, servers, share=14)
        servers[victim] = cluster.serve(timings=TIMINGS)
    chaos.suffer(postgres.crash, servers, share=14)
    postgres.start()
    chaos.suffer(servers[0].kill, servers, share=14)
    chaos.finish(servers[1])
