"""An upgrade repeats no ping, even where it reads a log differently."""

import json
import zlib
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from tests.fakes import failed, passed
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, WRAPPER, XNN_LOG, log, reason, summary

# It has every field that the first release wrote.
FIRST = json.loads((Path(__file__).parents[1] / "fixtures/markers/v1.json").read_text())
RED = {"test-arm": failed(ARM_LOG)}


def as_the_first_release_wrote(post, rename=lambda job: job):
    marker, _, text = post.body.partition("\n")
    ledger = json.loads(zlib.decompress(b64decode(marker.split()[2])))
    ledger = {key: value for key, value in ledger.items() if key in FIRST}
    fields = {key for entry in FIRST["seen"] for key in entry}
    ledger["seen"] = [
        {key: entry[key] for key in fields & entry.keys()} | {"job": rename(entry["job"])}
        for entry in ledger["seen"]
    ]
    for account in ledger["accounts"].values():
        account.pop("cc", None)
    if incident := ledger.get("incident"):
        ledger["incident"] = {key: incident[key] for key in incident.keys() & FIRST["incident"]}
    packed = b64encode(zlib.compress(json.dumps(ledger).encode())).decode()
    post.body = f"<!-- owner-router:v1 {packed} -->\n{text}"


@pytest.fixture
def pr(world):
    """The first release saw only an exit code in the job, and pinged Arm for it."""
    pull = world.pull({"test-arm": failed(WRAPPER)})
    world.notify(pull)
    as_the_first_release_wrote(pull.comments[0])
    return pull


def test_a_better_reading_pings_nobody_again_then_or_at_the_next_push(world, pr):
    pr.run.job("test-arm").log = ARM_LOG
    assert reason(world.notify(pr), "arm") == "already_told"
    assert ("aten.abs.default" in summary(pr), "Flaky" in summary(pr)) == (True, False)
    world.push(pr, RED)
    world.notify(pr)
    assert (pr.notified, len(world.arm.messages)) == (ARM, 1)


def test_an_owner_whom_only_the_better_reading_finds_hears_at_the_next_push(world, pr):
    pr.run.job("test-arm").log = XNN_LOG
    for _ in range(2):
        assert reason(world.notify(pr), "xnnpack") == "reread"
    world.push(pr, {"test-arm": failed(XNN_LOG)})
    world.notify(pr)
    assert pr.notified == [*ARM, "@xnn-one"]


def test_a_rerun_or_another_job_on_the_same_commit_is_news_all_the_same(world, pr):
    pr.run.rerun(RED)
    pr.run.finish("other", failed(XNN_LOG))
    world.notify(pr)
    assert pr.notified == [*ARM, *ARM, "@xnn-one"]


def test_a_job_that_was_stored_under_its_run_s_own_name_is_seen_to_be_fixed(world, pr):
    as_the_first_release_wrote(pr.comments[0], lambda job: job.replace("pull", "Checks for #1"))
    world.push(pr, {"test-arm": passed()})
    pr.run.name = "Checks for #1, again"
    world.notify(pr)
    assert "Resolved" in summary(pr)


@pytest.mark.parametrize("state", ["open", "closed"])
def test_an_incident_stays_the_same_one_under_a_better_reading(world, state):
    world.play(
        {"test-arm": passed()}, *2 * [{"test-arm": failed(log((ARM_TEST, "KeyError: 'x'")))}]
    )
    (issue,) = world.issues
    as_the_first_release_wrote(issue)
    del world.repo.threads[world.health.number]
    issue.state = state
    for job in world.repo.jobs.values():
        job.log = job.log and ARM_LOG
    world.play(RED, RED)
    assert (world.issues, issue.state, world.pinged()) == ([issue], state, ARM)
