"""What excuses a failure on a pull request, and what ends each excuse."""

import pytest

from router.model.history import DAY, Flake, History
from router.model.ledger import Ledger
from router.model.marker import MAX_MARKER, read_marker, write_marker
from tests.simulation.repository import EXIT, LINT, LOST, Repository, fails

A = fails()
RED, GREEN = {"test-arm": [A]}, {"test-arm": []}
CERTAIN = {"test-arm": [fails(error="ImportError: no name")]}
GENERIC = {"test-arm": [EXIT]}
PULL, ISSUE, LIST = "arm pull", "arm issue", "arm list"
SAME = {"author": "sam"}


def repository(rules=""):
    made = Repository(rules)
    made.commit(GREEN)
    return made


def flake(r, jobs=RED, **options):
    return r.rerun(r.open(jobs, **options), {job: [] for job in jobs})


def many(team, count):
    return {"test-arm": [fails(f"{team}/test_a.py::test_{n:03}") for n in range(count)]}


def landed_and_reverted(r, red_runs=1):
    for _ in range(red_runs):
        r.commit(RED, files=["core/graph.py"])
    r.commit(GREEN, files=["core/graph.py"])


# What came before, the pull request's jobs and options, and its verdict.
EVIDENCE = {
    "nothing": (lambda r: None, RED, {}, "new"),
    "a pass on a retry": (flake, RED, {}, "flaky"),
    "a flake with another cause": (flake, CERTAIN, {}, "new"),
    "a flake of the same author": (lambda r: flake(r, **SAME), RED, SAME, "new"),
    "a flake beside the same file": (
        lambda r: flake(r, files=["core/a.py"]),
        RED,
        {"files": ["core/a.py"]},
        "new",
    ),
    "a flake into another branch": (lambda r: flake(r, branch="release/1"), RED, {}, "new"),
    "a flake of 80 days ago": (lambda r: (flake(r), r.wait(days=80)), RED, {}, "flaky"),
    "a flake of 92 days ago": (lambda r: (flake(r), r.wait(days=92)), RED, {}, "new"),
    "the same author's old flake": (lambda r: (flake(r, **SAME), r.wait(days=9)), RED, SAME, "new"),
    "a flake shown by independent changes, long ago": (
        lambda r: (r.open(RED), r.open(GREEN), r.open(RED), r.wait(days=80)),
        RED,
        {},
        "flaky",
    ),
    "a flaky exit code of long ago": (
        lambda r: (flake(r, GENERIC), r.wait(days=9)),
        GENERIC,
        {},
        "new",
    ),
    "another's failure": (lambda r: r.open(RED), RED, {}, "elsewhere"),
    "another's failure, and a pass": (lambda r: (r.open(RED), r.open(GREEN)), RED, {}, "flaky"),
    "another's failure, and a run that failed other tests": (
        lambda r: (r.open(RED), r.open({"test-arm": [fails("arm/test_a.py::test_b")]})),
        RED,
        {},
        "flaky",
    ),
    "another's failure of six days ago": (
        lambda r: (r.open(RED), r.wait(days=6)),
        RED,
        {},
        "elsewhere",
    ),
    "another's failure of eight days ago": (
        lambda r: (r.open(RED), r.wait(days=8)),
        RED,
        {},
        "new",
    ),
    "another's exit code, and a pass": (
        lambda r: (r.open(GENERIC), r.open(GREEN)),
        GENERIC,
        {},
        "new",
    ),
    "another's certain error, and a pass": (
        lambda r: (r.open(CERTAIN), r.open(GREEN)),
        CERTAIN,
        {},
        "new",
    ),
    "two others' certain errors, and passes": (
        lambda r: [r.open(jobs) for jobs in (CERTAIN, GREEN, CERTAIN, GREEN)],
        CERTAIN,
        {},
        "flaky",
    ),
    "an engineer's own mistake": (lambda r: r.open(RED, author="arm-1"), RED, {}, "new"),
    "an engineer's own mistake, since mended": (
        lambda r: r.push(r.open(RED, files=["arm/ops.py"]), GREEN),
        RED,
        {},
        "new",
    ),
    "one red run of trunk": (landed_and_reverted, RED, {}, "flaky"),
    "its own first landing": (landed_and_reverted, RED, {"files": ["core/graph.py"]}, "new"),
    "one red run of trunk, long ago": (
        lambda r: (landed_and_reverted(r), r.wait(days=8)),
        RED,
        {},
        "new",
    ),
    "a break of trunk that is over": (lambda r: landed_and_reverted(r, 2), RED, {}, "new"),
    "a break of trunk that came back once": (
        lambda r: (landed_and_reverted(r, 2), landed_and_reverted(r)),
        RED,
        {},
        "new",
    ),
    "a quick fix of a certain error": (
        lambda r: (r.commit(CERTAIN), r.commit(GREEN)),
        CERTAIN,
        {},
        "new",
    ),
    "its first landing, whose revert went untested": (
        lambda r: (r.commit(RED, files=["core/a.py"]), r.commit(), r.commit(GREEN)),
        RED,
        {"files": ["core/a.py"]},
        "new",
    ),
    "a red trunk": (lambda r: r.commit(RED), RED, {}, "broken_trunk"),
    "a red release branch": (
        lambda r: [r.commit(RED, branch="release/1") for _ in "ab"],
        RED,
        {},
        "new",
    ),
    "a flake that trunk has failed once": (lambda r: (flake(r), r.commit(RED)), RED, {}, "flaky"),
    "a flake that has broken trunk": (
        lambda r: (flake(r), r.commit(RED), r.commit(RED)),
        RED,
        {},
        "broken_trunk",
    ),
    "the same 300 tests": (lambda r: r.open(many("arm", 300)), many("arm", 300), {}, "elsewhere"),
}


