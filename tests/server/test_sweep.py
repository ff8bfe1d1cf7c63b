"""Events that never arrived, and old records."""

import time

import pytest

from router.server import run_scan, sweep
from tests.fakes import passed, pending
from tests.server.harness import ARM_ON_GITHUB, QUICK, RULES, eventually, failure


def hello(repo):
    return "ping", {"repository": {"full_name": repo.full_name}}


def test_a_missed_run_is_caught_but_none_from_before_the_first_start(world):
    old, _ = world.red_pr()
    world.clock.advance(minutes=1)
    first = world.serve()
    first.deliver(hello(world.repo))
    first.kill()
    missed, run = world.red_pr()

    server = world.serve()
    world.wait(minutes=31)
    assert (old.notified, missed.notified) == ([], [ARM_ON_GITHUB])
    assert len(server.logged("reconciled")) == 1
    assert server.deliver(run.event()).text == "repeated\n"


def test_a_missed_command_and_a_missed_end_of_draft_are_caught(world):
    server = world.serve()
    (pr, run), (draft, draft_run) = world.red_pr(), world.red_pr(draft=True)
    server.deliver(run.event())
    server.deliver(draft_run.event())
    world.settle()
    assert len(server.logged("reconciled")) >= 2
    assert draft.notified == []

    command = pr.comment("arm-owner", "/router ack")
    draft.draft = False
    draft.touch()
    world.wait(minutes=11)
    assert command.reactions and draft.notified


@pytest.mark.slow
def test_old_records_are_pruned_and_a_vanished_repository_is_forgotten(either_process):
    server = either_process.serve(timings=QUICK | {"sweep": 1})
    server.deliver(("ping", {"repository": {"full_name": "example/deleted"}}))
    server.deliver(either_process.red_pr()[1].event())
    eventually(lambda: either_process.sql("SELECT 1 FROM router_watched"))
    (recent,) = either_process.sql("SELECT max(key) FROM router_memory")[0]
    long_ago = int(time.time()) - 100 * sweep.DAY
    aged = {
        "router_taken": "at",
        "router_memory": "at",
        either_process.workflows: "created_at",
    }
    for table, column in aged.items():
        spare = f" WHERE key != '{recent}'" if table == "router_memory" else ""
        either_process.sql(f"UPDATE {table} SET {column} = {long_ago}{spare}")

    for table, column in aged.items():
        query = f"SELECT 1 FROM {table} WHERE {column} = {long_ago}"
        eventually(lambda query=query: not either_process.sql(query))
    assert either_process.sql(f"SELECT 1 FROM router_memory WHERE key = '{recent}'")
    eventually(lambda: server.logged("no longer swept"))
    eventually(
        lambda: either_process.sql("SELECT name FROM router_repositories") == [("example/project",)]
    )


def test_a_missed_reply_is_caught_but_a_bystanders_comment_starts_nothing(world):
    server = world.serve()
    pr, run = world.red_pr()
    server.deliver(run.event())
    world.settle()
    assert world.sql("SELECT 1 FROM router_repliers")
    pr.comment("someone", "LGTM")
    world.wait(minutes=21)
    assert len(server.logged("reconciled")) == 1

    pr.comment("arm-owner", "Looking.")
    world.wait(minutes=10)
    assert "`arm-owner` [replied]" in pr.comments[0].body


def test_a_command_that_a_missed_edit_added_is_caught(world, server):
    pr, run = world.red_pr()
    comment = pr.comment("arm-owner", "Hm.")
    world.clock.advance(60)
    server.deliver(run.event())
    world.settle()
    comment.edit("/router ack")
    world.wait(minutes=10)
    assert comment.reactions


def test_a_draft_that_was_red_for_months_pings_when_its_end_is_missed(world, server):
    pr, run = world.red_pr(draft=True)
    server.deliver(run.event())
    world.settle()
    world.clock.advance(days=60)
    world.wait()
    pr.draft = False
    pr.touch()
    world.wait(minutes=10)
    assert pr.notified == [ARM_ON_GITHUB]


def breaks(world):
    return [issue for issue in world.repo.issues if issue.notified]


