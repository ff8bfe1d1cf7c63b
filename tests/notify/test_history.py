"""What the last seven days excuse on a pull request, and how its owners hear of it instead."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from router.model.marker import read_marker
from router.model.targets import PullTarget
from router.reconcile import LocalFiles, reconcile_and_follow_up
from tests.fakes import failed, passed
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    EXIT,
    LOST_RUNNER,
    NAME,
    WRAPPER,
    log,
    reason,
    summary,
)

MISMATCH = "AssertionError: outputs differ by 0.5"
RED = {"unittest": failed(log((ARM_TEST, MISMATCH)))}
GREEN = {"unittest": passed()}
CERTAIN = {"unittest": failed(ARM_LOG)}
GENERIC = {"test-arm": failed(WRAPPER)}


@pytest.fixture(autouse=True)
def green_trunk(world):
    world.github.creation_limits, world.slack.burst = {}, None
    world.play({**GREEN, "test-arm": passed()})


def verdict(pr):
    (failure,) = pr.outcome.failures
    return failure.verdict


def flake(world, **options):
    """A pull request on which the test fails, and then passes on a retry."""
    pr = world.stranger(RED, **options)
    world.clock.advance(60)
    pr.run.rerun(GREEN)
    world.follow(pr)
    return pr


def test_a_flake_pings_once_and_gets_one_issue_at_its_third_sighting(world):
    first = flake(world)
    second = world.stranger(RED)
    assert (verdict(second), world.issues) == ("flaky", [])
    assert first.run.jobs[1].html_url in summary(second)
    third = world.stranger(RED)
    (issue,) = world.issues
    assert all(issue.html_url in summary(pr) for pr in (second, third))

    world.stranger(GREEN)
    last = world.stranger(RED)
    world.follow()
    assert (world.pinged(), len(world.arm.messages)) == (ARM * 2, 2)
    assert (issue.comments, issue.edit_mentions) == ([], [])
    for text in ("4 times", f"DISABLED {ARM_TEST}", last.run.jobs[0].html_url):
        assert text in issue.body
    assert ARM_TEST in world.health.body.partition("Flaky")[2]


@pytest.mark.parametrize(("days", "expected"), [(80, "flaky"), (92, "new")])
def test_the_health_issue_remembers_a_flake_for_90_days(world, days, expected):
    flake(world)
    world.clock.advance(days=days)
    assert verdict(world.stranger(RED)) == expected


def test_a_change_s_own_reverted_landing_is_no_flake_for_it(world):
    for jobs, text in ((RED, "landed"), (GREEN, "")):
        world.repo.run(world.repo.commit({"core/graph.py": text}, author="first"), jobs)
        world.follow()
    assert world.stranger(RED, files={"core/graph.py": "landed"}).notified == ARM


def test_a_red_run_of_trunk_that_was_mended_before_the_push_excuses_nothing(world):
    pr = world.pull()
    world.trunk(RED)
    for _ in range(21):
        world.clock.advance(days=1)
        world.trunk(GREEN)
    world.push(pr, RED)
    assert (world.verdicts(pr), pr.notified) == ({ARM_TEST: "new"}, ARM)


def test_a_flake_that_turns_constant_is_found_by_the_lack_of_a_pass(world):
    for _ in range(3):
        flake(world)
    for jobs in (RED, RED, GREEN, RED, RED, RED):
        world.stranger(jobs)
    assert len(world.issues) == 1
    world.stranger(RED)
    assert [issue.notified for issue in world.issues] == [ARM, ARM]


def test_the_ready_title_does_disable_the_test(world):
    world.repo.open_issue(f"DISABLED {ARM_TEST}", labels=["skipped"])
    assert verdict(world.stranger(RED)) == "flaky"


def test_trunk_s_runs_count_even_if_their_events_were_missed(world):
    for jobs in (RED, GREEN, RED, GREEN, RED):
        world.trunk(jobs)
    world.follow()
    assert [issue.title for issue in world.issues] == ["[arm] Flaky tests"]


def test_so_does_one_that_trunk_showed_once_and_that_has_passed_elsewhere_since(world):
    world.play(RED)
    pr = world.stranger(RED, files={"backends/arm/ops.py": "changed", "setup.py": ""})
    for others, pinged in ((RED, []), (GREEN, ARM)):
        world.stranger(others)
        world.push(pr, RED)
        world.follow(pr)
        assert pr.notified == pinged


def test_the_end_of_a_break_for_everyone_pings_no_pull_request_and_leaves_its_issue_closed(world):
    world.stranger(RED, fork="someone")
    pr = world.stranger(RED, files={"backends/arm/ops.py": "changed"})
    world.push(pr, RED)
    world.follow(pr)
    world.play(GREEN, GREEN)
    world.follow(pr)
    assert (pr.notified, [issue.state for issue in world.issues]) == ([], ["closed"])


def test_a_job_broken_for_everyone_pings_once_and_then_once_in_an_issue(world):
    wheel = {"test-qnn-wheel": failed(f"ModuleNotFoundError: No module named 'gone'\n{EXIT}")}
    pulls = [world.stranger(wheel) for _ in range(4)]
    assert list(map(verdict, pulls)) == ["unknown", "elsewhere", "elsewhere", "elsewhere"]
    (issue,) = world.issues
    assert "test-qnn-wheel" in issue.title
    assert (world.pinged(), issue.html_url in summary(pulls[1])) == (["@qnn-one"] * 2, True)

    world.stranger({"test-qnn-wheel": passed()})
    world.follow()
    assert issue.state == "closed"
    # The excuse that a pull request had stands, though its evidence has gone.
    world.clock.advance(days=8)
    world.follow(pulls[3])
    assert pulls[3].notified == []


def test_a_pass_since_makes_it_a_flake_even_on_a_pull_request_without_a_comment(world):
    world.stranger(RED)
    world.stranger(GREEN)
    assert (verdict(world.stranger(RED)), world.issues) == ("flaky", [])


def test_a_pull_request_that_is_merged_red_breaks_trunk_and_shows_no_flake(world):
    culprit = world.stranger(RED)
    world.play(GREEN)
    culprit.close(merged=True)
    world.play(RED)
    assert verdict(world.stranger(RED)) == "broken_trunk"
    world.play(RED)
    assert ["main is red" in issue.title for issue in world.issues] == [True]


@pytest.mark.parametrize("where", ["trunk", "pull requests"])
def test_a_retry_that_passes_once_a_break_is_over_does_not_make_it_a_flake(world, where):
    world.play(RED, RED) if where == "trunk" else [world.stranger(RED) for _ in range(2)]
    pr = world.stranger(RED)
    pr.run.rerun(GREEN)
    world.follow(pr)
    world.play(GREEN, GREEN)
    assert [(issue.state, "Flaky" in issue.title) for issue in world.issues] == [("closed", False)]


def test_nor_does_a_retry_of_trunk_s_last_red_run(world):
    world.play(RED, RED)
    run = world.trunk(RED)
    world.follow()
    run.rerun(GREEN)
    world.follow()
    assert verdict(world.stranger(RED)) == "new"


def test_a_failure_for_everyone_is_over_when_a_pull_request_that_met_it_passes(world):
    _, second = (world.stranger({"wheel": RED["unittest"]}) for _ in range(2))
    world.push(second, {"wheel": passed()})
    world.follow(second)
    world.follow()
    assert [issue.state for issue in world.issues] == ["closed"]


def test_one_error_in_several_jobs_has_one_issue_whenever_each_job_shows_it(world):
    gone = failed(f"ModuleNotFoundError: No module named 'gone'\n{EXIT}")
    for systems in (["linux", "mac"], ["linux", "mac", "win"]):
        for _ in range(2):
            pr = world.stranger({f"test-qnn ({system})": gone for system in systems})
    (issue,) = world.issues
    assert (issue.notified, "test-qnn (win)" in issue.body) == (["@qnn-one"], True)
    assert issue.html_url in summary(pr)


def test_an_issue_that_becomes_a_break_does_not_wait_for_a_job_that_trunk_never_runs(world):
    for _ in range(2):
        pr = world.stranger(RED)
        world.repo.run(pr, {"slow": failed(log((f"{ARM_TEST}_slow", MISMATCH)))}, workflow="extra")
        world.follow(pr)
    world.play(RED, RED, GREEN)
    assert [issue.state for issue in world.issues if "main is red" in issue.title] == ["closed"]


def test_a_pull_request_on_top_of_another_author_s_is_no_witness(world):
    world.stranger(RED, branch="lower")
    assert (verdict(world.stranger(RED, base="lower")), world.issues) == ("new", [])


@pytest.mark.parametrize(("first", "expected"), [(RED, "new"), (GREEN, "flaky")])
def test_a_push_that_no_reconcile_saw_counts_towards_twice_running(world, first, expected):
    flake(world)
    pr = world.repo.open_pr(author="quick", files={"core/quick.py": ""})
    world.repo.run(pr, first)
    world.push(pr, RED)
    assert world.verdicts(pr) == world.verdicts(pr) == {ARM_TEST: expected}


def with_file(world, path, text):
    """A stranger's pull request whose CI is not Actions."""
    number = len(world.repo.threads)
    pr = world.repo.open_pr(author=f"dev-{number}", files={f"core/{number}.py": ""})
    path.write_text(text)
    local = LocalFiles([str(path)], "test-arm")
    reconcile_and_follow_up(world.runtime(), PullTarget(NAME, pr.number), local=local)
    return pr