@pytest.mark.parametrize("name", EVIDENCE)
def test_only_independent_evidence_excuses(name):
    story, jobs, options, verdict = EVIDENCE[name]
    story(r := repository())
    pull = r.open(jobs, **options)
    pings = [ping for ping in r.pings if ping.number == pull.number]
    assert (pull.verdicts, len(pings)) == ({verdict}, verdict == "new")


@pytest.mark.parametrize(("team", "heard"), [("xnn", "xnn pull"), ("arm", PULL)])
def test_five_tests_do_not_excuse_two_hundred_with_the_same_message(team, heard):
    flake(r := repository(), many("arm", 5))
    r.open({"test-arm": [*many("arm", 5)["test-arm"], *many(team, 205)["test-arm"][5:]]})
    assert r.heard == [PULL, heard]


@pytest.mark.parametrize(("mended", "verdict"), [("before", "new"), ("after", "broken_trunk")])
def test_a_red_run_after_the_base_excuses_only_until_the_job_passes(mended, verdict):
    r = repository()
    pull = r.open(None)
    r.commit(RED)
    r.wait(hours=1)
    if mended == "after":
        r.push(pull, RED, quiet=True)
    for _ in range(21):
        r.commit(GREEN)
        r.wait(days=mended == "before")
    r.push(pull, RED) if mended == "before" else r.reconcile_pull(pull)
    assert pull.verdicts == {verdict}


@pytest.mark.parametrize("again", ["push", "rerun"])
@pytest.mark.parametrize(
    ("witnesses", "files", "pinged"),
    [
        ([flake], None, True),
        ([lambda r: r.open(RED)], None, True),
        ([lambda r: r.push(r.open(RED), GREEN)], None, True),
        ([flake, flake], None, False),
        ([flake, flake], ["arm/ops.py", "core/a.py"], True),
        ([flake, flake, lambda r: r.wait(days=8)], None, True),
        ([lambda r: flake(r, **SAME)] * 2, None, True),
        ([lambda r: r.open(RED)] * 2, ["arm/ops.py", "core/a.py"], False),
        ([lambda r: r.commit(RED)], None, False),
    ],
)
def test_a_failure_that_shows_twice_running_is_the_pull_request_s(witnesses, files, pinged, again):
    r = repository()
    for story in witnesses:
        story(r)
    pull = r.open(RED, files=files)
    assert pull.number not in [ping.number for ping in r.pings]
    getattr(r, again)(pull, RED)
    r.reconcile_pull(pull)
    assert [ping.number for ping in r.pings].count(pull.number) == pinged


def test_a_pass_between_two_failures_is_not_twice_running():
    flake(r := repository())
    pull = r.open(RED)
    r.push(pull, GREEN), r.push(pull, RED)
    assert PULL not in r.heard[1:]


