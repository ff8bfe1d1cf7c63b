"""Comments and green runs that change nothing cost no request. The others still arrive."""

import pytest

from tests.fakes import passed, pending
from tests.server.harness import ARM_ON_GITHUB, RULES


def pinged(world, server, repo=None):
    pr, run = world.red_pr(repo)
    server.deliver(run.event())
    world.settle()
    assert pr.notified
    return pr


def test_a_bystanders_comment_and_its_edit_cost_no_request(either):
    server = either.serve()
    pr = pinged(either, server)
    either.github.requests.clear()

    comment = pr.comment("someone", "LGTM")
    assert server.deliver(comment.event()).text == "ignored\n"
    comment.edit("LGTM, thanks")
    assert server.deliver(comment.event("edited")).text == "ignored\n"
    either.settle()
    assert either.github.requests == []


@pytest.mark.parametrize("cc", ["Arm-Owner", "example/arm"])
def test_an_owners_plain_reply_is_heard_at_once(world, cc):
    world.github.team("example/arm", ["arm-owner"])
    repo = world.new_repo("example/replies", RULES.replace("[arm-owner]", f"[{cc}]"))
    server = world.serve()
    pr = pinged(world, server, repo)
    assert server.deliver(pr.comment("someone", "LGTM").event()).text == "ignored\n"

    reply = pr.comment("arm-owner", "Looking.")
    server.deliver(reply.event())
    world.settle()
    assert "`arm-owner` [replied]" in pr.comments[0].body


def test_a_command_counts_from_anyone_and_so_does_an_edit_that_removes_it(world):
    server = world.serve()
    pr = pinged(world, server)
    command = pr.comment("xnnpack-owner", "/router mute xnnpack")
    server.deliver(command.event())
    world.settle()
    assert command.reactions

    command.edit("Wrong thread, sorry")
    assert server.deliver(command.event("edited")).text == "queued\n"


def test_after_a_failed_reconcile_anyones_comment_tries_again(world):
    server = world.serve(timings={"retries": [3600]})
    pr = pinged(world, server)
    world.github.fail("GET", f"/issues/{pr.number}/comments", status=422, times=1)
    server.deliver(pr.event("ready_for_review"))
    world.settle()
    assert len(world.sql("SELECT 1 FROM router_repliers")) == 0

    assert server.deliver(pr.comment("someone", "Any news?").event()).text == "queued\n"
    assert pr.notified == [ARM_ON_GITHUB]


def test_a_green_run_costs_requests_only_where_its_workflow_was_red(world):
    server = world.serve()
    pr = pinged(world, server)
    world.github.requests.clear()
    server.deliver(world.repo.run(pr, {"docs": passed()}, "docs").event())
    world.settle()
    assert world.github.requests == []
    red = next(iter(world.repo.runs.values()))
    pr.push({"fix.py": ""})
    jobs = dict.fromkeys(red.newest_jobs(), passed())
    server.deliver(world.repo.run(pr, jobs, red.workflow).event())
    world.settle()
    assert "Resolved" in pr.comments[0].body


def test_the_green_jobs_of_an_approved_fork_s_first_run_are_no_news(world):
    server, pr = world.serve(), world.repo.open_pr(fork="someone")
    run = world.repo.run(pr, {}).rerun({"docs": passed(), "slow": pending()})
    assert server.deliver(run.job("docs").event()).text == "ignored\n"
