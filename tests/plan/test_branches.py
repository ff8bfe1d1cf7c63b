"""When a watched branch gets an issue, whom that pings, and how the issue ends."""

import pytest
from msgspec.structs import replace

from router.model.history import HOUR
from router.model.incident import Ground
from router.plan.reasons import Reason
from tests.simulation.repository import COLLECTION, EXIT, LINT, LOST, Repository, fails

A, B = fails(), fails("arm/test_a.py::test_b")
FAILURES = {
    ".": [],
    "A": [A],
    "B": [B],
    "C": [fails("arm/test_a.py::test_c", "KeyError: c")],
    "X": [fails("xnn/test_b.py::test_x", "KeyError: x")],
    # A and 40 more tests in the same words, and A with a message of its own each time.
    "M": [A, *(fails(f"arm/test_a.py::test_{n}") for n in range(40))],
    **{str(n): [fails(error=f"OSError: /tmp/{'xyz'[n % 3] * n}")] for n in range(10)},
    "e": [EXIT],
    "l": [LOST],
    "n": [LINT],
    "c": [COLLECTION],
}
ISSUE = ["arm issue"]
# Other CI's results and a release branch follow the same rules as the default branch on Actions.
PLACES = [{}, {"handed": True}, {"branch": "release/1"}]


def play(script, job="test-arm", rules="", **options):
    return play_on(Repository(rules), script, job, **options)


def play_on(repository, script, job="test-arm", **options):
    """Each letter is a commit with one run. "h" waits five hours, "d" two days, "w" eight."""
    for letter in script:
        if letter in "hdw":
            repository.wait(hours={"h": 5, "d": 48, "w": 192}[letter])
        else:
            repository.commit({job: FAILURES[letter]}, **options)
    return repository


@pytest.mark.parametrize("place", PLACES, ids=str)
@pytest.mark.parametrize(
    ("script", "heard", "states"),
    [
        # In the same way: at the second run, or after four hours with no newer result.
        (".A", [], []),
        (".AA", ISSUE, ["open"]),
        ("AA", ISSUE, ["open"]),
        (".AAAAAAAAAAAAAAAAh", ISSUE, ["open"]),
        (".Ah", ISSUE, ["open"]),
        (".A.h", [], []),
        (".AX", [], []),
        # In any way: at the third run, or after a longer rest.
        (".12", [], []),
        (".123", ISSUE, ["open"]),
        (".12345678", ISSUE, ["open"]),
        (".ABC", ISSUE, ["open"]),
        (".ee", [], []),
        (".eee", ISSUE, ["open"]),
        (".lll", ISSUE, ["open"]),
        (".ele", ISSUE, ["open"]),
        (".nnn", ISSUE, ["open"]),
        (".eh", [], []),
        (".ed", ISSUE, ["open"]),
        # A rare job whose message varies is one break.
        (".1d2d3d4d", ISSUE, ["open"]),
        # A run that does not get as far neither ends a row of failures nor adds to it.
        (".AlA", ISSUE, ["open"]),
        (".AAl", ISSUE, ["open"]),
        (".AAcAA", ISSUE, ["open"]),
        # Only a run without the failure resolves it, and only a pass a job that is red in any way.
        (".AA.", ISSUE, ["resolved"]),
        (".AAX", ISSUE, ["resolved"]),
        (".eeeA", ISSUE, ["open"]),
        (".eeeAeee.", ISSUE, ["resolved"]),
        (".AAw", ISSUE, ["open"]),
        (".AAww", ISSUE, ["stopped"]),
        (".AAwwAA", ISSUE * 2, ["open"]),
        # Failures that began at another commit are another break, even in the same words.
        (".MM", ISSUE, ["open"]),
        (".AAMM", ISSUE * 2, ["open", "open"]),
        (".AAMMA", ISSUE * 2, ["open", "resolved"]),
        (".AA111", ISSUE * 2, ["resolved", "open"]),
        (".eeeXh", [*ISSUE, "xnn issue"], ["open", "open"]),
        (".eeeCC", ISSUE * 2, ["open", "open"]),
        # A return pings. From the second in a week it is flapping, until it is green for a week.
        (".AA.AA", ISSUE * 2, ["open"]),
        (".AA.A.AA", ISSUE * 2, ["open"]),
        (".AAA.AAA.AAA.AAA.AAA.AAA.", ISSUE * 2, ["flapping"]),
        (".eee.eee.eee.eee.", ISSUE * 2, ["flapping"]),
        (".AA.AA.AA.dd.", ISSUE * 2, ["flapping"]),
        (".AA.AA.AA.w", ISSUE * 2, ["resolved"]),
        (".AA.AA.AA.wAA", ISSUE * 3, ["open"]),
        (".AA.wAA.wAA.wAA", ISSUE * 4, ["open"]),
        # A known flake is listed at its third sighting, and is a break at the fourth run in a row.
        (".A.A.", [], []),
        (".M.M.", [], []),
        (".A.A.A.", ["arm list"], ["open"]),
        (".A.A.AAA", ["arm list"], ["open"]),
        (".A.A.AAAA", ["arm list", *ISSUE], ["open", "open"]),
    ],
)
def test_a_job_s_runs_decide(script, heard, states, place):
    repository = play(script, **place)
    repository.reconcile_branch()
    assert (repository.heard, repository.states) == (heard, states)


