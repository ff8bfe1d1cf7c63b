"""Owed work survives what stopped it, and one party's trouble starves no other."""

import resource
import sys

import pytest

from router.server.shares import SHARE
from router.server.workflows import WORKERS
from tests.fakes import cancelled, passed
from tests.server.harness import ARM_ON_GITHUB, ARM_ON_SLACK, RULES, eventually, failure

FEW_TRIES = {"retries": [0.1]}
ESCALATING = RULES.replace("[arm-owner]", "[arm-owner]\n    escalate: {after: 1h, cc: [arm-lead]}")


def test_a_ping_held_up_by_broken_rules_is_sent_without_another_event(world):
    server = world.serve(timings=FEW_TRIES)
    world.repo.commit({"owners.yaml": "teems:"})
    pr, run = world.red_pr()
    server.deliver(run.event())
    world.settle()
    assert 'result="broken_rules"' in server.get("/metrics").text
    world.repo.commit({"owners.yaml": RULES})
    world.wait(hours=1)
    assert pr.notified == [ARM_ON_GITHUB]
    assert "owner_router_failed_work 0.0" in server.get("/metrics").text


@pytest.mark.parametrize("damage", ["teems:", None], ids=["broken", "deleted"])
def test_mended_rules_bring_back_waiting_pings_and_reminders_at_once(world, damage):
    server, repo = world.serve(timings=FEW_TRIES), world.new_repo("example/strict", ESCALATING)
    reminded, run = world.red_pr(repo)
    server.deliver(run.event())
    world.settle()
    repo.commit({"owners.yaml": damage})
    owed, run = world.red_pr(repo)
    server.deliver(run.event())
    server.deliver(reminded.event("reopened"))
    world.settle()
    assert owed.notified == []

    world.wait(2)
    mended = repo.commit({"owners.yaml": ESCALATING.replace("1h", "1s")})
    server.deliver(repo.run(mended, {"lint": passed()}).event())
    world.settle()
    assert ARM_ON_GITHUB in owed.notified and "@arm-lead" in reminded.notified


def test_an_outage_that_outlasts_the_tries_loses_no_ping(world):
    server = world.serve(timings=FEW_TRIES)
    pr, run = world.red_pr()
    world.github.fail("GET", f"/pulls/{pr.number}$", 403, times=None)
    server.deliver(run.event())
    world.settle()
    assert 'result="failed"' in server.get("/metrics").text
    world.github.heal()
    world.wait(hours=1)
    assert pr.notified == [ARM_ON_GITHUB]


def test_work_on_a_deleted_pull_request_is_given_up(world):
    server, pr = world.serve(timings=FEW_TRIES), world.red_pr()[0]
    world.github.fail("GET", f"/pulls/{pr.number}$", 404, times=None)
    server.deliver(pr.event())
    world.settle()
    assert server.logged("gave up")
    assert not world.sql("SELECT 1 FROM router_waiting")


@pytest.mark.parametrize(
    ("method", "route"), [("GET", "/jobs$"), ("GET", "/logs$"), ("POST", "/comments$")]
)
def test_a_last_try_that_meets_a_rate_limit_is_queued_for_its_reset(world, method, route):
    server, (pr, run) = world.serve(timings={"retries": []}), world.red_pr()
    reset = int(world.now) + 150
    world.github.rate_limit(method, route, retry_after=150, secondary=False, times=None)
    server.deliver(run.event())
    world.settle()
    assert world.now < reset, "a worker slept through the limit"
    ((due,),) = world.sql("SELECT due FROM router_waiting")
    assert reset <= due <= world.now + 153
    world.github.heal()
    world.wait(due - world.now)
    assert (pr.notified, world.arm.notified) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])


def test_a_rate_limited_repository_keeps_no_worker_from_the_others(world):
    (app, as_app), limited = world.github.new_app(), world.new_repo("limited/project")
    # Each installation has a rate limit of its own.
    app.install(limited)
    app.install(world.repo)
    server = world.serve(**as_app)
    world.github.rate_limit("GET", "/limited/project/pulls", retry_after=170, times=None)
    for _ in range(WORKERS + 1):
        server.deliver(world.red_pr(limited)[0].event())
    pr, run = world.red_pr()
    server.deliver(run.event())
    began = world.now
    world.settle()
    assert pr.notified and len(server.logged("postponed")) == WORKERS + 1
    assert world.now < began + 1, "a worker slept through the limit"


