"""Events that never arrived, and old records."""

import time

from router.server import sweep
from tests.fakes import Clock
from tests.fakes.server import real_time
from tests.server.harness import ARM_ON_GITHUB, QUICK, eventually

SWEEPING = QUICK | {"sweep": 1}


def hello(repo):
    return "ping", {"repository": {"full_name": repo.full_name}}


def sweep_twice(server):
    """The second began after this call did."""
    before = len(server.logged("swept"))
    eventually(lambda: len(server.logged("swept")) >= before + 2)


def test_a_missed_run_is_caught_but_none_from_before_the_first_start(world):
    world.github.clock = Clock(real_time())
    world.github.clock.advance(minutes=-1)
    old, _ = world.red_pr()
    world.github.clock = real_time
    first = world.serve()
    first.deliver(hello(world.repo))
    first.kill()
    missed, run = world.red_pr()

    server = world.serve(timings=SWEEPING)
    eventually(lambda: missed.notified)
    sweep_twice(server)
    assert (old.notified, missed.notified) == ([], [ARM_ON_GITHUB])
    assert len(server.logged("reconciled")) == 1
    assert server.deliver(run.event()).text == "repeated\n"


def test_a_missed_command_and_a_missed_end_of_draft_are_caught(world):
    server = world.serve(timings=SWEEPING)
    (pr, run), (draft, draft_run) = world.red_pr(), world.red_pr(draft=True)
    server.deliver(run.event())
    server.deliver(draft_run.event())
    eventually(lambda: len(server.logged("reconciled")) >= 2)
    assert draft.notified == []

    command = pr.comment("arm-owner", "/router ack")
    draft.draft = False
    draft.touch()
    eventually(lambda: command.reactions and draft.notified)


def test_old_records_are_pruned_and_a_vanished_repository_is_forgotten(either):
    server = either.serve(timings=SWEEPING)
    server.deliver(("ping", {"repository": {"full_name": "example/deleted"}}))
    server.deliver(either.red_pr()[1].event())
    eventually(lambda: either.sql("SELECT 1 FROM router_watched"))
    (recent,) = either.sql("SELECT max(key) FROM router_memory")[0]
    long_ago = int(time.time()) - 100 * sweep.DAY
    aged = {
        "router_taken": "at",
        "router_watched": "at",
        "router_memory": "at",
        either.workflows: "created_at",
    }
    for table, column in aged.items():
        spare = f" WHERE key != '{recent}'" if table == "router_memory" else ""
        either.sql(f"UPDATE {table} SET {column} = {long_ago}{spare}")

    for table, column in aged.items():
        eventually(lambda: not either.sql(f"SELECT 1 FROM {table} WHERE {column} = {long_ago}"))  # noqa: B023
    assert either.sql(f"SELECT 1 FROM router_memory WHERE key = '{recent}'")
    eventually(lambda: server.logged("no longer swept"))
    eventually(lambda: either.sql("SELECT name FROM router_repositories") == [("example/project",)])


def test_a_missed_reply_is_caught_but_a_bystanders_comment_starts_nothing(world):
    server = world.serve(timings=SWEEPING)
    pr, run = world.red_pr()
    server.deliver(run.event())
    eventually(lambda: world.sql("SELECT 1 FROM router_repliers"))
    pr.comment("someone", "LGTM")
    sweep_twice(server)
    assert len(server.logged("reconciled")) == 1

    pr.comment("arm-owner", "Looking.")
    eventually(lambda: "`arm-owner` is on it" in pr.comments[0].body)
