"""A real PostgreSQL on loopback, in a temporary folder."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

PASSWORD = "database-password-for-tests"


def find_binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return next((initdb.resolve().parent for initdb in sorted(found, reverse=True)), None)


def _unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.getuid() != 0:
        return {}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _quiet_port():
    """Below the range of outgoing connections, which could take it during a restart."""
    for port in range(20000 + os.getpid() % 10000, 32000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise OSError("no free port")


class Postgres:
    def __init__(self, binaries, fsync="on"):
        self.binaries, self.fsync, self.account = binaries, fsync, _unprivileged()
        self.folder = Path(tempfile.mkdtemp(prefix="owner-router-postgres-"))
        if self.account:
            os.chown(self.folder, self.account["user"], self.account["group"])
        self.running = False

    def __enter__(self):
        self._run("initdb", "--no-sync", "--auth=trust", "--username=router", "--encoding=UTF8")
        self.port = _quiet_port()
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        if not self.running:
            options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
            options += f" -c fsync={self.fsync}"
            self._run("pg_ctl", "start", "--wait", "--log=postgres.log", "-o", options)
            self.running = True

    def crash(self):
        if self.running:
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")
            self.running = False

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://router:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self.binaries / program, "-D", self.folder / "data", *arguments],
            cwd=self.folder,
            env=os.environ | {"LC_ALL": "C"},
            capture_output=True,
            text=True,
            **self.account,
        )
        assert done.returncode == 0, done.stdout + done.stderr