def test_an_excuse_stands_for_its_attempt_when_the_evidence_has_aged():
    r = repository()
    r.open(RED)
    pull = r.open(RED)
    r.wait(days=8)
    assert (r.reconcile_pull(pull).verdicts, r.heard) == ({"elsewhere"}, [PULL, ISSUE])


@pytest.mark.parametrize(
    ("runs", "heard"),
    [
        ("RRR", []),
        ("RRRR", [ISSUE]),
        ("RR.RR", []),
        ("R" * 16, [ISSUE]),
        ("RRRR.RRRR", [ISSUE] * 2),
    ],
)
def test_a_flake_that_fails_four_times_running_is_a_break(runs, heard):
    r = repository()
    for _ in range(3):
        flake(r)
    for letter in runs:
        r.open(RED if letter == "R" else GREEN)
        r.reconcile_branch()
    assert r.heard == [PULL, LIST, *heard]


@pytest.mark.parametrize(
    ("runs", "heard"), [("TTRR", [ISSUE]), ("RRTT", [ISSUE]), ("RTRT", [ISSUE]), ("RR.TT", [])]
)
def test_pull_requests_count_as_runs_of_a_flake_s_row_unless_a_pass_followed(runs, heard):
    """R is a pull request that fails it, "." one that passes, and T a commit that fails it."""
    r = repository()
    for _ in range(3):
        flake(r)
    for letter in runs:
        r.commit(RED) if letter == "T" else r.open(RED if letter == "R" else GREEN)
    r.reconcile_branch()
    assert r.heard == [PULL, LIST, *heard]


@pytest.mark.parametrize(
    ("runs", "heard", "states"),
    [
        ("RR", [PULL, ISSUE], ["open"]),
        ("RRRRR", [PULL, ISSUE], ["open"]),
        ("RR.", [PULL, ISSUE], ["resolved"]),
        ("RR.RR", [PULL, ISSUE, PULL, ISSUE], ["open"]),
        ("RRw", [PULL, ISSUE], ["open"]),
        ("RRw.", [PULL, ISSUE], ["resolved"]),
        ("RRww", [PULL, ISSUE], ["stopped"]),
    ],
)
def test_a_failure_on_unrelated_pull_requests_has_its_issue_until_the_job_passes(
    runs, heard, states
):
    r = repository()
    for letter in runs:
        r.wait(days=8) if letter == "w" else r.open({"wheel": [A] * (letter == "R")})
        r.reconcile_branch()
    assert (r.heard, r.states) == (heard, states)


@pytest.mark.parametrize(
    ("runs", "heard", "states"),
    [
        ("LL", [], []),
        ("LLLLLL", ["infra issue"], ["open"]),
        ("LLL.", ["infra issue"], ["resolved"]),
        ("LL.LL", [], []),
        ("LrLL", [], []),
        ("LLLTTT", ["infra issue", ISSUE], ["open"]),
        ("TTTLLL", [ISSUE], ["open"]),
        ("LLTw", [ISSUE], ["open"]),
    ],
)
def test_a_runner_fault_that_no_chat_hears_of_gets_an_issue_when_it_lasts(runs, heard, states):
    """L is a pull request with the fault, r one whose re-run passes, and T a commit with it."""
    r, lost = repository(), {"wheel-arm": [LOST]}
    stories = {
        "L": lambda: r.open(lost),
        "r": lambda: flake(r, lost),
        "T": lambda: r.commit(lost),
        "w": lambda: r.wait(days=2),
        ".": lambda: (r.open({"wheel-arm": []}), r.reconcile_branch()),
    }
    for letter in runs:
        stories[letter]()
    assert (r.heard, r.states) == (heard, states)


def test_that_issue_becomes_the_break_s_when_trunk_turns_red():
    r = repository()
    r.open(RED), r.open(RED), r.commit(RED), r.commit(RED)
    assert (r.heard, [incident.kind for incident in r.incidents]) == ([PULL, ISSUE], ["trunk"])
    r.commit(GREEN)
    assert r.states == ["resolved"]


def test_one_error_in_several_jobs_has_one_issue():
    r, gone = repository(), fails("core/a.py::", "ModuleNotFoundError: gone")
    for systems in ("ab", "ab", "abc", "abc"):
        r.open({f"wheel-arm ({system})": [gone] for system in systems})
    assert r.states == ["open"]


