"""Watched branches, tags, outside checks and handed-over results, all through webhooks."""

import pytest

from router.reconcile import BranchTarget, LocalFiles, Runtime, reconcile
from tests.fakes import passed
from tests.server.harness import RULES, failure
from tests.server.test_buttons import click, clicks_in, press

FARM = "vendor / devices"


def issues(world):
    return [issue for issue in world.repo.issues if issue.title != "CI health"]


def push(world, outcome, branch="main", deliver=True):
    """A commit with a run. Returns the run."""
    world.wait(60)
    repo = world.repo
    repo.branches.setdefault(branch, repo.branches["main"])
    run = repo.run(repo.commit(branch=branch), {"unittest": outcome}, branch=branch)
    if deliver:
        world.server.deliver(run.event())
        world.settle()
    return run


def break_branch(world, branch):
    for outcome in (passed(), failure(), failure()):
        push(world, outcome, branch)
    return issues(world)[-1]


def test_each_watched_branch_has_its_own_issue(either):
    either.serve()
    release, trunk = break_branch(either, "release/1.0"), break_branch(either, "main")
    assert ("release/1.0" in release.title, "release/1.0" in trunk.title) == (True, False)
    assert len(either.sql("SELECT 1 FROM router_watched")) == 2
    push(either, passed(), "release/1.0")
    assert (release.state, trunk.state) == ("closed", "open")
    assert either.sql("SELECT number FROM router_watched") == [(trunk.number,)]


def test_a_branch_that_is_not_watched_gets_none(world, server):
    for _ in range(3):
        push(world, failure(), "experiment")
    assert world.repo.issues == []


def test_a_job_s_event_reaches_the_branch_of_a_run_that_is_known(world, server):
    push(world, failure(), "nightly")
    run = push(world, passed(), "nightly")
    server.deliver(run.rerun({"unittest": failure()}).job("unittest").event())
    world.settle()
    assert ["nightly" in issue.title for issue in issues(world)] == [True]


def test_one_red_run_of_a_branch_gets_its_issue_after_four_quiet_hours(world, server):
    push(world, failure(), "nightly")
    assert issues(world) == []
    world.wait(hours=4, minutes=5)
    assert len(issues(world)) == 1


def test_the_tags_of_one_pattern_share_an_issue(world, server):
    for tag, outcome in [("v1.0", failure()), ("v1.1", failure()), ("v1.2", passed())]:
        world.wait(60)
        sha = world.repo.commit()
        world.repo.tags[tag] = world.repo.commits[sha]
        server.deliver(world.repo.run(sha, {"wheels": outcome}, "release", branch=tag).event())
        world.settle()
    assert [(issue.state, bool(issue.notified)) for issue in issues(world)] == [("closed", True)]


def test_the_sweep_finds_a_branch_s_lost_runs(world, server):
    push(world, passed(), "nightly")
    for _ in range(2):
        push(world, failure(), "nightly", deliver=False)
    world.wait(minutes=15)
    assert len(issues(world)) == 1


@pytest.mark.parametrize("is_delivered", [True, False])
def test_a_command_on_a_branch_s_issue_is_obeyed(world, server, is_delivered):
    issue = break_branch(world, "release/1.0")
    comment = issue.comment(issue.notified[0].removeprefix("@"), "/router ack")
    if is_delivered:
        server.deliver(comment.event())
    world.wait(minutes=1 if is_delivered else 15)
    assert comment.reactions


def test_a_click_on_the_message_for_a_branch_s_issue_counts(world, server):
    issue = break_branch(world, "release/1.0")
    press(server, click(world, "ack"))
    world.settle()
    assert clicks_in(issue) == [("ack", "arm", "slack-user")]


def test_a_result_that_another_ci_handed_over_is_followed_up(world, server, tmp_path):
    (log := tmp_path / "job.log").write_text(failure().log)
    runtime = Runtime(environment=world.environment(), send=True, clock=world.clock)
    target, files = BranchTarget(world.repo.full_name), LocalFiles([str(log)], "devices")
    reconcile(runtime, target, local=files, commit=world.repo.commit())
    (health,) = world.repo.issues
    server.deliver(health.comments[0].event())
    world.wait(hours=4, minutes=5)
    assert len(issues(world)) == 1


@pytest.fixture(params=["check", "status"])
def report(request, world):
    world.repo.commit({"owners.yaml": f"{RULES}checks: [vendor]\n"})
    return getattr(world.repo, request.param)


@pytest.mark.parametrize("fork", [None, "stranger"])
def test_a_check_s_events_ping_and_resolve_a_pull_request(world, report, server, fork):
    pr = world.repo.open_pr(files={"core.py": "x = 1"}, fork=fork)
    server.deliver(report(pr, FARM, "failure", failure().log).event())
    world.settle()
    assert pr.notified
    pr.push()
    server.deliver(report(pr, FARM, "success").event())
    world.settle()
    assert "Resolved" in pr.comments[0].body


@pytest.mark.parametrize("branch", ["main", "nightly"])
def test_a_check_s_events_open_an_issue_for_a_branch(world, report, server, branch):
    world.repo.branches["nightly"] = world.repo.branches["main"]
    for _ in range(2):
        world.wait(60)
        sha = world.repo.commit(branch=branch)
        server.deliver(report(sha, FARM, "failure", failure().log).event())
        world.settle()
    assert [branch in issue.title for issue in issues(world)] == [True]


def test_a_slow_check_s_event_leads_to_its_commit_however_old(world, report, server):
    for _ in range(2):
        world.wait(60)
        sha, *_ = [world.repo.commit() for _ in range(35)]
        server.deliver(report(sha, FARM, "failure", failure().log).event())
        world.settle()
    assert len(issues(world)) == 1


def test_a_check_that_the_rules_do_not_name_costs_one_request(world, report, server):
    pr = world.repo.open_pr(files={"core.py": "x = 1"})
    world.github.requests.clear()
    server.deliver(report(pr, "coverage", "failure").event())
    world.settle()
    assert len([request for request in world.github.requests if "/contents/" in request.path]) == 1
    assert (len(world.github.requests) <= 2, pr.comments) == (True, [])


def test_the_sweep_finds_a_check_whose_event_was_lost(world, report, server):
    pr = world.repo.open_pr(files={"core.py": "x = 1"})
    server.deliver(pr.event("opened"))
    world.wait(60)
    report(pr, FARM, "failure", failure().log)
    world.wait(minutes=15)
    assert pr.notified
