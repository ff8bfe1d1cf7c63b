"""Reconciles at the same moment, and posts that are stored after their sender has given up."""

from itertools import count
from threading import Barrier

import pytest

from router.server.shares import SHARE
from tests.fakes import failed, passed
from tests.server.harness import (
    ARM_ON_GITHUB,
    ARM_ON_SLACK,
    DEADLINE_SECONDS,
    QUICK,
    RULES,
    Gate,
    eventually,
    failure,
)

pytestmark = pytest.mark.slow


def all_at_once(world, runs):
    """As many reconciles as a replica allows are held at their logs, and then let go together."""
    started = [world.spawn() for _ in range(1 if world.engine.name == "sqlite" else 2)]
    servers = [server.ready() for server in started]
    together, arrivals = Barrier(min(len(runs), SHARE)), count()

    def hold(request):
        if request.path.endswith("/logs") and next(arrivals) < together.parties:
            together.wait(DEADLINE_SECONDS)

    world.github.before_request = hold
    world.github.latency = world.slack.latency = 0.05
    for index, run in enumerate(runs):
        servers[index % len(servers)].deliver(run.event())
    world.settle()
    assert next(arrivals) >= len(runs)


def test_a_ghstack_of_five_with_one_cause_pings_once_in_each_place(either_process):
    either_process.repo.run(either_process.repo.head, {"unittest": passed()})
    body = "Stack from [ghstack](x):\n" + "".join(f"* #{n}\n" for n in range(5, 0, -1))
    stack = [
        either_process.repo.open_pr(
            branch=f"gh/a/{n}/head", body=body.replace(f"#{n}", f"__->__ #{n}")
        )
        for n in range(1, 6)
    ]
    all_at_once(
        either_process, [either_process.repo.run(pr, {"unittest": failure()}) for pr in stack]
    )
    assert [len(pr.comments) for pr in stack] == [1] * 5
    assert [handle for pr in stack for handle in pr.notified] == [ARM_ON_GITHUB]
    assert either_process.arm.notified == [ARM_ON_SLACK]


def test_one_runner_outage_on_eight_pull_requests_tells_infra_once(either_process):
    either_process.repo.commit({"owners.yaml": f"infra: arm\n{RULES}"})
    lost = {"unittest": failed("##[error]The runner has received a shutdown signal.\n")}
    pulls = [
        either_process.repo.open_pr(author=f"dev-{n}", files={f"{n}.py": ""}) for n in range(8)
    ]
    all_at_once(either_process, [either_process.repo.run(pr, lost) for pr in pulls])
    assert len(either_process.arm.messages) == 1
    assert [len(pr.comments) for pr in pulls] == [1] * 8


def test_a_restart_waits_for_the_comment_that_github_held_when_the_server_was_killed(process):
    timings = QUICK | {"late_write": 45}
    server, (pr, run) = process.serve(timings=timings), process.red_pr()
    with Gate(process.github, "POST", "/comments") as gate:
        server.deliver(run.event())
        gate.reached()
        server.kill()
        server = process.serve(timings=timings)
        eventually(lambda: server.logged("reconciled"))
        assert pr.comments == []
    eventually(lambda: pr.comments)
    server.deliver(pr.event("reopened"))
    process.settle()
    assert (pr.notified, process.arm.notified) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])
    assert len(pr.comments) == 1
