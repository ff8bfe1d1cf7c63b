"""Each branch's part of the page in a real browser, after events have reached the server."""

from tests.fakes import failed, passed
from tests.notify.world import log
from tests.server.harness import RULES, failure
from tests.server.status.on_call import GREEN, RED

CALM = "Nothing is red or flaky"
FLAKE = {"flaky": failed(log(("backends/arm/test/test_ops.py::test_add", "AssertionError: 0.5")))}
LINT = {"lint": failed("core/a.py:1:1: F401 [*] `os` imported but unused\nFound 1 error.\n")}


def branches(on_call, **query):
    """The text of each branch's part, by its name."""
    return dict(
        zip(on_call.part(".branch h3 code", **query), on_call.texts(".branch"), strict=True)
    )


def flake(on_call, times=1):
    for _ in range(times):
        on_call.world.wait(minutes=1)
        on_call.tell(on_call.pull(FLAKE).run.rerun({"flaky": passed()}).event())


def test_each_branch_has_its_part_under_its_name(on_call):
    on_call.trunk(GREEN, RED, RED, branch="release/1.0")
    on_call.trunk(RED, RED, branch="experiment")
    on_call.trunk(GREEN)
    parts = branches(on_call)
    assert list(parts) == ["trunk", "release/1.0"]
    assert f"trunk (main) {CALM}" in parts["trunk"]
    for text in ("Red on release/1.0", "arm Waiting", f"#{on_call.issue.number}"):
        assert text in parts["release/1.0"]

    on_call.trunk(RED)
    assert len(on_call.look()) == 2
    release = on_call.page.locator(".branch", has_text="release/1.0")
    with on_call.page.expect_navigation():
        release.get_by_text("1 open failure").click()
    (row,) = on_call.texts("#failures tbody tr")
    assert f"{on_call.repo.full_name} release/1.0" in row
    assert "trunk" not in row

    on_call.trunk(GREEN, branch="release/1.0")
    assert CALM in branches(on_call)["release/1.0"]
    on_call.world.wait(days=8)
    assert list(branches(on_call)) == ["trunk"]


def test_the_tags_of_one_pattern_share_a_part(on_call):
    for tag, jobs in (("v1.0", GREEN), ("v1.1", RED), ("v1.2", RED)):
        on_call.world.wait(minutes=1)
        sha = on_call.repo.commit(author="lander[bot]")
        on_call.repo.tags[tag] = on_call.repo.commits[sha]
        on_call.tell(on_call.repo.run(sha, jobs, branch=tag).event())
    parts = branches(on_call)
    assert list(parts) == ["v[0-9]*"]
    assert "(v1.2)" in parts["v[0-9]*"]
    assert "2 times" in parts["v[0-9]*"]
    assert len(on_call.look()) == 1


def test_a_red_lint_job_is_red_on_trunk(on_call):
    on_call.trunk({"lint": passed()}, LINT)
    part = branches(on_call)["trunk"]
    assert ("Red on trunk" in part, CALM in part) == (True, False)


def test_a_rare_job_stays_red_and_its_silence_has_an_end(on_call):
    on_call.trunk({"weekly": passed()}, {"weekly": failure()}, workflow="weekly", event="schedule")
    assert f"rests while red ({on_call.moment(hours=4)})" in branches(on_call)["trunk"]
    on_call.world.wait(days=8)
    on_call.trunk(*[GREEN] * 3)
    part = branches(on_call)["trunk"]
    assert ("Red on trunk" in part, "arm Waiting" in part, CALM in part) == (True, True, False)


def test_with_incidents_off_no_branch_is_called_green(on_call):
    on_call.trunk(GREEN)
    on_call.trunk(GREEN, branch="nightly")
    on_call.rules(f"{RULES}incidents: false\n")
    on_call.trunk(RED, RED)
    (part,) = branches(on_call).values()
    assert ("incidents: false" in part, CALM in part) == (True, False)


def test_counts_follow_pull_requests_while_trunk_rests(on_call):
    flake(on_call, 3)
    assert "Flaky 3 times" in branches(on_call)["trunk"]
    flake(on_call)
    assert "Flaky 4 times" in branches(on_call)["trunk"]
    counts = []
    for _ in range(4):
        on_call.world.wait(minutes=1)
        on_call.pull({"docs": failure("xnnpack", "aten.cat.default")})
        counts += on_call.part("#standing td:has(.elsewhere) .hint")
    assert [count.partition(" in ")[0] for count in counts] == ["2 times", "3 times", "4 times"]


def test_a_flaky_test_leaves_with_its_issue_and_returns_if_it_fails_again(on_call):
    flake(on_call, 3)
    assert f"#{on_call.issue.number}" in branches(on_call)["trunk"]
    on_call.world.wait(minutes=1)
    on_call.issue.close(by="arm-owner")
    on_call.sweep()
    assert CALM in branches(on_call)["trunk"]
    flake(on_call)
    assert "Flaky 4 times" in branches(on_call)["trunk"]
    assert on_call.issue.state == "open"
    assert on_call.link(f"#{on_call.issue.number}", "#standing") == on_call.issue.html_url


def test_a_flaky_test_leaves_after_a_week_without_any_event(on_call):
    flake(on_call, 3)
    on_call.world.wait(days=7, minutes=1)
    assert CALM in branches(on_call)["trunk"]


def test_an_issue_that_is_closed_by_hand_shows_before_trunk_runs_again(on_call):
    on_call.trunk(GREEN, RED, RED)
    on_call.issue.close(by="arm-owner")
    on_call.sweep()
    assert "closed_by_hand until it fails a day later" in on_call.open(state="informed")
