"""From a stored event to a ping: grouping, order, retries and many repositories."""

import time

from tests.fakes import passed, pending
from tests.server.harness import (
    ARM_ON_GITHUB,
    ARM_ON_SLACK,
    QUICK,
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


def test_a_break_on_trunk_becomes_an_incident_that_takes_commands(shared):
    repo = shared.new_repo("example/trunk")
    for outcome in (passed(), failure(), failure()):
        shared.server.deliver(repo.run(repo.commit({"core.py": ""}), {"unittest": outcome}).event())
    shared.settle()
    (issue,) = (issue for issue in repo.issues if issue.title != "CI health")
    assert issue.notified == [ARM_ON_GITHUB]
    command = issue.comment("arm-owner", "/router ack")
    shared.server.deliver(command.event())
    eventually(lambda: command.reactions)


def test_events_within_the_group_wait_make_one_reconcile(either):
    server = either.serve(group_wait=3600)
    pr = either.repo.open_pr(fork="outsider")
    runs = [either.repo.run(pr, {"a": failure(), "b": failure()}, name) for name in "xy"]
    began = time.time()
    server.deliver(runs[0].jobs[0].event())
    latest = time.time()
    for each in [runs[0].jobs[1], pr, *runs[1].jobs, *runs]:
        either.settle()
        server.deliver(each.event())
    either.settle()
    assert not pr.comments
    # Each run was looked up once, and the wait counts from the first event.
    assert sum(request.path.endswith("/pulls") for request in either.github.requests) == 2
    ((due,),) = either.sql("SELECT due FROM router_waiting")
    assert began <= due - 3600 <= latest

    either.make_due()
    either.settle()
    assert len(server.logged("reconciled")) == 1
    assert pr.notified == [ARM_ON_GITHUB]


def test_an_event_during_a_reconcile_causes_another_after_it(shared):
    pr, run = shared.red_pr()
    with Gate(shared.github, "POST", f"/issues/{pr.number}/comments") as gate:
        shared.server.deliver(run.event())
        gate.reached()
        shared.server.deliver(shared.repo.run(pr, {"other": failure("xnnpack")}, "more").event())
        other, other_run = shared.red_pr()
        shared.server.deliver(other_run.event())
        # Another pull request has overtaken it, so it had its chance to start too early.
        eventually(lambda: other.notified)
        assert not pr.comments
    shared.settle()
    assert pr.notified == [ARM_ON_GITHUB, "@xnnpack-owner"]


def test_a_log_is_downloaded_once_even_across_a_restart(cluster):
    pr, run = cluster.red_pr()
    server = cluster.serve()
    server.deliver(run.event())
    cluster.settle()
    server.kill()
    server = cluster.serve()
    server.deliver(pr.event("reopened"))
    assert eventually(lambda: server.logged("reconciled"))[0]["failures"] == 1
    assert len(cluster.github.downloads) == 1


def test_a_slack_outage_is_retried_without_a_new_event(shared):
    pr, run = shared.red_pr()
    shared.settle()
    before = len(shared.arm.notified)
    shared.slack.fail("POST", "chat.postMessage", 500, times=2)
    shared.server.deliver(run.event())
    shared.settle()
    assert (pr.notified, shared.arm.notified[before:]) == ([ARM_ON_GITHUB], [ARM_ON_SLACK])


def test_failed_work_is_retried_with_backoff_then_listed_until_it_succeeds(cluster):
    server = cluster.serve(timings=QUICK | {"retries": [0.1, 0.3]})
    pr, run = cluster.red_pr()
    leak = {"message": f"No way for {cluster.github.token}"}
    cluster.github.fail("GET", f"/pulls/{pr.number}$", 403, times=None, body=leak)
    server.deliver(run.event())
    eventually(lambda: server.logged("still failing"))
    assert [entry["seconds"] for entry in server.logged("will retry")] == [0.1, 0.3]
    page = server.get("/").text
    assert f"example/project#{pr.number}" in page
    assert "pull-requests: read" in page
    assert cluster.github.token not in page + server.output
    assert "owner_router_failed_work 1.0" in server.get("/metrics").text

    cluster.github.heal()
    server.deliver(pr.event("reopened"))
    cluster.settle()
    assert pr.notified == [ARM_ON_GITHUB]
    assert "owner_router_failed_work 0.0" in server.get("/metrics").text


def test_missing_rules_are_ignored_and_broken_ones_reported_once(world):
    server = world.serve(timings=QUICK | {"retries": [0.1]})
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


def test_an_escalation_falls_due_without_any_event(shared):
    rules = RULES.replace("[arm-owner]", "[arm-owner]\n    escalate: {after: 2s, cc: [arm-lead]}")
    pr, run = shared.red_pr(shared.new_repo("example/impatient", rules))
    shared.server.deliver(run.event())
    eventually(lambda: "@arm-lead" in pr.notified)
    shared.settle()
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
    assert server.logged("Slack is off")

    server.kill()
    world.serve(**as_app, SLACK_REPOSITORIES="Example/Project", timings=QUICK | {"sweep": 1})
    prs = [world.red_pr(repo)[0] for repo in (stranger, world.repo)]
    eventually(lambda: all(pr.notified for pr in prs))
    world.settle()
    assert prs[0].comments[0].author == "owner-router[bot]"
    (message,) = world.arm.messages
    assert prs[1].html_url in str(message.blocks)
