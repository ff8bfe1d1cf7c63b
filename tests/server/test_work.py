"""From a stored event to a ping: grouping, order, retries and many repositories."""

import pytest

from tests.fakes import passed, pending
from tests.server.harness import (
    ARM_ON_GITHUB,
    ARM_ON_SLACK,
    RULES,
    Gate,
    eventually,
    failure,
)


def test_every_kind_of_event_finds_its_pull_request(either):
    server, repo = either.serve(), either.repo
    prs = [either.red_pr()[0] for _ in range(2)]
    events = [prs[0].event("ready_for_review"), prs[1].comment("someone", "Why red?").event()]
    for details in ({}, {"fork": "outsider"}):
        pr, run = either.red_pr(**details)
        prs.append(pr)
        events.append(run.event())
    tagged, early = repo.open_pr(), repo.open_pr()
    tag = f"ciflow/trunk/{tagged.number}"
    events.append(repo.run(tagged, {"unittest": failure()}, branch=tag).event())
    events.append(repo.run(early, {"quick": failure(), "slow": pending()}).job("quick").event())

    assert [server.deliver(event).status_code for event in events] == [202] * 6
    either.settle()
    assert [pr.notified for pr in [*prs, tagged, early]] == [[ARM_ON_GITHUB]] * 6
    assert either.arm.notified == [ARM_ON_SLACK] * 6


def test_a_break_on_trunk_becomes_an_incident_that_takes_commands(world, server):
    repo = world.new_repo("example/trunk")
    for outcome in (passed(), failure(), failure()):
        server.deliver(repo.run(repo.commit(author="lander[bot]"), {"unittest": outcome}).event())
    world.settle()
    (issue,) = (issue for issue in repo.issues if issue.title != "CI health")
    assert issue.notified == [ARM_ON_GITHUB]
    command = issue.comment("arm-owner", "/router ack")
    server.deliver(command.event())
    world.settle()
    assert command.reactions


def test_events_within_the_group_wait_make_one_reconcile(either):
    server = either.serve(group_wait=60)
    pr = either.repo.open_pr(fork="outsider")
    runs = [either.repo.run(pr, {"a": failure(), "b": failure()}, name) for name in "xy"]
    began = either.now
    server.deliver(runs[0].jobs[0].event())
    for each in [runs[0].jobs[1], pr, *runs[1].jobs, *runs]:
        either.wait(1)
        server.deliver(each.event())
    either.wait(began + 59 - either.now)
    assert not pr.comments
    # Each run was looked up once, and the wait counts from the first event.
    assert sum(request.path.endswith("/pulls") for request in either.github.requests) == 2
    ((due,),) = either.sql("SELECT due FROM router_waiting")
    assert due == began + 60

    either.wait(1)
    assert len(server.logged("reconciled")) == 1
    assert pr.notified == [ARM_ON_GITHUB]


@pytest.mark.slow
def test_an_event_during_a_reconcile_causes_another_after_it(process):
    server, (pr, run) = process.serve(), process.red_pr()
    with Gate(process.github, "POST", f"/issues/{pr.number}/comments") as gate:
        server.deliver(run.event())
        gate.reached()
        server.deliver(process.repo.run(pr, {"other": failure("xnnpack")}, "more").event())
        other, other_run = process.red_pr()
        server.deliver(other_run.event())
        # Another pull request has overtaken it, so it had its chance to start too early.
        eventually(lambda: other.notified)
        assert not pr.comments
    process.settle()
    assert pr.notified == [ARM_ON_GITHUB, "@xnnpack-owner"]


def test_a_log_is_downloaded_once_even_across_a_restart(either):
    pr, run = either.red_pr()
    server = either.serve()
    server.deliver(run.event())
    either.settle()
    server.kill()
    server = either.serve()
    server.deliver(pr.event("reopened"))
    either.settle()
    assert server.logged("reconciled")[0]["failures"] == 1
    assert len(either.github.downloads) == 1


