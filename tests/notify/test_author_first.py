"""What the author can fix is left to the author."""

import pytest

from tests.fakes import cancelled, failed, passed
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    QNN_TEST,
    RULES,
    XNN_LOG,
    XNN_TEST,
    log,
    raised,
    reason,
    summary,
)

RED = {"unittest": failed(ARM_LOG)}
SLIP = {"unittest": failed(raised(ARM_TEST, "core/graph.py"))}


def test_an_engineer_s_red_pushes_to_their_own_backend_mention_nobody(world):
    pr = world.pull(RED, author="arm-one", files={"backends/arm/ops.py": "new"})
    for error in ("ant", "bee", "cow"):
        world.push(pr, {"unittest": failed(log((ARM_TEST, f"KeyError: '{error}'")))})
        outcome = world.notify(pr)
    assert reason(outcome, "arm") == reason(outcome, "arm", "slack") == "own_team"
    assert (pr.notified, world.arm.messages) == ([], [])
    own = summary(pr).partition("For the author")[2]
    for text in (ARM_TEST, "`arm-two`", "/router ping arm", "/blob/main/owners.yaml"):
        assert text in own


@pytest.mark.parametrize("key", ["", "arm-two]\n    members: ["])
def test_a_member_of_a_listed_github_team_is_on_the_team(world, key):
    world.github.team("acme/arm", ["member"])
    world.repo.commit({"owners.yaml": RULES.replace("arm-two", f"{key}acme/arm")})
    assert reason(world.notify(world.pull(RED, author="member")), "arm") == "own_team"


def test_another_team_s_failure_still_pings_that_team(world):
    pr = world.pull({**RED, "other": failed(XNN_LOG)}, author="arm-one")
    world.notify(pr)
    assert pr.notified == ["@xnn-one"]


def test_an_error_raised_in_a_changed_file_pings_only_on_request_and_then_once(world):
    pr = world.pull(SLIP)
    assert reason(world.notify(pr), "arm") == "raised_in_change"
    assert pr.notified == []
    pr.comment("pr-author", "/router ping arm")
    world.notify(pr)
    assert "bad stride" in pr.comments[-1].body
    world.push(pr, SLIP)
    assert reason(world.notify(pr), "arm") == "already_told"
    world.push(pr, {"unittest": failed(raised(ARM_TEST, "core/graph.py", "KeyError: 'next'"))})
    assert reason(world.notify(pr), "arm") == "raised_in_change"
    assert (pr.notified, len(world.arm.messages)) == (ARM, 1)


def test_the_author_can_call_again_only_for_a_new_failure_and_up_to_the_limit(world):
    pr = world.pull(SLIP)
    for error, pings in (("ant", 1), ("ant", 1), ("bee", 2), ("cow", 3), ("doe", 3)):
        world.clock.advance(60)
        text = raised(ARM_TEST, "core/graph.py", f"KeyError: '{error}'")
        world.push(pr, {"unittest": failed(text)})
        assert reason(world.notify(pr), "arm") in ("raised_in_change", "already_told")
        pr.comment("pr-author", "/router ping arm")
        world.notify(pr)
        assert pr.notified == ARM * pings


def test_a_bot_s_pull_request_has_no_author_to_leave_it_to(world):
    pr = world.pull(SLIP, author="Copilot")
    world.notify(pr)
    assert pr.notified == ARM


def test_a_code_owner_s_own_failure_pings_none_of_the_other_code_owners(world):
    test = "backends/transforms/test/test_fuse.py::test_fuse"
    pr = world.pull({"unittest": failed(log((test, "KeyError: 'x'")))}, author="transforms-one")
    world.notify(pr)
    assert pr.notified == []


def test_one_cause_that_hits_several_teams_is_shown_once(world):
    tests = (ARM_TEST, XNN_TEST, QNN_TEST)
    pr = world.pull({"unittest": failed(log(*((t, "ImportError: no torch") for t in tests)))})
    world.notify(pr)
    assert sorted(pr.notified) == [*ARM, "@qnn-one", "@xnn-one"]
    assert summary(pr).count("no torch") == 1
    assert all(test in summary(pr) for test in tests)


def test_a_team_that_depends_on_a_self_contained_one_is_pinged_for_its_changes(world):
    world.rules(xnnpack="depends_on: [arm]")
    jobs = {"a": failed(XNN_LOG), "b": failed(log((QNN_TEST, "KeyError: 'q'"))), "c": passed()}
    pr = world.pull(jobs, files={"backends/arm/ops.py": "new"})
    assert reason(world.notify(pr), "qualcomm") == "outside_change"
    assert pr.notified == ["@xnn-one"]


def test_a_failure_is_merged_even_if_the_last_push_did_not_run_its_job(world):
    pr = world.pull({"unittest": failed(ARM_LOG)}, author="arm-one")
    world.follow(pr)
    world.push(pr, {"unittest": cancelled(), "docs": passed()})
    pr.close(merged=True)
    world.follow(pr)
    assert [issue.notified for issue in world.issues] == [ARM]
