"""Watched branches, tags, other CI's results and merges, from GitHub's routes to the posts."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from router.model.marker import read_marker
from router.reconcile import BranchTarget, LocalFiles, reconcile, reconcile_and_follow_up
from tests.fakes import failed, passed, pending
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, NAME, XNN_LOG, log, summary, word

RED, GREEN = {"test-arm": failed(ARM_LOG)}, {"test-arm": passed()}
PASSING = "=== 3 passed in 0.1s ===\n"


@pytest.fixture(autouse=True)
def unlimited(world):
    world.github.creation_limits, world.slack.burst = {}, None


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def on(world, name, *runs, is_tag=False, **options):
    """Runs on a branch or a tag, each with its event."""
    repo = world.repo
    for jobs in runs:
        world.clock.advance(60)
        if is_tag:
            repo.tags[name] = repo.commits[repo.commit(author="merge[bot]")]
        else:
            repo.branches.setdefault(name, repo.branches["main"])
            repo.commit(branch=name, author="merge[bot]")
        run = repo.run(repo.resolve(name).sha, jobs, branch=name, **options)
        reconcile_and_follow_up(world.runtime(), BranchTarget(NAME, name))
    return run


@pytest.mark.parametrize("pushes", [3, 18])
def test_a_matrix_entry_that_runs_only_at_night_keeps_one_issue(world, pushes):
    for night in (GREEN, RED, RED, RED, GREEN):
        for _ in range(pushes):
            world.trunk({"unittest": passed()})
        world.notify()
        assert [issue.state for issue in world.issues] in ([], ["open"])
        world.repo.run(world.repo.head, {"unittest": passed(), **night}, event="schedule")
        world.notify()
    assert [(issue.state, issue.notified) for issue in world.issues] == [("closed", ARM)]


@pytest.mark.parametrize(
    ("runs", "pinged"), [((GREEN, RED, RED), [ARM]), ((RED, RED, GREEN), [])], ids=["red", "fixed"]
)
def test_a_job_that_few_pushes_run_is_found_by_a_late_first_look(world, runs, pinged):
    for jobs in runs:
        world.trunk({"unittest": passed(), **jobs})
        for _ in range(22):
            world.trunk({"unittest": passed()})
    outcome = world.notify()
    assert [issue.notified for issue in world.issues] == pinged
    assert len(outcome.failures) == len(pinged)


def test_a_rare_job_s_pass_is_found_behind_many_runs_that_lack_it(world):
    world.play(GREEN, RED, RED)
    for jobs in (GREEN, *[{"unittest": passed()}] * 45):
        world.trunk(jobs)
    world.notify()
    assert [issue.state for issue in world.issues] == ["closed"]


def test_a_first_look_counts_the_earlier_failures_of_a_test_that_has_just_failed(world):
    for jobs in (GREEN, RED, GREEN, RED, GREEN, GREEN, RED, GREEN):
        world.trunk(jobs)
    world.notify()
    assert [("Flaky" in issue.title, issue.notified) for issue in world.issues] == [(True, ARM)]


def test_a_weekly_workflow_is_followed_across_more_than_a_hundred_commits(world):
    for jobs in (GREEN, RED, RED):
        for _ in range(110):
            world.repo.commit()
        world.repo.run(world.repo.head, jobs, workflow="weekly", event="schedule")
    world.notify()
    assert [issue.notified for issue in world.issues] == [ARM]


@pytest.mark.parametrize("event", ["workflow_dispatch", "workflow_run", "release"])
def test_runs_of_any_trigger_count(world, event):
    on(world, "main", RED, RED, event=event)
    assert world.pinged() == ARM


def test_a_release_branch_has_its_own_issue_and_its_part_in_ci_health(world):
    world.play(GREEN)
    on(world, "release/1.2", GREEN, RED, RED)
    world.play(GREEN)
    (issue,) = world.issues
    assert (issue.state, issue.notified, "release/1.2 is red" in issue.title) == ("open", ARM, True)
    assert "Red on `release/1.2`" in world.health.body
    into_release = world.stranger(RED, base="release/1.2")
    assert (into_release.notified, issue.html_url in summary(into_release)) == ([], True)
    assert world.stranger(RED).notified == ARM


def test_the_tags_of_one_pattern_are_one_branch(world):
    for name, jobs in (("v1.0", GREEN), ("v1.1-rc1", RED), ("v1.1-rc2", RED)):
        on(world, name, jobs, is_tag=True)
    (issue,) = world.issues
    assert (issue.notified, "v1.1-rc2 is red" in issue.title) == (ARM, True)
    on(world, "v1.1", GREEN, is_tag=True)
    assert issue.state == "closed"


def test_a_branch_with_no_news_costs_nothing_until_its_time_has_come(world):
    on(world, "nightly", GREEN, RED)
    world.github.requests.clear()
    world.follow()
    assert not any("nightly" in str(request.query) for request in world.github.requests)
    world.clock.advance(hours=5)
    world.follow()
    assert world.pinged() == ARM


def test_switching_on_says_nothing_of_a_branch_that_died_long_ago(world):
    world.repo.branches["release/0.1"] = world.repo.branches["main"]
    for _ in range(3):
        world.repo.run(world.repo.commit(branch="release/0.1"), RED, branch="release/0.1")
    world.clock.advance(days=8)
    reconcile(world.runtime(), BranchTarget(NAME, "release/0.1"))
    assert world.writes() == []


def test_a_red_run_that_is_not_watched_says_so_with_its_failures_and_the_key(world):
    world.catch_up_with_real_time()
    run = on(world, "experiment", RED)
    done = world.cli("notify", "--run", run.id, "--send")
    assert (done.returncode, world.writes()) == (0, [])
    assert (ARM_TEST in done.stdout, "`branches`" in done.stdout) == (True, True)
    assert "experiment is not watched" in done.stderr


def test_a_dry_run_says_what_ends_each_silence(world):
    world.catch_up_with_real_time()
    world.play(GREEN, RED)
    (silence,) = json.loads(world.cli("notify", "--commit", "main", "--format", "json").stdout)[
        "silences"
    ]
    assert (silence["test"], silence["reason"]) == (ARM_TEST, "too_few_runs")
    assert silence["until"] in world.cli("notify", "--commit", "main").stdout


def test_a_long_list_of_silences_says_how_many_it_leaves_out(world):
    world.catch_up_with_real_time()
    failures = [(f"{ARM_TEST}_{word(n)}", f"KeyError: '{word(n)}'") for n in range(23)]
    world.play(GREEN, {"test-arm": failed(log(*failures))})
    silences = world.cli("notify", "--commit", "main").stdout.partition("No ping for")[2]
    assert "… and 3 more" in silences


def test_a_job_that_has_stopped_is_not_called_resolved(world):
    world.play(GREEN, RED, RED, *6 * [{"renamed": passed()}])
    (issue,) = world.issues
    assert issue.state == "open"
    world.clock.advance(days=15)
    world.play({"renamed": passed()})
    assert (issue.state, issue.state_reason) == ("closed", "not_planned")
    for text in (issue.body, world.arm.messages[0].text):
        assert ("stopped" in text, "resolved" in text.lower()) == (True, False)


def test_a_note_above_the_marker_is_kept_and_repeats_nothing(world):
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    issue.edit(f"Reverting in #99.\r\n\r\n{issue.body}")
    world.play(RED, GREEN)
    assert (world.issues, world.pinged(), issue.state) == ([issue], ARM, "closed")
    assert issue.body.startswith("Reverting in #99.")


def test_an_issue_that_the_listing_lacks_is_not_opened_again(world):
    world.play(GREEN, RED, RED)
    (issue,) = world.issues
    issue.listed_at = world.github.now().replace(year=2100)
    world.notify()
    assert (world.issues, world.pinged()) == ([issue], ARM)


def test_with_issues_switched_off_a_comment_on_a_pull_request_stands_in(world):
    world.repo.has_issues = False
    pr = world.pull(GREEN, author="merge[bot]")
    world.repo.run(pr.close(merged=True), RED)
    world.play(RED, RED)
    (comment,) = pr.comments
    assert (pr.notified, len(world.arm.messages), "is broken" in comment.body) == (ARM, 1, True)
    world.play(GREEN)
    world.follow(pr)
    assert (pr.notified, "Resolved: it no longer fails" in comment.body) == (ARM, True)


def test_an_idle_reconcile_reads_no_issue_one_by_one(world):
    def idle_requests():
        for issue in (issue for issue in world.issues if not issue.comments):
            issue.comment("arm-one", "/router ack")
        world.clock.advance(minutes=20)
        world.notify(), world.notify()
        world.github.requests.clear()
        world.notify()
        return len(world.github.requests)

    failures, counts = [], []
    world.play(GREEN)
    for more in (2, 8):
        for _ in range(more):
            failures.append((f"{ARM_TEST}_{word(len(failures))}", "KeyError: 'x'"))
            world.trunk({"test-arm": failed(log(*failures))})
        world.play({"test-arm": failed(log(*failures))})
        counts.append((len(world.issues), idle_requests()))
    assert counts == [(2, counts[0][1]), (10, counts[0][1])]
    assert all("is on it" in issue.body for issue in world.issues)


@pytest.mark.parametrize("looks_first", [True, False])
def test_a_pull_request_that_is_merged_red_gets_an_issue_and_its_author_a_comment(
    world, looks_first
):
    world.catch_up_with_real_time()
    pr = world.pull(RED, author="sam", files={"backends/arm/ops.py": "changed"})
    if looks_first:
        world.follow(pr)
    merge = pr.close(merged=True)
    for _ in range(2):
        assert world.cli("notify", "--commit", merge, "--send").returncode == 0
    (issue,) = world.issues
    assert (issue.notified, pr.notified) == (ARM, ["@sam"])
    for text in ("own CI showed", ARM_TEST, "Unknown operator", issue.html_url):
        assert text in pr.comments[-1].body


def test_that_waits_while_the_branch_s_own_run_is_going(world):
    pr = world.pull(RED, author="arm-one")
    run = world.repo.run(pr.close(merged=True), {"test-arm": pending()})
    world.follow(pr)
    run.finish("test-arm", passed())
    world.follow()
    assert (world.issues, world.pinged()) == ([], [])


def test_the_author_of_the_only_commit_hears_once_for_all_of_its_issues(world):
    world.play({**GREEN, "other": passed()})
    pr = world.repo.open_pr(author="sam", files={"core/graph.py": "changed"})
    both = {**RED, "other": failed(XNN_LOG)}
    world.repo.run(pr.close(merged=True), both)
    world.github.fail("POST", f"/issues/{pr.number}/comments", after=True)
    world.play(both, both, both)
    assert (len(world.issues), pr.notified, world.pinged().count("@sam")) == (2, ["@sam"], 1)
    assert "only commit" in pr.comments[0].body


def hand_over(world, write, job, text, commit, name="HEAD", runtime=None, **options):
    files = LocalFiles([str(write(f"{job}.log", text))], job, **options)
    target = BranchTarget(NAME, name)
    return reconcile(runtime or world.runtime(), target, local=files, commit=commit)


def test_other_ci_gets_issues_and_baselines_from_its_files(world, write):
    world.catch_up_with_real_time()

    def step(text, *arguments):
        done = world.cli(
            "notify", *arguments, "--job", "test-arm", "--send", write("job.log", text)
        )
        assert done.returncode == 0, done.stderr

    step(PASSING, "--commit", world.repo.commit(author="merge[bot]"))
    before = world.repo.open_pr()
    step(XNN_LOG, "--pr", before.number)
    assert "the job passed on the merge base" in summary(before)
    for _ in range(2):
        step(ARM_LOG, "--commit", world.repo.commit(author="merge[bot]"), "--branch", "main")
    after = world.repo.open_pr(author="other")
    step(ARM_LOG, "--pr", after.number)
    (issue,) = world.issues
    assert (issue.notified, after.notified, issue.html_url in summary(after)) == (ARM, [], True)
    step(PASSING, "--commit", world.repo.commit())
    assert issue.state == "closed"


def test_a_build_that_ends_after_a_newer_push_mends_nothing(world, write):
    pr = world.pull()
    old = pr.tip.sha
    pr.push()
    for text, commit in ((ARM_LOG, pr.tip.sha), (PASSING, old)):
        files = "--job", "test-arm", write("job.log", text)
        done = world.cli("notify", "--pr", pr.number, "--commit", commit, "--send", *files)
    assert ("newer push" in done.stderr, "Resolved" in summary(pr), pr.notified) == (
        True,
        False,
        ARM,
    )


def test_an_exit_status_makes_a_job_red_whose_log_shows_nothing(world, write):
    for _ in range(3):
        world.clock.advance(60)
        commit = world.repo.commit(author="merge[bot]")
        hand_over(world, write, "test-arm", "Killing it\n", commit, exit_status=137)
    assert world.pinged() == ARM


def test_calls_that_overlap_on_several_machines_lose_no_result(world, write):
    commit, jobs = world.repo.commit(), [f"job-{word(number)}" for number in range(5)]
    machines = [world.runtime(locks=lambda _: nullcontext()) for _ in jobs]
    with ThreadPoolExecutor(len(jobs)) as threads:
        list(
            threads.map(
                lambda j, m: hand_over(world, write, j, PASSING, commit, runtime=m), jobs, machines
            )
        )
    world.notify()
    (health,) = (issue for issue in world.repo.issues if issue.state == "open")
    assert sorted(read_marker(health.body, "health").history.log("HEAD").jobs) == jobs


@pytest.mark.parametrize(("minutes", "heard"), [(0, []), (11, ARM)])
def test_a_call_leaves_an_issue_to_the_call_that_has_just_made_it_due(
    world, write, monkeypatch, minutes, heard
):
    hand_over(world, write, "test-arm", ARM_LOG, world.repo.commit(author="merge[bot]"))
    commit = world.repo.commit(author="merge[bot]")
    with monkeypatch.context() as patch:
        # This call has recorded its result, and has yet to reconcile.
        patch.setattr("router.reconcile.reconcile_branch", lambda *_: None)
        hand_over(world, write, "test-arm", ARM_LOG, commit)
    world.clock.advance(60 * minutes)
    hand_over(world, write, "docs", PASSING, commit)
    assert world.pinged() == heard
    hand_over(world, write, "test-arm", ARM_LOG, commit)
    assert world.pinged() == ARM


def test_a_result_s_comment_is_deleted_once_the_history_has_long_held_it(world, write):
    for _ in range(4):
        world.clock.advance(hours=2)
        hand_over(world, write, "docs", PASSING, world.repo.commit())
    assert len(world.health.comments) == 2