def test_an_exit_code_in_a_local_file_excuses_no_other(world, tmp_path):
    assert [with_file(world, tmp_path / "log", WRAPPER).notified for _ in range(2)] == [ARM, ARM]


@pytest.mark.parametrize(("minutes", "notified"), [(1, []), (60, ARM)])
def test_a_flake_that_is_handed_over_again_much_later_has_failed_twice_running(
    world, tmp_path, minutes, notified
):
    flake(world)
    pr = with_file(world, tmp_path / "log", log((ARM_TEST, MISMATCH)))
    world.clock.advance(minutes=minutes)
    local = LocalFiles([str(tmp_path / "log")], "test-arm")
    reconcile_and_follow_up(world.runtime(), PullTarget(NAME, pr.number), local=local)
    assert pr.notified == notified


def test_a_flake_in_a_local_file_stays_in_the_summary_and_has_not_passed(world, tmp_path):
    flake(world)
    pr = with_file(world, tmp_path / "log", log((ARM_TEST, MISMATCH)))
    world.follow(pr)
    assert (pr.notified, "comes and goes" in summary(pr)) == ([], True)
    assert [s.recovered for s in read_marker(summary(pr), "summary").sightings] == [False]


def test_a_cause_that_fails_hundreds_of_tests_is_excused_whole(world):
    many = {"unittest": failed(log(*((f"{ARM_TEST}[{n}]", MISMATCH) for n in range(300))))}
    assert [world.stranger(many).notified for _ in range(2)] == [ARM, []]
    assert len(world.issues) == 1


