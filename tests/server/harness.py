"""The real server as a process, between a fake GitHub and a fake Slack."""

import hmac
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from urllib.parse import urlencode

import requests
import sqlalchemy as sa

from tests.fakes import FakeGitHub, FakeSlack, delivery, failed

ROOT = Path(__file__).parents[2]
WEBHOOK_SECRET = "webhook-secret-for-tests"
SLACK_SECRET = "slack-secret-for-tests"
STATUS_TOKEN = "status-token-for-tests"
DEADLINE_SECONDS = 90
QUICK = {
    "poll": 0.1,
    "heartbeat": 0.3,
    "lease": 2,
    "adopt_after": 4,
    "retries": [0.2] * 20,
    "postponement": 0.2,
    "soonest_wake": 0.5,
    # How long a post that got no answer is looked for.
    "late_write": 3,
}

RULES = """\
version: 1
teams:
  arm:
    paths: [backends/arm]
    cc: [arm-owner]
    slack: {channel: C00000000A1, mentions: [S00000000A1]}
  xnnpack:
    paths: [backends/xnnpack]
    cc: [xnnpack-owner]
    slack: {channel: C00000000B2, mentions: [S00000000B2]}
"""
SOURCES = {f"backends/{team}/test/test_ops.py": "" for team in ("arm", "xnnpack")}
ARM_ON_GITHUB, ARM_ON_SLACK = "@arm-owner", "S00000000A1"


def failure(team="arm", operator="aten.add.Tensor"):
    """A failed job, whose log is written to pytest's format."""
    return failed(
        "=========================== short test summary info ============================\n"
        f"FAILED backends/{team}/test/test_ops.py::test_{operator.split('.')[1]}"
        f" - RuntimeError: Unknown operator <EdgeOpOverload: {operator}>\n"
        "========================= 1 failed, 20 passed in 3.20s =========================\n"
    )


def eventually(condition, seconds=DEADLINE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)
    return result


def slack_request(payload, secret=SLACK_SECRET, age=0):
    body, sent_at = urlencode({"payload": json.dumps(payload)}), int(time.time() - age)
    signature = hmac.digest(secret.encode(), f"v0:{sent_at}:{body}".encode(), "sha256").hex()
    return body, {
        "Content-Type": "application/x-www-form-urlencoded",
        "X-Slack-Request-Timestamp": str(sent_at),
        "X-Slack-Signature": f"v0={signature}",
    }


class Gate:
    """Holds the first matching request, before or after it takes effect, until the block ends."""

    def __init__(self, fake, method, path, hook="before_request"):
        self.fake, self.method, self.path, self.hook = fake, method, path, hook
        self.arrived, self.opened = Event(), Event()

    def __enter__(self):
        setattr(self.fake, self.hook, self._hold)
        return self

    def __exit__(self, *_):
        setattr(self.fake, self.hook, None)
        self.opened.set()

    def reached(self):
        assert self.arrived.wait(DEADLINE_SECONDS)

    def _hold(self, request):
        matches = request.method == self.method and request.path.endswith(self.path)
        if matches and not self.arrived.is_set():
            self.arrived.set()
            self.opened.wait()


