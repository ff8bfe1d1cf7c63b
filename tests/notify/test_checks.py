"""The check runs and commit statuses of other CI, which count as jobs where `checks` names them."""

import pytest

from tests.fakes import passed
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, XNN_LOG, XNN_TEST, summary

FARM = "vendor / arm devices"


@pytest.fixture
def world(world):
    world.rules("checks: [vendor]\nretry: true")
    return world


@pytest.fixture(params=["check", "status"])
def report(request, world):
    return getattr(world.repo, request.param)


def paths(world):
    return [request.path for request in world.github.requests]


def test_a_red_check_beside_green_runs_pings_once_and_is_resolved(world, report):
    report(world.repo.head, FARM, "success")
    pr = world.pull({"unittest": passed()})
    report(pr, FARM, "failure", XNN_LOG)
    assert world.verdicts(pr) == world.verdicts(pr) == {XNN_TEST: "new"}
    assert pr.notified == ["@xnn-one"]
    assert not any("rerun" in path for path in paths(world))
    pr.push()
    report(pr, FARM, "success")
    assert (world.notify(pr).failures, "Resolved" in summary(pr)) == ((), True)


def test_one_that_passes_on_the_same_commit_is_no_longer_a_failure(world, report):
    pr = world.pull()
    report(pr, FARM, "failure", ARM_LOG)
    world.notify(pr)
    report(pr, FARM, "success")
    assert world.notify(pr).failures == ()


def test_without_the_key_none_is_read(world, report):
    world.rules()
    pr = world.pull({"unittest": passed()})
    report(pr, FARM, "failure", ARM_LOG)
    assert world.notify(pr).failures == ()
    assert [path for path in paths(world) if "/commits/" in path] == []
    assert len(paths(world)) == 4


def test_only_named_checks_count_and_never_those_of_actions(world, report):
    pr = world.pull()
    world.repo.run(pr, {"vendor": passed()}).job("vendor").conclusion = "failure"
    report(pr, "coverage", "failure", ARM_LOG)
    report(pr, "vendor / strict-gate", "failure", ARM_LOG)
    assert [failure.jobs for failure in world.notify(pr).failures] == [("pull / vendor",)]


@pytest.mark.parametrize(
    ("on_base", "on_newer", "verdict"),
    [
        (None, None, "unknown"),
        (XNN_LOG, None, "new"),
        (ARM_LOG, None, "broken_trunk"),
        (XNN_LOG, ARM_LOG, "broken_trunk"),
    ],
)
def test_a_check_s_baseline(world, on_base, on_newer, verdict):
    if on_base:
        world.repo.check(world.repo.head, FARM, "failure", on_base)
    world.repo.commit(message="One that the check skipped")
    pr = world.pull()
    if on_newer:
        world.repo.check(world.repo.commit(), FARM, "failure", on_newer)
    world.repo.check(pr, FARM, "failure", ARM_LOG)
    assert world.verdicts(pr) == {ARM_TEST: verdict}


def test_one_that_says_as_little_on_the_base_is_broken_there(world, report):
    report(world.repo.head, FARM, "failure", "Build #11 failed")
    pr = world.pull()
    report(pr, FARM, "failure", "Build #12 failed")
    assert world.verdicts(pr) == {FARM: "broken_trunk"}


@pytest.mark.parametrize(
    ("conclusion", "text", "notes", "found"),
    [
        ("failure", None, [], [("error", None, ("arm",))]),
        ("timed_out", "Still flashing", [], [("timeout", None, ("arm",))]),
        ("neutral", ARM_LOG, [], []),
        (None, None, [], []),
        ("failure", "1 test failed", [(".github", XNN_LOG)], [("test", XNN_TEST, ("xnnpack",))]),
        (
            "failure",
            "1 test failed",
            [(XNN_TEST.partition("::")[0], "Expected 3 outputs, got 2")],
            [("error", None, ("xnnpack",))],
        ),
    ],
)
def test_its_output_and_annotations_are_its_log(world, conclusion, text, notes, found):
    pr = world.pull()
    world.repo.check(pr, "vendor / arm" if not notes else "vendor", conclusion, text, notes)
    assert [(f.kind, f.test, f.teams) for f in world.notify(pr).failures] == found


def test_a_status_s_link_and_text_mention_nobody(world):
    pr = world.pull()
    world.repo.status(pr, FARM, "error", "Error: ask @victim").link = "https://a.example/) @victim"
    world.notify(pr)
    assert pr.notified == ARM


def test_a_token_that_cannot_read_them_is_a_problem(world):
    granted = {"actions": "read", "contents": "read", "pull_requests": "write", "issues": "write"}
    world.environment["GITHUB_TOKEN"] = world.github.add_token(kind="actions", permissions=granted)
    problems = " ".join(problem.message for problem in world.notify(world.pull()).problems)
    assert "`checks: read`" in problems
    assert "`statuses: read`" in problems


def test_a_check_that_stays_red_on_trunk_gets_an_issue_until_it_passes(world, report):
    def commit(result, text=None):
        world.clock.advance(60)
        report(world.repo.commit(), FARM, result, text)
        world.notify()
        return [issue.state for issue in world.issues]

    assert commit("success") == commit("failure", ARM_LOG) == []
    world.notify()
    assert world.issues == []
    assert commit("failure", ARM_LOG) == commit("failure", ARM_LOG) == ["open"]
    assert (commit("success"), world.pinged()) == (["closed"], ["@trunk-author", *ARM])
