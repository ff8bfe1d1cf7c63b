"""Stops, crashes, slow replicas and a database that goes away."""

import signal
from datetime import timedelta

import pytest

from tests.server.harness import (
    ARM_ON_GITHUB,
    ARM_ON_SLACK,
    QUICK,
    Gate,
    eventually,
    slack_request,
)
from tests.server.postgres import PASSWORD

pytestmark = pytest.mark.slow


def assert_pinged_once(world, pr):
    world.settle()
    assert (pr.notified, world.arm.notified) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])


def await_beats(world, server, seconds):
    """Wait until a replica has been watching the others for this long."""
    replica = server.logged("listening")[-1]["replica"]

    def beats():
        return world.sql(f"SELECT beats FROM router_replicas WHERE id = '{replica}'")[0][0]

    enough = beats() + seconds / QUICK["heartbeat"]
    eventually(lambda: beats() > enough)


def test_sigterm_lets_running_work_finish(process):
    server, (pr, run) = process.serve(), process.red_pr()
    with Gate(process.github, "POST", "/comments") as gate:
        server.deliver(run.event())
        gate.reached()
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.logged("stopping"))
    assert server.exit_status() == 0
    assert_pinged_once(process, pr)
    assert not process.sql("SELECT 1 FROM router_replicas")


def test_sigterm_does_not_wait_for_ever_and_the_next_start_goes_on(process):
    server, (pr, run) = process.serve(timings=QUICK | {"drain": 1}), process.red_pr()
    with Gate(process.github, "GET", "/jobs") as gate:
        server.deliver(run.event())
        gate.reached()
        assert server.stop() == 0
    process.serve()
    assert_pinged_once(process, pr)


@pytest.mark.parametrize(
    ("service", "path"), [("github", "/comments"), ("slack", "/chat.postMessage")]
)
def test_a_restart_on_sqlite_recovers_at_once_from_a_crash_after_a_post(process, service, path):
    server, (pr, run) = process.serve(), process.red_pr()
    with Gate(getattr(process, service), "POST", path, "after_request") as gate:
        server.deliver(run.event())
        gate.reached()
        server.kill()
    server = process.serve(timings=QUICK | {"adopt_after": 3600})
    assert_pinged_once(process, pr)
    assert server.logged("adopted")


def test_a_slow_replica_keeps_its_work_and_a_dead_one_loses_it(cluster):
    # They start together, so they also race to create the tables.
    servers = [server.ready() for server in (cluster.spawn(), cluster.spawn())]
    pr, run = cluster.red_pr()
    with Gate(cluster.github, "POST", "/comments", "after_request") as gate:
        servers[0].deliver(run.event())
        gate.reached()
        ((busy,),) = cluster.sql(
            f"SELECT executor_id FROM {cluster.workflows}"
            " WHERE status = 'PENDING' AND queue_name = 'reconciles'"
        )
        other, slow = sorted(servers, key=lambda each: bool(each.logged("listening", replica=busy)))
        requests = len(cluster.github.requests)
        other.deliver(pr.event("reopened"))
        await_beats(cluster, other, QUICK["adopt_after"] + 1)
        assert len(cluster.github.requests) == requests

        slow.kill()
        assert_pinged_once(cluster, pr)
    assert other.logged("adopted", of=busy)


def test_a_replica_that_wakes_after_its_work_was_adopted_sends_nothing_and_starts_anew(cluster):
    frozen, (pr, run) = cluster.serve(), cluster.red_pr()
    # It has read that nobody was pinged yet.
    with Gate(cluster.github, "GET", "/comments", "after_request") as gate:
        frozen.deliver(run.event())
        gate.reached()
        frozen.process.send_signal(signal.SIGSTOP)
    other = cluster.serve()
    assert_pinged_once(cluster, pr)

    other.kill()
    frozen.process.send_signal(signal.SIGCONT)
    frozen.ready(starts=2)
    assert_pinged_once(cluster, pr)
    later, run = cluster.red_pr()
    frozen.deliver(run.event())
    eventually(lambda: later.notified)


def test_while_the_database_is_down_deliveries_get_503_and_nothing_is_sent(cluster, postgres):
    servers = [server.ready() for server in (cluster.spawn(), cluster.spawn())]
    (pr, run), (later, later_run) = cluster.red_pr(), cluster.red_pr()
    # The sweep that follows the start would ping for it, unless it had ended before the start.
    later_run.updated_at -= timedelta(hours=1)
    with Gate(cluster.github, "POST", "/comments", "after_request") as gate:
        servers[0].deliver(run.event())
        gate.reached()
        postgres.crash()
        assert servers[0].deliver(later_run.event()).status_code == 503
        assert servers[1].post("/webhook/slack", *slack_request({})).status_code == 503
        assert [servers[0].get(path).status_code for path in ("/healthz", "/")] == [503, 503]
        assert 'result="unavailable"' in servers[0].get("/metrics").text
        await_outage(servers, QUICK["lease"])
    await_outage(servers, QUICK["adopt_after"] - QUICK["lease"])
    assert cluster.arm.notified == []

    postgres.start()
    assert_pinged_once(cluster, pr)
    assert servers[1].get("/healthz").status_code == 200
    assert servers[0].deliver(later_run.event()).status_code == 202
    eventually(lambda: later.notified)
    for server in servers:
        assert not server.logged("adopted")
        assert PASSWORD not in server.output


def await_outage(servers, seconds):
    def missed():
        return min(len(server.logged("upkeep failed", chore="beat")) for server in servers)

    enough = missed() + seconds / QUICK["heartbeat"]
    eventually(lambda: missed() > enough)