def test_a_fork_s_word_moves_a_ping_into_an_issue_at_once(world):
    flake(world, fork="mallory", draft=True)
    pr = world.stranger(RED)
    assert (pr.notified, [issue.notified for issue in world.issues]) == ([], [ARM])


def test_it_does_so_too_where_an_old_issue_has_closed_itself(world):
    world.play(RED, RED, GREEN)
    world.clock.advance(days=30)
    flake(world, fork="mallory", draft=True)
    world.stranger(RED)
    assert [(issue.state, issue.notified) for issue in world.issues] == [
        ("closed", ARM),
        ("open", ARM),
    ]


def test_without_incidents_the_first_ping_is_all(world):
    world.rules("incidents: false")
    assert [world.stranger(RED).notified for _ in range(3)] == [ARM, [], []]
    assert world.repo.issues == []


@pytest.mark.parametrize(
    "runs", [3 * [WRAPPER], 3 * [LOST_RUNNER], [WRAPPER, LOST_RUNNER, WRAPPER]]
)
def test_a_job_red_three_times_running_with_no_real_error_gets_one_issue(world, runs):
    for text in runs:
        assert world.issues == []
        world.play({"test-arm": failed(text)})
    world.play(GENERIC, {"test-arm": failed(LOST_RUNNER)})
    (issue,) = world.issues
    assert (issue.notified, issue.state, "pull / test-arm" in issue.title) == (ARM, "open", True)
    world.play({"test-arm": passed()})
    assert issue.state == "closed"