@pytest.mark.parametrize("place", PLACES, ids=str)
@pytest.mark.parametrize(
    ("before", "unseen", "after"),
    [
        (".AA", ".AA", ""),
        (".AA", ".A", ""),
        (".AA", ".A", "A"),
        (".AA", "A.A", "A"),
        (".AA", "AAA", ""),
        (".AA", ".BB", ""),
        (".eee", ".eee", ""),
        (".123", ".456", ""),
        (".AA.AA", ".AA", "."),
        (".AA.AA.AA", ".AA", "."),
    ],
)
def test_a_late_reconcile_comes_to_what_a_punctual_one_does(before, unseen, after, place):
    late, punctual = play(before, **place), play(before + unseen + after, **place)
    for index, letter in enumerate(unseen + after, 1):
        late.commit({"test-arm": FAILURES[letter]}, quiet=index < len(unseen), **place)
    assert (late.heard, late.states) == (punctual.heard, punctual.states)


@pytest.mark.parametrize(
    ("job", "script", "heard"),
    [
        ("lint", ".nnn", ["infra issue"]),
        ("build", ".eee", ["infra issue"]),
        ("build", ".lll", ["infra issue"]),
        ("unittest", ".123", ISSUE),
        ("unittest", ".AXC", ["infra issue"]),
        # That the job's issue has shown a test has told the test's own team nothing.
        ("unittest", ".AXAXAX", ["infra issue", "arm list"]),
        ("test-qnn", ".123", ["arm issue", "qnn issue"]),
        ("test (unstable)", ".AAAlll" + "w", []),
    ],
)
def test_a_job_that_is_red_in_any_way_goes_to_its_owners(job, script, heard):
    assert play(script, job).heard == heard


def test_a_standing_break_does_not_hide_another_team_s_varying_error():
    repository = play(".AA", "unittest")
    for word in ("one", "two", "three"):
        repository.commit({"unittest": [A, fails("xnn/test_b.py::test_x", f"OSError: {word}")]})
    assert repository.heard == [*ISSUE, "xnn issue"]


def test_an_exit_code_between_other_errors_is_no_flake():
    repository = play(".e1e2e3e4", quiet=True)
    repository.reconcile_branch()
    assert repository.heard == ISSUE


def test_a_marked_test_opens_no_issue_and_resolves_none():
    repository = play(".AA")
    repository.mark("DISABLED test_a", "skipped")
    repository.mark("DISABLED test_b", "skipped")
    for _ in range(4):
        repository.commit({"test-arm": [A, B]})
    assert (repository.heard, repository.states) == (ISSUE, ["open"])


@pytest.mark.parametrize("pushes", [6, 18])
def test_a_nightly_job_is_followed_through_any_number_of_pushes(pushes):
    repository = Repository()
    for night in ".AAAA":
        for _ in range(pushes):
            repository.commit({"unittest": []})
        repository.run({"nightly": FAILURES[night]})
        repository.wait(hours=23)
    assert (repository.heard, repository.states) == (ISSUE, ["open"])


def test_a_monthly_job_has_stopped_only_after_three_of_its_intervals():
    repository = Repository()
    for failures in ([], [], [A]):
        repository.wait(days=30)
        repository.run({"monthly": failures})
    for days, state in ((89, "open"), (2, "stopped")):
        repository.wait(days=days)
        assert repository.states == [state]


def test_runs_on_an_unchanged_commit_count_one_by_one():
    repository = Repository()
    for night in ".AA..AA":
        repository.run({"nightly": FAILURES[night]})
    assert (repository.heard, repository.states) == (ISSUE * 2, ["open"])
    repository.run({"nightly": []})
    assert not any(sighting.is_red_on_branch for sighting in repository.history.sightings)