def test_at_most_ten_such_issues_open_in_a_day_and_the_rest_follow():
    r = repository()
    jobs = {"test-arm": [fails(f"arm/test_a.py::test_{n}", f"KeyError: {n}") for n in range(14)]}
    r.open(jobs, draft=True), r.open(jobs, draft=True)
    assert len(r.issues) == 10
    # With no room for an issue, a sighting that pinged nobody excuses nothing.
    r.open({"wheel": [A]}, draft=True)
    assert r.open({"wheel": [A]}).verdicts == {"unknown"}
    r.wait(hours=31)
    assert len(r.issues) == 14


def test_a_break_that_three_pull_requests_have_met_need_not_wait_for_a_second_run():
    r = repository()
    r.commit(RED)
    assert [len(r.open(RED) and r.issues) for _ in range(3)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "on_trunk", "heard"),
    [
        ({"author": "arm-1"}, {}, [ISSUE]),
        ({"files": ["arm/ops.py"]}, {}, [ISSUE]),
        ({"draft": True}, {}, [ISSUE]),
        ({"author": "arm-1"}, RED, [ISSUE]),
        ({"author": "arm-1"}, GREEN, []),
        ({"author": "arm-1", "branch": "release/1"}, {}, [ISSUE]),
        ({}, {}, [PULL]),
        ({}, RED, [PULL]),
    ],
)
def test_a_failure_that_is_merged_unheard_is_a_break_at_once(options, on_trunk, heard):
    r = repository()
    merge = r.merge(r.open(RED, **options), on_trunk)
    assert r.heard == heard
    assert [(i.culprit, i.ground) for i in r.incidents] == [(merge, "own_ci")] * (heard == [ISSUE])


@pytest.mark.parametrize(("failure", "heard"), [(A, ISSUE), (EXIT, ISSUE), (LINT, ISSUE)])
def test_so_is_one_that_is_merged_before_the_bot_looks(failure, heard):
    r = repository()
    r.merge(r.push(r.open(None), {"test-arm": [failure]}, quiet=True))
    assert (r.heard, r.states) == ([heard], ["open"])
    assert r.open({"test-arm": [failure]}).verdicts == {"broken_trunk"}
    r.commit({"test-arm": [failure]}), r.commit({"test-arm": [failure]}), r.commit(GREEN)
    assert (r.heard, r.states) == ([heard], ["resolved"])


@pytest.mark.parametrize(
    ("author", "last_push", "heard"),
    [
        ("arm-1", {}, [ISSUE]),
        ("arm-1", GREEN, []),
        ("arm-1", {"renamed": []}, []),
        ("sam", {}, [PULL]),
    ],
)
def test_so_is_one_whose_job_the_last_push_did_not_run(author, last_push, heard):
    r = repository()
    r.merge(r.push(r.open(RED, author=author), last_push))
    assert r.heard == heard


@pytest.mark.parametrize(("result", "heard"), [(GREEN, []), (RED, [ISSUE]), ({}, [ISSUE])])
def test_it_waits_for_the_branch_s_own_run(result, heard):
    r = repository()
    r.merge(r.open(RED, author="arm-1"), still_running=True)
    assert r.heard == []
    r.lines["HEAD"].unfinished = set()
    r.run(result)
    assert r.heard == heard


def test_it_looks_again_in_case_that_run_ends_with_no_event():
    r = repository()
    r.merge(r.open(RED, author="arm-1"), still_running=True)
    r.lines["HEAD"].unfinished = set()
    r.wait(hours=1)
    assert r.heard == [ISSUE]


@pytest.mark.parametrize(("others", "heard"), [({}, []), ({"b": [], "c": []}, [PULL])])
def test_a_shared_fault_is_a_team_s_own_once_the_other_teams_jobs_pass(others, heard):
    r = repository("max_teams: 2")
    jobs = {"a": [A], "b": [fails("xnn/t.py::t")], "c": [fails("qnn/t.py::t")]}
    r.push(r.open(jobs), {"a": [A], **others})
    assert r.heard == ["infra pull", *heard]