class World(ExitStack):
    """The services, a repository, and the servers that share one database."""

    def __init__(self, folder, database_url=None, clock=None):
        super().__init__()
        self.folder = folder
        self.database_url = database_url or f"sqlite:///{folder}/router.db"
        self.github = self.enter_context(FakeGitHub(clock))
        self.slack = self.enter_context(FakeSlack(clock))
        self.github.budget = self.github.hourly_limit = 10**9
        self.github.creation_limits, self.slack.burst = {}, None
        self.repo = self.new_repo("example/project")
        self.arm = self.slack.channel("arm", "C00000000A1")
        self.xnnpack = self.slack.channel("xnnpack", "C00000000B2")
        url = self.database_url.replace("postgresql:", "postgresql+psycopg:")
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        self.servers = []

    def new_repo(self, name, rules=RULES):
        return self.github.repo(name, SOURCES | ({"owners.yaml": rules} if rules else {}))

    def red_pr(self, repo=None, **details):
        """A pull request that breaks an Arm test, and its run."""
        repo = repo or self.repo
        pr = repo.open_pr(files={"core.py": "x = 1"}, **details)
        return pr, repo.run(pr, {"unittest": failure()})

    def environment(self, **changes):
        """Nothing of the real services is inherited. None removes a variable."""
        inherited = {name: os.environ.get(name) for name in ("PATH", "HOME", "LD_LIBRARY_PATH")}
        ours = {
            "PYTHONPATH": str(ROOT),
            "OWNER_ROUTER_CREDENTIALS": os.devnull,
            "no_proxy": "127.0.0.1",
            "DATABASE_URL": self.database_url,
            "GITHUB_API_URL": self.github.url,
            "GITHUB_TOKEN": self.github.token,
            "GITHUB_WEBHOOK_SECRET": WEBHOOK_SECRET,
            "SLACK_API_URL": self.slack.url,
            "SLACK_BOT_TOKEN": self.slack.token,
            "SLACK_SIGNING_SECRET": SLACK_SECRET,
            "STATUS_TOKEN": STATUS_TOKEN,
        }
        return {name: value for name, value in (inherited | ours | changes).items() if value}

    def spawn(self, *flags, group_wait=0, send=True, timings=QUICK, **environment):
        """With `timings=None`, the command exactly as users run it."""
        module = ["tests.server.launch", json.dumps(timings)] if timings else ["router"]
        flags = ["--port=0", f"--group-wait={group_wait}", *["--send"] * send, *flags]
        server = Server(
            ["-m", *module, "serve", *flags], self.environment(**environment), self.folder
        )
        self.callback(server.kill)
        self.servers.append(server)
        return server

    def serve(self, *flags, **options):
        return self.spawn(*flags, **options).ready()

    def sql(self, statement):
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement))
            return result.all() if result.returns_rows else None

    @property
    def workflows(self):
        return "workflow_status" if self.engine.name == "sqlite" else "dbos.workflow_status"

    def make_due(self):
        """Let all waiting work start, as if its time had come."""
        self.sql(f"UPDATE {self.workflows} SET delay_until_epoch_ms = 0 WHERE status = 'DELAYED'")

    def settle(self, seconds=DEADLINE_SECONDS):
        """Wait until no work is running, or is due within a minute.

        Sweeps are left out: on a busy machine, the next is due before the last has ended.
        """
        soon = int((time.time() + 50) * 1000)
        unfinished = (
            f"SELECT 1 FROM {self.workflows} WHERE (status IN ('PENDING', 'ENQUEUED')"
            f" OR (status = 'DELAYED' AND delay_until_epoch_ms < {soon}))"
            " AND queue_partition_key != 'rounds' AND queue_partition_key NOT LIKE '% sweep'"
        )
        eventually(lambda: not self.sql(unfinished), seconds)


class Client:
    """Sends requests to the server at `url`, and reads its log."""

    def __init__(self, folder):
        self.log_file = folder / f"server-{uuid.uuid4().hex[:8]}.log"
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.headers["Connection"] = "close"

    @property
    def output(self):
        return self.log_file.read_text()

    def logged(self, event, **fields):
        lines = [line for line in self.output.split("\n")[:-1] if f'"event": "{event}' in line]
        return [entry for entry in map(json.loads, lines) if fields.items() <= entry.items()]

    def post(self, path, body, headers):
        return self.session.post(self.url + path, body, headers=headers, timeout=DEADLINE_SECONDS)

    def deliver(self, event, guid=None):
        return self.post("/webhook/github", *delivery(event, WEBHOOK_SECRET, guid))

    def get(self, path, token=STATUS_TOKEN, **options):
        options.setdefault("headers", {"Authorization": f"Bearer {token}"} if token else {})
        return self.session.get(self.url + path, timeout=DEADLINE_SECONDS, **options)


class Server(Client):
    def __init__(self, arguments, environment, folder):
        super().__init__(folder)
        with self.log_file.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, *arguments],
                env=environment,
                cwd=folder,
                stdout=output,
                stderr=output,
            )

    def ready(self, starts=1):
        eventually(
            lambda: len(self.logged("listening")) >= starts or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.output
        self.url = self.logged("listening")[-1]["url"]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.exit_status()

    def exit_status(self):
        return self.process.wait(DEADLINE_SECONDS)