@pytest.mark.parametrize(("late", "states"), [([A], ["open"]), ([], [])])
@pytest.mark.parametrize("handed", [False, True])
def test_an_older_run_that_ends_last_takes_its_own_place(late, states, handed):
    repository = play(".", handed=handed)
    first = repository.commit()
    run = repository.run({})
    repository.commit({"test-arm": [A]}, handed=handed)
    repository.run({"test-arm": late}, sha=first, run=run, handed=handed)
    assert repository.states == states
    assert [incident.first_red for incident in repository.incidents] == [first] * len(states)


@pytest.mark.parametrize(("hours", "heard"), [(0, []), (1, ISSUE)])
def test_a_result_that_is_handed_over_again_counts_only_as_a_later_build(hours, heard):
    repository = play(".A", handed=True)
    repository.wait(hours=hours)
    repository.run({"test-arm": [A]}, handed=True)
    assert repository.heard == heard


def test_nightly_results_for_an_unchanged_commit_show_that_the_job_has_not_stopped():
    repository = play(".A", handed=True)
    for _ in range(17):
        repository.wait(days=1)
        repository.run({"test-arm": [A]}, handed=True)
    assert (repository.heard, repository.states) == (ISSUE, ["open"])


@pytest.mark.parametrize(
    ("reason", "later", "heard", "state"),
    [
        ("completed", "AAh", ISSUE, "closed"),
        ("completed", "AA.", ISSUE, "closed"),
        ("completed", "Ad", ISSUE, "closed"),
        ("completed", "AdAA", ISSUE * 2, "open"),
        ("not_planned", "AdAA", ISSUE, "closed"),
        ("not_planned", "AA.AA", ISSUE * 2, "open"),
    ],
)
def test_a_person_s_closing_holds_for_a_day_or_if_not_planned_for_that_break(
    reason, later, heard, state
):
    repository = play(".AA")
    repository.close(*repository.issues, reason)
    play_on(repository, later)
    assert (repository.heard, repository.states) == (heard, [state])


def test_a_closing_from_an_earlier_release_holds_for_that_break():
    repository = play(".AA")
    ((number, (issue, ledger)),) = repository.issues.items()
    repository.issues[number] = issue, replace(ledger, reading=1)
    repository.close(number)
    assert play_on(repository, "dAA").heard == ISSUE


def test_each_branch_has_its_own_issue():
    repository = play(".AA")
    for _ in range(2):
        repository.commit({"test-arm": [A]}, branch="nightly")
    repository.commit({"test-arm": []})
    assert [incident.branch for incident in repository.incidents] == ["HEAD", "nightly"]
    assert (repository.heard, repository.states) == (ISSUE * 2, ["resolved", "open"])


def one_each(error):
    return [fails(f"{team}/test_a.py::test_a", error(team)) for team in ("arm", "qnn", "xnn")]


@pytest.mark.parametrize(
    ("rules", "jobs", "heard"),
    [
        ("", {"a": [A], "b": FAILURES["C"], "c": FAILURES["X"]}, [*ISSUE, "xnn issue"]),
        ("", {"test-arm-xnn": [fails("core/a.py::")]}, [*ISSUE, "xnn issue"]),
        ("max_teams: 2", {"a": one_each(lambda _: "OSError: full")}, ["infra issue"]),
        ("max_teams: 2", {"a": one_each(lambda team: f"KeyError: {team}")}, ["infra issue"]),
        ("", {"a": [fails(f"arm/t.py::t{n}", f"KeyError: {n}") for n in range(1500)]}, ISSUE),
    ],
)
def test_what_begins_together_pings_each_owner_once(rules, jobs, heard):
    repository = Repository(rules)
    for failing in (False, True, True, True):
        repository.commit({job: failures * failing for job, failures in jobs.items()})
    assert sorted(repository.heard) == heard
    repository.commit({job: [] for job in jobs})
    assert set(repository.states) == {"resolved"}


def test_a_rare_job_that_fails_on_an_open_break_s_first_red_commit_is_another_break():
    repository = Repository()
    repository.commit({"weekly": []})
    for letter in ".A":
        repository.commit({"test-arm": FAILURES[letter]})
    for jobs in ({}, {"weekly": [B]}):
        repository.run(jobs)
        repository.wait(hours=5)
    assert repository.heard == ISSUE * 2


@pytest.mark.parametrize(("error", "pings"), [("ImportError: gone", 1), ("AssertionError: off", 2)])
def test_a_slower_job_joins_the_break_that_its_commits_hold_only_by_a_telling_error(error, pings):
    repository = Repository()
    repository.commit({"test-arm": [], "slow": []})
    for _ in range(3):
        repository.commit({"test-arm": [fails(error=error)]})
    repository.run({"slow": [fails("arm/test_a.py::test_b", error)]})
    repository.wait(hours=5)
    assert repository.heard == ISSUE * pings


