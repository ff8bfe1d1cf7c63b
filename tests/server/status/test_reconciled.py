"""The page after real reconciles against the fake GitHub and Slack."""

import pytest

from tests.fakes import failed, passed, pending
from tests.notify.world import ARM_LOG, LOST_RUNNER, XNN_LOG, new_world, target_of
from tests.server.status.samples import ago, detail, listed, shown


@pytest.fixture
def scene():
    with new_world() as world:
        world.clock.now = ago(hours=3)
        yield world


def reconciled(store, scene, pr=None):
    outcome = scene.notify(pr)
    assert not outcome.problems
    store.record(target_of(pr), outcome, scene.clock())


def test_a_pull_request_from_its_first_ping_to_its_fix(store, scene):
    jobs = {"arm": failed(ARM_LOG), "xnnpack": failed(XNN_LOG), "docs": failed(LOST_RUNNER)}
    pr = scene.pull(jobs, base={"arm": passed(), "xnnpack": failed(XNN_LOG), "docs": passed()})
    reconciled(store, scene, pr)
    assert "arm Waiting GitHub Pinged" in detail(store, operator="aten.abs.default")
    assert "Not pinged Earns no ping already failing on trunk" in detail(store, team="xnnpack")
    assert "dev-infra Informed" in detail(store, verdict="infra")

    scene.clock.advance(minutes=20)
    pr.comment("arm-one", "/router ack arm looking into it")
    reconciled(store, scene, pr)
    assert "looking into it" in detail(store, state="acknowledged")
    assert "3 pings and 1 answer" in shown(store)
    assert "Time to answer 20m" in shown(store)

    scene.push(pr, {name: pending() for name in jobs})
    reconciled(store, scene, pr)
    scene.push(pr, jobs)
    reconciled(store, scene, pr)
    assert "First seen 2026-03-17 12:31 UTC" in detail(store, team="arm")

    scene.push(pr, {name: passed() for name in jobs})
    reconciled(store, scene, pr)
    assert listed(store) == []


def test_trunk_from_its_first_red_run_to_the_end_of_the_incident(store, scene):
    scene.trunk({"arm": passed()})
    scene.trunk({"arm": failed(ARM_LOG)})
    reconciled(store, scene)
    assert "too_few_runs" in detail(store)

    scene.trunk({"arm": failed(ARM_LOG)})
    reconciled(store, scene)
    page = detail(store)
    assert "arm Waiting GitHub Pinged" in page
    assert f"Issue #{scene.issues[0].number}" in page
    assert "First seen 2026-03-17 12:32 UTC" in page

    scene.trunk({"arm": passed()})
    reconciled(store, scene)
    assert listed(store) == []
    assert "2 pings" in shown(store)
