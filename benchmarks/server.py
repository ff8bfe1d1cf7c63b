"""The webhook server's intake rate, latency, memory and use of GitHub's rate limit.

    python -m benchmarks.server [intake] [latency] [minute] [memory] [failures] [requests]

The real server runs as a process against the fake services. They and the load generator share its
machine, so the rates are compared with a bare handler's in the same run.
"""

import asyncio
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from urllib.parse import urlsplit

from tests.fakes import delivery, failed, passed, pending
from tests.server.harness import RULES, WEBHOOK_SECRET, Server, World, eventually, failure
from tests.server.postgres import Postgres, find_binaries

CONNECTIONS = 16
DELIVERIES = 2000
PULL_REQUESTS = 50
DEFAULT_WAIT = 60


@contextmanager
def new_world(postgres=None):
    url = postgres and postgres.new_database()
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), url) as world:
        yield world


def job_events(world, count):
    """Failed jobs of a few pull requests. Each is stored; their runs are looked up meanwhile."""
    samples = [world.red_pr()[1].jobs[0].event() for _ in range(PULL_REQUESTS)]
    for number, (name, payload) in zip(range(count), cycle(samples)):
        yield name, payload | {"workflow_job": payload["workflow_job"] | {"id": 10**6 + number}}


def pull_events(world, count):
    """The worst case: each names another pull request, so none joins another's work."""
    name, payload = world.repo.open_pr().event()
    for number in range(1, count + 1):
        yield name, payload | {"pull_request": payload["pull_request"] | {"number": number}}