@pytest.mark.parametrize(
    ("script", "failure", "verdict"),
    [
        (".123", "4", "broken_trunk"),
        (".123", "B", "new"),
        (".111", "4", "new"),
        (".123.", "4", "new"),
    ],
)
def test_the_issue_for_a_message_that_varies_speaks_for_that_test_alone(script, failure, verdict):
    assert play(script).open({"test-arm": FAILURES[failure]}).verdicts == {verdict}


def test_one_go_package_s_issue_does_not_speak_for_another_s_test():
    one, other = (fails(f"{team}/parse_test.go::TestParse") for team in ("arm", "xnn"))
    repository = Repository()
    for failures in ([], [one], [one]):
        repository.commit({"go": failures})
    repository.open({"go": [one, other]})
    assert repository.heard == [*ISSUE, "xnn pull"]


def test_switching_on_opens_ten_issues_at_a_time():
    repository, failures = play("."), []
    for number in range(12):
        failures.append(fails(f"arm/test_a.py::test_{number}"))
        repository.commit({"test-arm": failures}, quiet=True)
    repository.commit({"test-arm": failures})
    assert len(repository.issues) == 10
    repository.wait(hours=1)
    assert len(repository.issues) == 12


@pytest.mark.parametrize(("script", "hours"), [(".A", 4), (".e", 36), (".A.A.A.A", 36)])
def test_a_silence_on_a_branch_says_when_it_ends(script, hours):
    repository = play(script)
    (decision,) = repository.lines["HEAD"].plan.silences.values()
    assert (decision.reason, decision.ends_at) == (
        Reason.TOO_FEW_RUNS,
        repository.now + hours * HOUR,
    )


def test_every_reason_either_pings_or_names_its_end():
    pinging = {"new_cause", "requested", "escalated", "likely_culprit", "assigned", "snooze_ended"}
    assert {reason.value for reason in Reason if not reason.silence} <= pinging
    assert all(reason.silence.until for reason in Reason if reason.silence)


def only_commit(repository):
    return repository.commit({"test-arm": [A]}, author="sam", pull=70)


def own_ci(repository):
    pull = repository.open({"test-arm": [A]}, author="sam")
    repository.commit()
    return repository.merge(pull), repository.commit()


def mended_before_its_merge(repository):
    pull = repository.open({"test-arm": [A]})
    repository.push(pull, {"test-arm": [B]})
    repository.merge(pull), repository.commit()


def merged_green(repository):
    repository.merge(repository.push(repository.open({"test-arm": [A]}), {"test-arm": []}))


def seen_without_it(repository):
    repository.open({"test-arm": [A]})
    only_commit(repository)


@pytest.mark.parametrize(
    ("story", "ground"),
    [
        (only_commit, Ground.ONLY_COMMIT),
        (own_ci, Ground.OWN_CI),
        (mended_before_its_merge, None),
        (merged_green, None),
        (seen_without_it, None),
        (lambda repository: repository.commit(), None),
    ],
)
def test_the_culprit_is_named_only_on_a_ground(story, ground):
    repository = play(".")
    story(repository)
    for _ in range(2):
        repository.commit({"test-arm": [A]})
    (incident,) = repository.incidents
    assert (incident.culprit and incident.ground) == ground
    assert (incident.author_to_tell, incident.culprit_handle) == (ground and "@sam", None)


@pytest.mark.parametrize("is_rerun", [False, True])
def test_a_resolved_issue_keeps_its_culprit_unless_that_commit_passed_after_all(is_rerun):
    repository = play(".Ah")
    (repository.run if is_rerun else repository.commit)({"test-arm": []})
    assert (repository.states, repository.incidents[0].culprit is None) == (["resolved"], is_rerun)


def test_the_author_is_not_told_again_when_the_same_break_reopens():
    repository = play(".AA")
    assert repository.incidents[0].culprit_handle
    repository.close(*repository.issues)
    play_on(repository, "dA")
    assert repository.heard == ISSUE * 2
    assert repository.incidents[0].culprit and not repository.incidents[0].culprit_handle


@pytest.mark.parametrize(("script", "is_named"), [(".lll", False), (".lle", False), (".eee", True)])
def test_no_commit_is_to_blame_for_a_lost_runner(script, is_named):
    assert [bool(incident.culprit) for incident in play(script).incidents] == [is_named]
