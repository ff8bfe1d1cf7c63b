"""A break on main is one issue and one ping."""

import json

import pytest

from tests.fakes import cancelled, failed, passed, pending
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    LINT,
    LOST_RUNNER,
    QNN_TEST,
    WRAPPER,
    XNN_LOG,
    XNN_TEST,
    log,
    raised,
    summary,
    word,
)

RED = {"unittest": failed(ARM_LOG)}
GREEN = {"unittest": passed()}
TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1, in f\nKeyError: no kernel\n'


def test_two_red_runs_open_an_issue_that_names_the_commits(world):
    (green,) = world.play(GREEN)
    untested = world.repo.commit(message="Rework @someone's pass (#12)\n\nBody")
    (red,) = world.play(RED)
    assert world.issues == []
    world.play(RED, RED)

    (issue,) = world.issues
    assert (issue.notified, world.arm.notified) == (ARM, ["S00000ARM"])
    assert f"Last green: [{green[:7]}]" in issue.body
    assert f"First red: [{red[:7]}]" in issue.body
    # No clue points to either commit, so they are linked to and not listed.
    assert (f"/compare/{green}...{red}" in issue.body, untested in issue.body) == (True, False)
    assert f"#{issue.number}" in world.arm.messages[0].text
    assert issue.comments == []


@pytest.mark.parametrize(("comment", "pings"), [("/router mute arm", 1), ("Fixed, I hope", 2)])
def test_a_closed_issue_that_still_fails_a_day_later_pings_unless_muted(world, comment, pings):
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    issue.comment("arm-one", comment)
    issue.close(by="arm-one")
    world.clock.advance(days=2)
    world.play(RED)
    assert (issue.state, issue.notified) == ("open", ARM * pings)


def test_unfinished_runs_do_not_hide_the_red_ones_behind_them(world):
    for jobs in (GREEN, RED, RED, *[{"unittest": pending()}] * 6):
        world.trunk(jobs)
    world.follow()
    assert world.pinged() == ARM


def test_a_red_merge_that_nothing_has_looked_at_is_found_from_a_later_commit(world):
    world.pull(RED).close(merged=True)
    world.trunk({"docs": passed()})
    world.follow()
    assert [issue.notified for issue in world.issues] == [ARM]


@pytest.mark.parametrize(
    ("conclusion", "name"), [("startup_failure", None), ("failure", ".github/workflows/pull.yml")]
)
def test_a_workflow_that_cannot_start_is_a_break_until_it_starts_again(world, conclusion, name):
    world.play(GREEN)
    for _ in range(2):
        run = world.trunk({})
        run.forced_conclusion, run.name = conclusion, name
        world.follow()
    (issue,) = world.issues
    assert (issue.state, "could not start" in issue.body) == ("open", True)
    assert issue.notified
    world.play(RED)
    assert issue.state == "closed"


@pytest.mark.parametrize(
    "runs",
    [
        (RED, GREEN, RED),
        (RED, {"unittest": failed(XNN_LOG)}),
        2 * ({"unittest (unstable)": failed(ARM_LOG)},),
        2 * ({"test-arm": failed(WRAPPER)},),
        2 * ({"test-arm": failed(LOST_RUNNER)},),
        2 * ({"lint": failed(LINT)},),
    ],
)
def test_two_flakes_generic_lines_or_faults_open_none_nor_do_unstable_jobs_or_lint(world, runs):
    world.play(GREEN, *runs)
    assert (world.issues, world.pinged(), world.arm.messages) == ([], [], [])


def test_runs_that_prove_nothing_neither_break_a_streak_nor_close_it(world):
    nothing = [{"unittest": outcome} for outcome in (cancelled(), failed(LOST_RUNNER), pending())]
    world.play(GREEN, RED, *nothing, RED, *nothing)
    assert [issue.state for issue in world.issues] == ["open"]


def test_it_closes_when_green_and_reopens_when_the_cause_returns(world):
    world.play(GREEN, RED, RED, GREEN)
    (issue,) = world.issues
    assert issue.state == "closed"
    assert "resolved" in world.arm.messages[0].text
    _, red, _, _ = world.play(GREEN, RED, RED, RED)
    assert (world.issues, issue.state) == ([issue], "open")
    assert f"First red: [{red[:7]}]" in issue.body
    assert (issue.notified, issue.edit_mentions, len(world.arm.messages)) == (ARM * 2, [], 2)


def test_an_issue_closed_by_hand_stays_closed_until_the_next_break(world):
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    issue.close(by="maintainer")
    world.play(RED)
    assert issue.state == "closed"
    world.play(GREEN, RED, RED)
    assert (world.issues, issue.state) == ([issue], "open")