def test_a_log_that_was_empty_at_first_is_read_again_without_another_event(world):
    server, (pr, run) = world.serve(), world.red_pr()
    run.jobs[0].log = ""
    server.deliver(run.event())
    world.settle()
    assert pr.notified == []
    run.jobs[0].log = failure().log
    ((due,),) = world.sql("SELECT due FROM router_waiting")
    assert due <= world.now + 3600
    world.wait(due - world.now)
    assert pr.notified == [ARM_ON_GITHUB]


@pytest.mark.slow
def test_one_repository_s_stalled_downloads_hold_up_no_other(process):
    server, slow = process.serve(), process.new_repo("example/slow")
    stalled = [process.red_pr(slow) for _ in range(WORKERS + 1)]
    logs = "|".join(str(run.jobs[0].id) for _, run in stalled)
    process.github.trickle_download(f"/logs/({logs})$", seconds=0.5)
    for pr, _ in stalled:
        server.deliver(pr.event())
    eventually(lambda: len(process.github.downloads) >= SHARE)
    pr, run = process.red_pr()
    server.deliver(run.event())
    eventually(lambda: pr.notified)
    assert len(process.github.downloads) == SHARE + 1

    process.github.heal()
    process.settle()
    assert [pr.notified for pr, _ in stalled] == [[ARM_ON_GITHUB]] * len(stalled)


def test_an_installation_that_refuses_stops_no_other_s_sweep(world):
    app, as_app = world.github.new_app()
    refusing = app.install(world.new_repo("guarded/project"))
    app.install(world.repo)
    world.github.fail("POST", f"/{refusing.id}/access_tokens", 403, times=None)
    server = world.serve(**as_app)
    pr, _ = world.red_pr()
    world.wait(minutes=11)
    assert pr.notified == [ARM_ON_GITHUB]
    assert f"installation {refusing.id}" in server.get("/").text


def test_a_cancelled_job_is_looked_at_since_it_may_have_run_out_of_time(world, server):
    pr = world.repo.open_pr()
    run = world.repo.run(pr, {"slow": cancelled(), "unittest": failure()})
    assert server.deliver(run.job("slow").event()).status_code == 202
    world.settle()
    assert pr.notified


def test_a_log_that_lags_and_a_lost_answer_cost_no_wrong_or_second_ping(world, server):
    pr, run = world.red_pr()
    world.github.storage.fail("GET", f"/logs/{run.jobs[0].id}$", 404)
    world.github.fail("POST", f"/issues/{pr.number}/comments", after=True)
    server.deliver(run.event())
    world.settle()
    assert (pr.notified, len(pr.comments)) == ([ARM_ON_GITHUB], 1)
    assert "no log" not in pr.comments[0].body


def test_a_slack_post_that_is_stored_after_28_seconds_is_not_repeated(world):
    server, (pr, run) = world.serve(), world.red_pr()
    fault = world.slack.store_late("postMessage", 28, drop=True)
    server.deliver(run.event())
    world.settle()
    assert (fault.hits, world.slack.catch_up()) == (1, 0)
    assert (pr.notified, world.arm.notified) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
@pytest.mark.slow
def test_a_disk_that_takes_no_more_shows_in_the_health_check(process):
    server, (pr, run) = process.serve(), process.red_pr()
    assert server.get("/healthz").status_code == 200
    # No file of this process can be written beyond its first byte: neither database nor log.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    assert server.deliver(run.event()).status_code == 503
    eventually(lambda: server.get("/healthz").status_code == 503)
    assert "disk" in server.get("/healthz").text

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    eventually(lambda: server.get("/healthz").status_code == 200)
    assert server.deliver(run.event()).status_code == 202
    eventually(lambda: pr.notified)