def test_a_merged_failure_of_a_job_that_only_pull_requests_run_ends_with_a_later_pass():
    r = repository()
    pull = r.open({"wheel": [A]}, author="arm-1")
    r.open({"wheel": []})
    r.merge(pull)
    assert r.states == ["open"]
    r.open({"wheel": []}), r.reconcile_branch()
    assert r.states == ["resolved"]


def test_a_team_s_flaky_tests_share_one_issue_that_pings_once_a_week():
    r, tests = repository(), [{"test-arm": [fails(f"arm/test_a.py::test_{n}")]} for n in range(3)]
    for jobs, times in zip(tests, (3, 5, 2), strict=True):
        for _ in range(times):
            flake(r, jobs)
    (incident,) = r.incidents
    assert [(row.failure.test[-1], row.times) for row in incident.flakes] == [("1", 5), ("0", 3)]
    assert r.heard.count(LIST) == 1
    r.wait(days=8)
    assert [[f.test[-1] for f in ping.failures] for ping in r.pings if ping.place == "list"] == [
        ["0"],
        ["1"],
    ]
    flake(r, tests[2])
    r.wait(days=29)
    assert (r.heard.count(LIST), r.states) == (3, ["open"])
    r.wait(days=2)
    assert r.states == ["resolved"]
    flake(r, tests[0])
    assert (r.heard.count(LIST), r.states) == (3, ["open"])


@pytest.mark.parametrize(("reason", "pings"), [("completed", 2), ("not_planned", 1)])
def test_a_list_that_a_person_closed_opens_for_a_new_test_unless_it_is_not_planned(reason, pings):
    r = repository()
    for jobs in (RED, CERTAIN):
        for _ in range(3):
            flake(r, jobs)
        r.close(*r.issues, reason)
        r.wait(days=8)
    assert r.heard.count(LIST) == pings


@pytest.mark.parametrize(("reason", "state"), [("completed", "open"), ("not_planned", "closed")])
def test_a_list_that_a_person_closed_opens_in_silence_when_its_test_fails_again(reason, state):
    r = repository()
    for _ in range(3):
        flake(r)
    r.close(*r.issues, reason)
    r.reconcile_branch()
    assert r.states == ["closed"]
    flake(r)
    assert (r.heard, r.states) == ([PULL, LIST], [state])


def test_one_author_s_flake_is_listed_if_it_shows_on_several_changes():
    r = repository()
    for _ in range(3):
        flake(r, **SAME)
    assert r.heard == [PULL] * 3 + [LIST]


def test_a_test_that_flakes_on_one_change_alone_is_not_listed():
    pull = flake(r := repository())
    for _ in range(3):
        r.rerun(r.push(pull, RED), GREEN)
    assert r.issues == {}


@pytest.mark.parametrize(("rules", "heard"), [("", [LIST]), ("incidents: false", [PULL])])
def test_a_fork_s_word_keeps_nothing_from_the_owners(rules, heard):
    flake(r := repository(rules), fork=True, draft=True)
    r.open(RED)
    assert r.heard == heard


@pytest.mark.parametrize(("first", "heard"), [({}, [PULL]), ({"draft": True}, [PULL])])
def test_without_incidents_the_first_ping_is_all(first, heard):
    r = repository("incidents: false")
    r.open(RED, **first), r.open(RED), r.open(RED)
    assert (r.heard, r.issues) == (heard, {})


def test_a_deterministic_job_has_no_flakes():
    flake(r := repository("deterministic_jobs: [test-arm]"))
    r.commit(RED), r.commit(RED)
    assert r.heard == [PULL, ISSUE]


def test_the_health_issue_holds_a_thousand_flakes_beside_a_flood_of_sightings():
    r = repository()
    for number in range(25):
        errors = (f"KeyError: {hash((number, n))}" for n in range(30))
        r.open(
            {"test-arm": [fails(f"arm/test_a.py::test[{e[::-1]}]", e) for e in errors]}, draft=True
        )
    day = r.now // DAY
    flakes = {hash((n, 0)) % 2**32: Flake(day - n % 90, n % 9 + 1, n % 500) for n in range(1000)}
    history = r._history()
    marker = write_marker(Ledger(history=History(history.sightings, history.pulls, flakes)))
    kept = read_marker(marker, "CI health").history
    assert (len(marker) <= MAX_MARKER, kept.flakes) == (True, flakes)
    assert 100 < len(kept.sightings) < len(history.sightings)