def test_a_late_event_changes_nothing(world):
    world.play(GREEN)
    slow = [world.trunk({"unittest": pending()}) for _ in range(2)]
    world.play(GREEN)
    for run in slow:
        run.finish("unittest", failed(ARM_LOG))
    done = world.cli("notify", "--commit", slow[1].commit.sha, "--send")
    assert (done.returncode, world.writes()) == (0, [])


def test_causes_that_begin_together_share_one_issue_per_team(world):
    slow = {"unittest": failed(ARM_LOG), "other": failed(XNN_LOG), "slow": pending()}
    world.play({name: passed() for name in slow})
    runs = [world.trunk(slow), world.trunk(slow)]
    world.notify()
    for run in runs:
        run.finish("slow", failed(log((f"{ARM_TEST}_slow", "KeyError: 'late'"))))
    world.notify()
    arm, xnn = sorted(world.issues, key=lambda issue: issue.title)
    assert (arm.notified, xnn.notified) == (ARM, ["@xnn-one"])
    assert "'late'" in arm.body


@pytest.mark.parametrize(
    "errors", [["OSError: disk is full"] * 3, ["KeyError: 'a'", "KeyError: 'b'", "KeyError: 'c'"]]
)
def test_a_mass_failure_is_one_issue_for_the_fallback_team(world, errors):
    world.rules("max_teams: 2")
    mass = {"unittest": failed(log(*zip((ARM_TEST, XNN_TEST, QNN_TEST), errors, strict=True)))}
    world.play(GREEN, mass, mass, mass)
    (issue,) = world.issues
    assert issue.notified == ["@infra-one"]
    assert "arm, qualcomm, xnnpack" in issue.body
    world.play(GREEN)
    assert issue.state == "closed"


def test_thousands_of_causes_stay_one_issue(world):
    many = log(*((f"{ARM_TEST}[{n}]", f"KeyError: '{word(n)}'") for n in range(1500)))
    world.play(GREEN, *3 * [{"unittest": failed(many)}])
    assert [issue.notified for issue in world.issues] == [ARM]


def test_the_pull_requests_that_meet_the_break_link_to_it_and_ping_nobody(world):
    world.github.creation_limits = {}
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    for _ in range(5):
        pr = world.pull(RED, base={})
        world.notify(pr)
        assert issue.html_url in summary(pr)
        assert pr.notified == []
    assert (issue.notified, len(world.arm.messages)) == (ARM, 1)


def test_an_issue_that_was_stored_despite_an_error_is_not_opened_again(world):
    world.github.fail("POST", "/issues$", after=True)
    world.play(GREEN, RED, RED, RED)
    assert len(world.issues) == len(world.arm.messages) == 1


def test_a_stranger_s_issue_with_a_copied_marker_counts_for_nothing(world):
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    issue.author = "stranger"
    world.play(RED)
    assert len(world.issues) == 2


def test_an_incident_can_be_acknowledged_and_is_otherwise_escalated(world):
    world.rules(arm="escalate: {after: 1h, cc: [arm-lead]}", xnnpack="escalate: {after: 1h}")
    both = {**RED, "other": failed(XNN_LOG)}
    world.play(both, both)
    arm, xnn = sorted(world.issues, key=lambda issue: issue.title)
    xnn.comment("xnn-one", "/router ack reverting")
    world.clock.advance(hours=2)
    world.play(both, both)
    assert (arm.notified, xnn.notified) == ([*ARM, "@arm-lead"], ["@xnn-one"])
    assert "is on it: `reverting`" in xnn.body


def test_incidents_can_be_turned_off(world):
    world.rules("incidents: false")
    world.play(GREEN, RED, RED)
    assert world.writes() == []


def test_a_fork_s_branch_called_main_is_not_trunk(world):
    for _ in range(2):
        world.pull(RED, fork="someone", branch="main")
    world.notify()
    assert world.writes() == []


def test_it_does_not_excuse_a_job_that_passes_on_trunk(world):
    world.play(*2 * ({**RED, "mac": passed()},))
    assert world.verdicts(world.pull({"mac": failed(ARM_LOG)}, base={})) == {ARM_TEST: "new"}


def test_jobs_with_different_last_greens_do_not_reopen_what_a_person_closed(world):
    both = {**RED, "mac": failed(ARM_LOG)}
    world.play({**GREEN, "mac": passed()}, {**GREEN, "mac": cancelled()}, both, both)
    (issue,) = world.issues
    issue.close(by="maintainer")
    world.play(both)
    assert (issue.state, issue.notified) == ("closed", ARM)