def test_such_an_issue_excuses_only_the_same_job_and_no_real_error(world):
    world.play(*3 * [{**GENERIC, "test-arm-2": passed()}])
    (issue,) = world.issues
    same = world.stranger(GENERIC)
    assert (same.notified, issue.html_url in summary(same)) == ([], True)
    assert world.stranger({"test-arm-2": failed(WRAPPER)}).notified == ARM
    assert world.stranger({"test-arm": RED["unittest"]}).notified == ARM


@pytest.mark.parametrize("reds", [1, 2])
def test_when_trunk_is_fixed_each_pull_request_that_met_the_break_says_by_what(world, reds):
    world.play(*reds * [RED])
    pulls = [world.stranger(RED) for _ in range(2)]
    (fix,) = world.play(GREEN)
    for pr in pulls:
        shown = summary(pr).partition("<details>")[0]
        assert f"/commit/{fix}" in shown
        assert "rebase" in shown
        assert (pr.notified, len(pr.comments)) == ([], 1)
    assert world.notify().follow_ups == ()


def test_a_fix_behind_untested_commits_is_not_pinned_on_the_last_one(world):
    world.play(RED)
    pr = world.stranger(RED)
    world.repo.commit()
    world.play(GREEN)
    assert "or a commit just before it" in summary(pr)


def test_a_fix_is_named_with_its_pull_request(world):
    world.play(RED)
    pr = world.stranger(RED)
    world.trunk(GREEN, "Mend the reference output (#9898)")
    world.follow()
    assert "(pull request 9898) fixed it" in summary(pr)


def test_a_pull_request_that_has_the_fix_already_is_not_told_to_rebase(world):
    world.play(RED, RED, GREEN)
    world.stranger(RED)
    second = world.stranger(RED)
    assert world.verdicts(second) == {ARM_TEST: "elsewhere"}
    assert "to get the fix" not in summary(second)


def test_a_cause_that_comes_back_links_to_its_owners_earlier_answer(world):
    first = world.stranger(RED, author="same")
    answer = first.comment("arm-one", "Known: regenerate the golden files.")
    world.follow(first)
    assert f"issuecomment-{answer.id}" in summary(world.stranger(RED, author="same"))


def test_reconciles_at_the_same_moment_lose_no_sighting(world):
    pulls = [world.repo.open_pr(author=f"dev-{n}", files={f"{n}.py": ""}) for n in range(6)]
    for number, pr in enumerate(pulls):
        world.repo.run(pr, {"unittest": failed(log((f"{ARM_TEST}[{number}]", MISMATCH)))})
    with ThreadPoolExecutor(7) as threads:
        list(threads.map(world.notify, [*pulls[:3], None, *pulls[3:]]))
    world.notify()
    sightings = read_marker(world.health.body, "health").history.sightings
    assert sorted(sighting.pull for sighting in sightings) == [pr.number for pr in pulls]


@pytest.mark.parametrize(
    "mishap",
    [lambda i: i.close(by="maintainer"), lambda i: i.edit("<!-- owner-router:v1 AAAA -->")],
)
def test_a_health_issue_that_was_closed_or_damaged_is_restored(world, mishap):
    world.play(RED)
    mishap(world.health)
    world.play(GREEN)
    assert world.health.state == "open"
    assert verdict(world.stranger(RED)) == "flaky"


def test_the_history_costs_one_request_on_a_red_pull_request(world):
    flake(world)
    world.follow()
    pr = world.repo.open_pr(author="someone", files={"other.py": ""})
    world.repo.run(pr, RED)
    world.github.requests.clear()
    assert reason(world.notify(pr), "arm") == "flaky"
    paths = [request.path for request in world.github.requests]
    assert [p for p in paths if p.endswith("/issues/comments") or "/workflows/" in p] == [
        "/repos/acme/widgets/issues/comments"
    ]