def test_a_slack_outage_is_retried_without_a_new_event(world, server):
    pr, run = world.red_pr()
    world.settle()
    before = len(world.arm.notified)
    world.slack.fail("POST", "chat.postMessage", 500, times=2)
    server.deliver(run.event())
    world.settle()
    assert (pr.notified, world.arm.notified[before:]) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])


def test_failed_work_is_retried_with_backoff_then_listed_until_it_succeeds(either):
    server = either.serve()
    pr, run = either.red_pr()
    leak = {"message": f"No way for {either.github.token}"}
    either.github.fail("GET", f"/pulls/{pr.number}$", 403, times=None, body=leak)
    server.deliver(run.event())
    either.wait(minutes=92)
    assert server.logged("still failing")
    assert [entry["seconds"] for entry in server.logged("will retry")] == [
        5,
        15,
        45,
        135,
        405,
        1215,
        3645,
    ]
    page = server.get("/").text
    assert f"example/project#{pr.number}" in page
    assert "pull-requests: read" in page
    assert either.github.token not in page + server.output
    assert "owner_router_failed_work 1.0" in server.get("/metrics").text

    either.github.heal()
    server.deliver(pr.event("reopened"))
    either.settle()
    assert pr.notified == [ARM_ON_GITHUB]
    assert "owner_router_failed_work 0.0" in server.get("/metrics").text


def test_missing_rules_are_ignored_and_broken_ones_reported_once(world):
    server = world.serve(timings={"retries": [0.1]})
    bare, broken = (
        world.new_repo("example/bare", None),
        world.new_repo("example/broken", "teems:"),
    )
    prs = [world.red_pr(repo)[0] for repo in (bare, broken, broken, world.repo)]
    for pr in prs:
        server.deliver(pr.event())
    world.settle()
    assert [pr.notified for pr in prs] == [[], [], [], [ARM_ON_GITHUB]]
    for pr in (broken.open_pr(), prs[2]):
        server.deliver(pr.event("reopened"))
        world.settle()
    (report,) = server.logged("broken rules")
    assert "teems" in report["error"]
    assert "example/broken owners.yaml" in server.get("/").text
    assert "example/bare" not in server.get("/").text

    broken.commit({"owners.yaml": RULES})
    server.deliver(prs[1].event("reopened"))
    world.settle()
    assert prs[1].notified == [ARM_ON_GITHUB]
    assert "example/broken owners.yaml" not in server.get("/").text


def test_an_escalation_falls_due_without_any_event(world, server):
    rules = RULES.replace("[arm-owner]", "[arm-owner]\n    escalate: {after: 1h, cc: [arm-lead]}")
    pr, run = world.red_pr(world.new_repo("example/impatient", rules))
    server.deliver(run.event())
    world.wait(minutes=59)
    assert pr.notified == [ARM_ON_GITHUB]
    world.wait(hours=2)
    assert pr.notified.count("@arm-lead") == 1


def test_an_app_sweeps_its_installations_and_lends_slack_to_listed_repositories_only(world):
    (app, as_app), stranger = world.github.new_app(), world.new_repo("stranger/project")
    app.install(world.repo)
    app.install(stranger)
    server = world.serve(**as_app)
    pr, run = world.red_pr()
    server.deliver(run.event())
    world.settle()
    assert (pr.notified, world.slack.requests) == ([ARM_ON_GITHUB], [])
    assert server.logged("Chat is off")

    server.kill()
    world.serve(**as_app, SLACK_REPOSITORIES="Example/Project")
    prs = [world.red_pr(repo)[0] for repo in (stranger, world.repo)]
    world.wait(minutes=11)
    assert all(pr.notified for pr in prs)
    assert prs[0].comments[0].author == "owner-router[bot]"
    (message,) = world.arm.messages
    assert prs[1].html_url in str(message.blocks)