def test_a_change_of_code_owners_neither_resolves_nor_doubles_it(world):
    red = {
        "unittest": failed(log(("backends/transforms/test/test_fuse.py::test_a", "KeyError: 'x'")))
    }
    world.play(GREEN, red, red)
    world.repo.commit({"CODEOWNERS": "/backends/transforms @transforms-one @newcomer\n"})
    world.play(red)
    assert [issue.state for issue in world.issues] == ["open"]


def test_a_failure_that_teams_share_makes_one_issue(world):
    world.play({"test-arm-xnnpack": passed()}, *2 * [{"test-arm-xnnpack": failed(TRACEBACK)}])
    (issue,) = world.issues
    assert issue.notified == [*ARM, "@xnn-one"]
    assert issue.body.count("no kernel") == 1


def broken_by(world, author, suspect="backends/arm/ops.py"):
    """A red range of three commits, of which the middle one changes `suspect`."""
    world.play(GREEN)
    world.repo.commit({"docs/a.md": word(len(world.repo.commits))}, "Mend a link (#1)", "writer")
    changed = world.repo.commit({suspect: word(len(world.repo.commits))}, "Lower abs (#2)", author)
    red = {"unittest": failed(raised(ARM_TEST, "backends/arm/ops.py"))}
    world.trunk(red)
    world.trunk(red)
    return changed


def test_the_one_commit_that_touches_the_failing_file_comes_first_and_its_author_hears_once(world):
    world.catch_up_with_real_time()
    culprit = broken_by(world, "sam")
    (dry,) = json.loads(world.cli("notify", "--commit", "main", "--format", "json").stdout)[
        "incidents"
    ]
    assert (dry["number"], dry["teams"], dry["culprit"]) == (None, ["arm"], culprit)
    assert (len(dry["suspects"]), dry["suspects"][0]["commit"]) == (3, culprit)
    assert "backends/arm/ops.py" in dry["suspects"][0]["why"]
    for _ in range(2):
        world.github.requests.clear()
        world.follow()
    assert not any("/commits/" in request.path for request in world.github.requests)
    (issue,) = world.issues
    assert sorted(world.pinged()) == [*ARM, "@sam"]
    assert "no proof" in issue.body
    assert "/pull/2)" in issue.body


@pytest.mark.parametrize(
    ("author", "suspect"), [("dependabot[bot]", "backends/arm/ops.py"), ("sam", "core/graph.py")]
)
def test_a_bot_or_a_commit_that_is_only_suspect_is_named_but_not_mentioned(world, author, suspect):
    broken_by(world, author, suspect)
    world.follow()
    (issue,) = world.issues
    assert (issue.notified, f"`{author}`" in issue.body) == (ARM, True)


def test_a_wide_range_costs_a_bounded_number_of_requests_and_accuses_nobody(world):
    world.play(GREEN)
    for _ in range(60):
        world.repo.commit()
    world.repo.commit({"backends/arm/ops.py": "changed"}, author="sam")
    world.play(*2 * [{"unittest": failed(raised(ARM_TEST, "backends/arm/ops.py"))}])
    assert sum("/commits/" in request.path for request in world.github.requests) == 30
    assert world.pinged() == ARM


def test_a_commit_with_more_files_than_one_page_is_ranked_and_shields_the_others(world):
    world.catch_up_with_real_time()
    world.play(GREEN)
    huge = world.repo.commit({f"data/{n}.txt": "new" for n in range(300)})
    world.repo.commit({"backends/arm/ops.py": "changed"}, author="sam")
    for _ in range(2):
        world.trunk({"unittest": failed(raised(ARM_TEST, "backends/arm/ops.py"))})
    done = world.cli("notify", "--commit", "main", "--format", "json")
    (incident,) = json.loads(done.stdout)["incidents"]
    whys = {suspect["commit"]: suspect["why"] for suspect in incident["suspects"]}
    assert whys[huge] == "changes 300 files or more"
    assert incident["culprit"] is None


def test_a_generic_line_has_suspects_at_its_second_red_run_and_an_issue_at_its_third(world):
    world.catch_up_with_real_time()
    _, red, _ = world.play({"test-arm": passed()}, *2 * [{"test-arm": failed(WRAPPER)}])
    for number, due in ((None, False), (2, True)):
        done = world.cli("notify", "--commit", "main", "--send", "--format", "json")
        (incident,) = json.loads(done.stdout)["incidents"]
        assert (incident["number"], incident["due"], len(world.issues)) == (number, due, due)
        assert [suspect["commit"] for suspect in incident["suspects"]] == [red]
        world.trunk({"test-arm": failed(WRAPPER)})


def test_a_named_test_with_a_generic_message_is_a_break_at_its_second_run(world):
    world.play(GREEN, *2 * [{"unittest": failed(log((ARM_TEST, "RuntimeError: Test failure.")))}])
    assert world.pinged() == ARM
