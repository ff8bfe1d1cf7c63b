"""Events that never arrived, and old records."""

import time

import pytest

from router.server import sweep
from tests.server.harness import ARM_ON_GITHUB, QUICK, eventually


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
        "router_watched": "at",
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
    assert "`arm-owner` is on it" in pr.comments[0].body