def on_the_wire(event):
    body, headers = delivery(event, WEBHOOK_SECRET)
    headers |= {"Host": "benchmark", "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /webhook/github HTTP/1.1\r\n{lines}\r\n".encode() + body


def flood(servers, events):
    """Stored deliveries a second, and the 99th percentile of their answers' milliseconds."""
    requests, seconds = iter([on_the_wire(event) for event in events]), []

    async def converse(server):
        address = urlsplit(server.url)
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for request in requests:
            began = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            seconds.append(time.perf_counter() - began)
            assert head.startswith(b"HTTP/1.1 202"), head
        writer.close()

    async def together():
        await asyncio.gather(*(converse(servers[n % len(servers)]) for n in range(CONNECTIONS)))

    began = time.perf_counter()
    asyncio.run(together())
    rate = len(seconds) / (time.perf_counter() - began)
    return rate, statistics.quantiles(seconds, n=100)[98] * 1000


def bare_server():
    """Starlette and DBOS with the same database settings: one enqueue, and no check of anything."""
    import os
    import socket

    import uvicorn
    from dbos import DBOS
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    from router.server.database import Database

    database = Database(os.environ["DATABASE_URL"])
    writers = ThreadPoolExecutor(1 if database.is_sqlite else 4)

    @DBOS.workflow()
    def work(_delivery):
        pass

    DBOS(config={"name": "bare", "system_database_engine": database.engine, "log_level": "ERROR"})
    # Nothing is dequeued, so all of its time goes to intake.
    DBOS.listen_queues([])
    DBOS.launch()
    queue = DBOS.register_queue("work")

    async def take(request):
        await request.body()
        guid = request.headers["x-github-delivery"]
        await asyncio.wrap_future(writers.submit(queue.enqueue, work, guid))
        return Response(status_code=202)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f'{{"event": "listening", "url": "{url}"}}', flush=True)
    app = Starlette(routes=[Route("/webhook/github", take, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def start_bare(world):
    server = Server(["-m", "benchmarks.server", "bare"], world.environment(), world.folder)
    world.callback(server.kill)
    return server.ready()


def start_real(world):
    return world.serve(group_wait=DEFAULT_WAIT, timings=None)


def compare_intake(title, postgres, replicas):
    print(f"{title}: {DELIVERIES:,} deliveries over {CONNECTIONS} connections")
    rates = []
    for label, start, events in (
        ("bare handler", start_bare, job_events),
        (f"failed jobs of {PULL_REQUESTS} pull requests", start_real, job_events),
        ("each for another pull request", start_real, pull_events),
    ):
        with new_world(postgres) as world:
            rate, p99 = flood([start(world) for _ in range(replicas)], events(world, DELIVERIES))
        rates.append(rate)
        print(f"  {label:34} {rate:6.0f}/s  p99 {p99:4.0f} ms  {rate / rates[0]:5.0%} of bare")


def intake():
    compare_intake("SQLite", None, replicas=1)
    if binaries := find_binaries():
        with Postgres(binaries) as postgres:
            compare_intake("PostgreSQL, two replicas", postgres, replicas=2)
    else:
        print("PostgreSQL is not installed, and was left out.")


def latency():
    with new_world() as world:
        server, seconds = world.serve(timings=None), []
        for number in range(1, 21):
            pr, run = world.red_pr(fork="outsider")
            began = time.perf_counter()
            server.deliver(run.event())
            eventually(lambda: pr.notified and len(world.arm.notified) == number)  # noqa: B023
            seconds.append(time.perf_counter() - began)
    print(
        f"From event to both pings with --group-wait 0, {len(seconds)} times: "
        f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"
    )


def minute(pulls=20, apart=1.5):
    """With the defaults. Each pull request's run has more to tell within the group wait."""
    with new_world() as world:
        server, began, pinged = start_real(world), {}, {}

        def note(request):
            for pr in began:
                if pr.notified and any(f"{pr.html_url}|" in str(m) for m in world.arm.messages):
                    pinged.setdefault(pr, time.perf_counter())

        world.github.after_request = world.slack.after_request = note
        for number in range(pulls):
            pr = world.repo.open_pr(author=f"dev-{number}", files={f"{number}.py": ""})
            jobs = {"unittest": failure(operator=f"aten.op_{'x' * number}.out"), "slow": pending()}
            run = world.repo.run(pr, jobs)
            began = began | {pr: time.perf_counter()}
            server.deliver(run.job("unittest").event())
            time.sleep(apart)
            run.finish("slow", passed())
            server.deliver(run.event())
        eventually(lambda: len(pinged) == pulls, 3 * DEFAULT_WAIT)
    seconds = [pinged[pr] - began[pr] for pr in began]
    print(
        f"From a failed job's event to both pings with --group-wait {DEFAULT_WAIT}, {pulls} times: "
        f"median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s"
    )


def memory(total=20_000, step=2_000):
    print("Resident memory, with reconciles running (--group-wait 1)")
    with new_world() as world:
        server = world.serve(group_wait=1, timings=None)
        events, sizes = list(job_events(world, total)), []
        for start in range(0, total, step):
            flood([server], events[start : start + step])
            world.settle()
            found = re.search(r"\nprocess_resident_memory_bytes (\S+)", server.get("/metrics").text)
            sizes.append(float(found[1]) / 2**20)
            print(f"  after {start + step:6,} deliveries {sizes[-1]:5.0f} MiB")
        reconciles = len(server.logged("reconciled"))
    print(f"  {reconciles} reconciles; the last is {sizes[-1] / sizes[0]:.2f} times the first")


def failing_jobs(jobs, causes, total):
    """Logs in pytest's format. The very last failure is the only one of its team."""
    letters = str.maketrans("0123456789", "ghijklmnop")  # A cause ignores numbers.
    teams = [("arm", "xnnpack")[n % 2] for n in range(total - 1)] + ["rare"]
    lines = [
        f"FAILED backends/{team}/test/test_ops.py::test_op[{n}]"
        f" - KeyError: '{str(n % causes).translate(letters)}'\n"
        for n, team in enumerate(teams)
    ]
    banner, size = f"{' short test summary info ':=^80}\n", total // jobs
    return {
        f"job {job}": failed(banner + "".join(lines[job * size : (job + 1) * size]))
        for job in range(jobs)
    }


def failures(pulls=8, total=100_000, shapes=((1, 1), (1, 100_000), (100, 100_000))):
    print(f"{pulls} pull requests at once, with {total:,} failures each (Linux only)")
    rules = RULES + "  rare:\n    paths: [backends/rare]\n    cc: [rare-owner]\n"
    for jobs, causes in shapes:
        with new_world() as world:
            world.repo.commit({"owners.yaml": rules, "backends/rare/test/test_ops.py": ""})
            server, outcomes = world.serve(timings=None), failing_jobs(jobs, causes, total)
            prs = [world.repo.open_pr(files={"core.py": ""}) for _ in range(pulls)]
            runs = [world.repo.run(pr, outcomes) for pr in prs]
            began = time.perf_counter()
            for run in runs:
                server.deliver(run.event())
            world.settle(seconds=1800)
            seconds = time.perf_counter() - began
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
            stored = sum(file.stat().st_size for file in world.folder.glob("router.db*")) / 1e6
            print(
                f"  {jobs:3} jobs, {causes:7,} causes: peak {peak:5.0f} MB,"
                f" {stored:4.0f} MB stored, {seconds:4.0f} s"
            )
            for pr in prs:
                assert sorted(pr.notified) == ["@arm-owner", "@rare-owner", "@xnnpack-owner"]
                counts = re.findall(r"\n#### .*: ([\d,]+) failing test", pr.comments[0].body)
                assert sum(int(count.replace(",", "")) for count in counts) == total


def requests():
    print("Requests to GitHub's API from one event, its lookup included, with a token")
    print("(sent, and of those the ones that count against the rate limit)")
    with new_world() as world:
        server, repo = world.serve(), world.repo

        def count(label, event):
            before = len(world.github.requests)
            server.deliver(event)
            world.settle()
            sent = world.github.requests[before:]
            counted = sum(request.status != 304 for request in sent)
            print(f"  {label:58} {len(sent):4} {counted:4}")

        def workflows(target, failures=0):
            """Ten workflows of thirty jobs each."""
            return [
                repo.run(
                    target,
                    {
                        f"job {n}": failure() if n * 10 + w < failures else passed()
                        for n in range(30)
                    },
                    f"workflow {w}",
                )
                for w in range(10)
            ]

        print("  Ten workflows of thirty jobs:")
        count("green trunk, first time", workflows(repo.head)[0].event())
        count("green trunk, next commit", workflows(repo.commit({"a.py": ""}))[0].event())
        count("green pull request", workflows(repo.open_pr())[0].event())
        for failures in (1, 17):
            runs = workflows(repo.open_pr(files={"b.py": ""}), failures)
            count(f"pull request with {failures} failed jobs, first time", runs[0].event())
            count(f"pull request with {failures} failed jobs, each later time", runs[1].event())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (intake, latency, minute, memory, failures, requests)}
    for name in sys.argv[1:] or parts:
        (bare_server if name == "bare" else parts[name])()
