"""What `find` hands to the `notify` jobs, and what they must read themselves."""

import random

import pytest
from msgspec import Raw

from router.action.snapshot import Snapshot
from tests.action.runner import SCHEDULE
from tests.action.scenes import GREEN, RED
from tests.fakes import failed
from tests.notify.world import ARM, XNN_LOG, summary

TAKEN = Snapshot(taken_at=1000, rules={"file": Raw(b'"teams"')})


@pytest.mark.parametrize(
    ("text", "now", "expected"),
    [
        (TAKEN.packed(), 1300, TAKEN),
        (TAKEN.packed(), 1301, Snapshot()),
        (TAKEN.packed()[:-8], 1000, Snapshot()),
        ("", 1000, Snapshot()),
    ],
)
def test_a_snapshot_counts_only_while_it_is_whole_and_new(text, now, expected):
    assert Snapshot.unpacked(text, now) == expected


def test_what_is_too_large_for_an_environment_variable_is_left_out():
    files = {"main": {random.Random(1).randbytes(100_000).hex(): ""}}
    packed = Snapshot(taken_at=1000, files=files, jobs=TAKEN.rules).packed()
    assert Snapshot.unpacked(packed, 1000) == Snapshot(taken_at=1000, jobs=TAKEN.rules)


def test_the_jobs_of_a_catch_up_ask_for_nothing_that_it_has_read(world, workflow):
    pulls = [world.pull(RED, author=f"dev-{number}") for number in range(4)]
    workflow.run(SCHEDULE, before_notify=world.github.requests.clear)
    assert all(pr.comments for pr in pulls)
    paths = [request.path for request in world.github.requests if request.method == "GET"]
    shared = ("/git/trees/", "/contents/", *(f"/runs/{pr.run.id}/" for pr in pulls))
    assert [p for p in paths if p.endswith("/issues") or any(part in p for part in shared)] == []
    # Each is asked for once, just before its first comment.
    assert [sum(p.endswith(f"/pulls/{pr.number}") for p in paths) for pr in pulls] == [1] * 4


def test_a_push_after_the_snapshot_holds_the_ping_back(world, workflow):
    pr = world.pull(RED)
    workflow.run(SCHEDULE, before_notify=lambda: world.push(pr, GREEN))
    assert pr.notified == []


def test_a_summary_that_another_job_has_written_since_is_not_set_back(world, workflow):
    pr, written = world.pull(RED), []

    def another_job():
        world.push(pr, {"unittest": failed(XNN_LOG)})
        workflow.run(pr.run.event())
        written.append(summary(pr))

    workflow.run(SCHEDULE, before_notify=another_job)
    assert ([summary(pr)], pr.notified) == (written, ["@xnn-one"])


def test_an_issue_that_another_job_has_opened_since_is_not_opened_again(world, workflow):
    run = [world.trunk(RED) for _ in range(2)][-1]
    workflow.run(SCHEDULE, before_notify=lambda: workflow.run(run.event()))
    assert world.pinged() == ARM