@pytest.mark.parametrize("run_event", ["delivered", "lost", "before the first start"])
def test_a_pull_request_that_was_merged_red_is_caught_when_its_merge_is_missed(world, run_event):
    if run_event != "before the first start":
        world.serve().deliver(hello(world.repo))
    # Its author is on the team, so the team has not been pinged.
    pr, run = world.red_pr(author="arm-owner")
    if run_event == "delivered":
        world.server.deliver(run.event())
        world.settle()
    world.clock.advance(60)
    if run_event == "before the first start":
        world.serve().deliver(hello(world.repo))
    pr.close(merged=True)
    world.wait(minutes=15)
    assert [issue.notified for issue in breaks(world)] == [[ARM_ON_GITHUB]]


@pytest.mark.parametrize("ends_after_merge", [False, True])
def test_a_missed_outside_check_is_caught_on_a_merged_pull_request(world, ends_after_merge):
    world.repo.commit({"owners.yaml": f"{RULES}checks: [vendor]\n"})
    server = world.serve()
    server.deliver(hello(world.repo))
    pr = world.repo.open_pr(files={"core.py": "x = 1"})
    if ends_after_merge:
        pr.close(merged=True)
        server.deliver(pr.event("closed"))
        world.wait(minutes=15)
    world.repo.check(pr, "vendor farm", "failure", failure().log)
    if not ends_after_merge:
        pr.close(merged=True)
    world.wait(minutes=15)
    assert [issue.notified for issue in breaks(world)] == [[ARM_ON_GITHUB]]


def test_a_merge_whose_event_arrived_is_not_reconciled_again(world, server):
    pr = world.repo.open_pr()
    pr.close(merged=True)
    server.deliver(pr.event("closed"))
    world.wait(minutes=25)
    assert len(server.logged("reconciled")) == 1


@pytest.fixture
def bury(world, server, monkeypatch):
    """Adds runs that push the earlier ones beyond what two sweeps read of a lap."""
    monkeypatch.setattr(run_scan, "LAP_RUNS_PER_SWEEP", 100)
    server.deliver(hello(world.repo))

    def bury():
        # They seem to have ended before the first start, so they start no work.
        for _ in range(210):
            world.repo.run(world.repo.head, {"a": passed()}, "other").updated_at = long_ago
        world.clock.advance(hours=15)
        world.wait()

    long_ago = world.clock().replace(year=2000)
    return bury


def test_a_run_that_lasts_15_hours_is_caught_by_the_sweep_after_its_end(world, bury):
    pr = world.repo.open_pr()
    run = world.repo.run(pr, {"unittest": pending()})
    world.wait(minutes=10)
    bury()
    run.finish("unittest", failure())
    world.wait(minutes=10)
    assert pr.notified == [ARM_ON_GITHUB]


@pytest.mark.parametrize("sweeps_before", range(3))
def test_a_rerun_of_a_month_old_run_is_caught_within_a_lap(world, server, bury, sweeps_before):
    pr = world.repo.open_pr()
    run = world.repo.run(pr, {"unittest": passed()})
    server.deliver(run.event())
    bury()
    world.clock.advance(days=29)
    world.wait(minutes=10 * sweeps_before)
    run.rerun({"unittest": failure()})
    world.wait(minutes=30)
    assert pr.notified == [ARM_ON_GITHUB]


def test_a_run_that_was_heard_of_starts_nothing_once_its_event_is_forgotten(world, server):
    server.deliver(world.red_pr()[1].event())
    world.wait(hours=2)
    world.clock.advance(days=8)
    world.wait(minutes=20)
    assert len(server.logged("reconciled")) == 1


def test_a_start_after_ten_days_down_catches_up_at_once(world, server):
    server.deliver(hello(world.repo))
    world.wait(minutes=10)
    server.kill()
    pr, _ = world.red_pr()
    world.clock.advance(days=10)
    world.serve()
    assert pr.notified == [ARM_ON_GITHUB]


def test_a_lap_ends_where_github_s_listing_does(world, bury, monkeypatch):
    monkeypatch.setattr(run_scan, "LISTED_RUNS", 200)
    bury()
    world.github.requests.clear()
    world.wait(minutes=40)
    assert {request.query.get("page") for request in world.github.requests} == {None, "2"}
