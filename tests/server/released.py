"""Databases as a release left them, with the posts that it had made by then.

To add a release's, check it out beside this one and run:

    python -m tests.server.released CHECKOUT NAME
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tests.fakes import cancelled, passed, pending
from tests.fakes.slack import Message
from tests.saved_posts import restore_posts, save_posts
from tests.server.harness import ROOT, Gate, World, failure
from tests.server.postgres import Postgres, find_binaries

FOLDER = ROOT / "tests/fixtures/databases"
# A few minutes after de43bf4's databases were recorded.
RECORDED = datetime(2026, 12, 29, 23, 40, tzinfo=UTC)
# Lines that only some versions of psql understand, and comments.
_UNPORTABLE = ("\\", "SET transaction_timeout", "--")


class Scene:
    """The same pull requests, ids and commits, each time that it is built in a new world."""

    def __init__(self, world):
        self.world, repo = world, world.repo
        # One was pinged, one was being pinged when the server was killed, and one was waiting.
        self.pinged, self.pinged_run = world.red_pr(title="Pinged")
        self.interrupted, _ = world.red_pr(title="Interrupted")
        self.waiting, _ = world.red_pr(title="Waiting")
        self.broken, _ = world.red_pr(world.new_repo("example/broken", "teems:"))
        # The dumps named schema-1 have none of what follows. A job fails in an unfinished run
        # whose jobs the server has listed, so only its stored event tells it to list them again.
        self.early = repo.open_pr(title="Early", author="early", files={"early.py": ""})
        jobs = {"first": cancelled(), "second": pending(), "slow": pending()}
        self.early_run = repo.run(self.early, jobs)
        self.red = world.new_repo("example/red")
        self.red_runs = [
            self.red.run(self.red.commit(), {"unittest": outcome})
            for outcome in (passed(), failure("xnnpack"), failure("xnnpack"))
        ]

    def record(self, checkout, name):
        world = self.world
        server = world.serve(group_wait=3600, PYTHONPATH=checkout)
        for each in (self.pinged_run, self.broken, self.early_run.job("first"), self.red_runs[-1]):
            server.deliver(each.event())
            world.settle()
            world.make_due()
            world.settle()
        with Gate(world.github, "POST", "/comments", "after_request") as gate:
            server.deliver(self.interrupted.event())
            world.make_due()
            gate.reached()
            server.deliver(self.waiting.event())
            server.deliver(self._fail_early().event())
            server.kill()
        posts = {repo.full_name: save_posts(repo, world.slack) for repo in (world.repo, self.red)}
        self._file(name, "json").write_text(json.dumps(posts, indent=1) + "\n")
        self._file(name, "sql").write_text("\n".join(self._dump()) + "\n")

    def restore(self, name):
        world, dump = self.world, self._file(name, "sql")
        if world.engine.name == "sqlite":
            with closing(sqlite3.connect(world.engine.url.database)) as connection:
                connection.executescript(dump.read_text())
        else:
            self._postgres("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={dump}")
        # No sweep may make up for stored work: it skips the runs from before the first start.
        world.sql("UPDATE router_installation SET first_start = 1e10")
        self._fail_early()
        posts = json.loads(self._file(name, "json").read_text())
        if name == "schema-1":
            for number, bodies in posts["github"].items():
                for body in bodies:
                    world.repo.threads[int(number)].comment(world.github.login, body)
            world.arm.messages += [Message(**fields) for fields in posts["slack"]]
        else:
            for repo, saved in posts.items():
                restore_posts(saved, world.github.repo(repo), world.slack)

    def _fail_early(self):
        return self.early_run.finish("second", failure(operator="aten.mul.Tensor"))

    def _file(self, name, kind):
        return FOLDER / f"{name}-{self.world.engine.name}.{kind}"

    def _dump(self):
        if self.world.engine.name == "sqlite":
            with closing(sqlite3.connect(self.world.engine.url.database)) as connection:
                return list(connection.iterdump())
        lines = self._postgres("pg_dump", "--no-owner", "--inserts").splitlines()
        return [line for line in lines if line and not line.startswith(_UNPORTABLE)]

    def _postgres(self, program, *options):
        command = [find_binaries() / program, *options, self.world.database_url]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    with Postgres(find_binaries()) as postgres:
        for url in (None, postgres.new_database()):
            with tempfile.TemporaryDirectory() as folder, World(Path(folder), url) as world:
                Scene(world).record(str(Path(sys.argv[1]).resolve()), sys.argv[2])
