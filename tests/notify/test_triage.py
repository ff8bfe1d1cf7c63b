"""Verdicts, and the evidence behind them."""

import json

import pytest

from router.model.job_names import job_key
from tests.fakes import cancelled, failed, passed, pending, skipped
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    EXIT,
    LINT,
    LOST_RUNNER,
    WRAPPER,
    XNN_LOG,
    XNN_TEST,
    log,
    reason,
    summary,
    unknown_operator,
)

RED = {"unittest": failed(ARM_LOG)}
GREEN = {"unittest": passed()}
BUILD_ERROR = f"core/graph.cpp:3:1: error: expected ';'\nmake: *** [all] Error 1\n{EXIT}"


def junit(error="ValueError: from the report"):
    case = 'classname="backends.arm.test.test_ops" name="test_abs"'
    testcase = f'<testcase {case}><failure message="{error}"/></testcase>'
    return {"report.xml": f"<testsuite>{testcase}</testsuite>"}


@pytest.mark.parametrize(
    ("on_base", "verdict"),
    [
        (passed(), "new"),
        (failed(ARM_LOG), "broken_trunk"),
        (failed(XNN_LOG), "new"),
        (failed(log((ARM_TEST, unknown_operator("aten.add.Tensor")))), "new"),
        (failed(log((f"{ARM_TEST}_other", unknown_operator()))), "new"),
        (failed(BUILD_ERROR), "unknown"),
        (failed(LOST_RUNNER), "unknown"),
        (failed(None), "unknown"),
    ],
)
def test_the_same_job_on_the_merge_base_decides_per_test_and_cause(world, on_base, verdict):
    base = world.trunk({"unittest": on_base})
    pr = world.pull(RED, base={})
    (failure,) = world.notify(pr).failures
    assert (failure.verdict, failure.evidence.url) == (verdict, base.job("unittest").html_url)
    assert pr.notified == ([] if verdict == "broken_trunk" else ARM)


def test_a_job_that_never_ran_on_the_base_pings_and_says_so(world):
    pr = world.pull(RED, base={"another": passed()})
    assert world.verdicts(pr) == {ARM_TEST: "unknown"}
    assert "No baseline" in summary(pr)
    assert pr.notified == ARM


def test_the_nearest_earlier_commit_where_the_job_ran_stands_in(world):
    world.trunk(GREEN)
    world.trunk(RED)
    for outcome in (skipped(), cancelled(), pending()):
        world.trunk({"unittest": outcome})
        world.repo.commit()
    assert world.verdicts(world.pull(RED, base={})) == {ARM_TEST: "broken_trunk"}


def test_a_merge_base_older_than_the_newest_hundred_commits_is_found(world):
    pr = world.pull(RED, base=RED)
    for _ in range(120):
        world.trunk(GREEN)
    assert world.verdicts(pr) == {ARM_TEST: "broken_trunk"}


def test_the_same_failure_on_newer_trunk_is_not_the_pull_request_s(world):
    pr = world.pull(RED)
    newer = world.trunk(RED)
    world.trunk({"unittest": pending()})
    (failure,) = world.notify(pr).failures
    assert (failure.verdict, failure.evidence.url) == ("broken_trunk", newer.jobs[0].html_url)


def test_new_in_one_job_outranks_broken_trunk_in_another(world):
    pr = world.pull({**RED, "mac": failed(ARM_LOG)}, base={**RED, "mac": passed()})
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_trunk_logs_are_fetched_only_for_jobs_that_failed_on_both_sides(world):
    base = {"both": failed(XNN_LOG), "theirs": failed(XNN_LOG), "ours": passed()}
    pr = world.pull(
        {"both": failed(ARM_LOG), "theirs": passed(), "ours": failed(ARM_LOG)}, base=base
    )
    world.notify(pr)
    assert len(world.github.downloads) == 3
    assert not any("authorization" in map(str.lower, d.headers) for d in world.github.downloads)


@pytest.mark.parametrize("line", [WRAPPER, log((ARM_TEST, "RuntimeError: Test failure."))])
@pytest.mark.parametrize(("step", "verdict"), [("Build", "unknown"), ("Test", "broken_trunk")])
def test_a_generic_line_on_both_sides_counts_only_at_the_same_step(world, line, step, verdict):
    pr = world.pull({"test-arm": failed(line, "Test")}, base={"test-arm": failed(line, step)})
    assert list(world.verdicts(pr).values()) == [verdict]
    assert pr.notified == (ARM if verdict == "unknown" else [])


def test_another_job_or_pull_request_with_the_failure_is_no_excuse(world):
    world.pull(RED, fork="someone", branch="main")
    pr = world.pull({**RED, "mac (unstable)": failed(ARM_LOG)})
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_what_the_pull_request_s_own_merge_left_on_trunk_is_no_excuse(world):
    pr = world.pull(RED)
    world.trunk(RED, message=f"A change (#{pr.number})")
    world.trunk(RED)
    world.notify()
    world.trunk({"unittest": pending()}, message=f'Revert "A change (#{pr.number})"')
    assert world.verdicts(pr) == {ARM_TEST: "new"}
    world.push(pr, RED, rebase=True)
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_a_test_may_move_between_shards(world):
    base = {"test (default, 1, 2, big)": passed(), "test (default, 2, 2, big)": failed(ARM_LOG)}
    pr = world.pull({"test (default, 1, 3, small)": failed(ARM_LOG)}, base=base)
    assert world.verdicts(pr) == {ARM_TEST: "broken_trunk"}


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("t (default, 1, 3, runner, unstable)", "t (default, 2, 5, runner)", True),
        ("t (gpu, unstable)", "t (gpu)", True),
        ("t (shard 1/4)", "t (shard 3/4)", True),
        ("t (linux, 1/4)", "t (linux, 2/4)", True),
        ("t (3.10)", "t (3.11)", False),
        ("t (fp32, mb)", "t (fp32, w2l)", False),
        ("t (quant, 8, 4)", "t (quant, 16, 4)", False),
    ],
)
def test_only_shard_numbers_are_left_out_of_a_job_s_identity(one, other, same):
    assert (job_key(one) == job_key(other)) == same


def test_what_persists_comes_before_what_recovered(world):
    pr = world.pull({**RED, "other": failed(XNN_LOG)})
    pr.run.rerun({"unittest": passed(), "other": failed(XNN_LOG)})
    assert world.verdicts(pr) == {ARM_TEST: "flaky", XNN_TEST: "new"}
    assert (
        summary(pr).index(XNN_TEST) < summary(pr).index("<details>") < summary(pr).index(ARM_TEST)
    )
    assert pr.notified == ["@xnn-one"]


def test_a_flake_pings_once_and_is_called_flaky_when_its_retry_passes(world):
    pr = world.pull(RED)
    world.notify(pr)
    pr.run.rerun(GREEN)
    assert world.verdicts(pr) == {ARM_TEST: "flaky"}
    assert "Resolved" in summary(pr)
    assert "Fixed" not in summary(pr)
    assert pr.notified == ARM


def test_a_runner_fault_does_not_hide_a_named_test(world):
    pr = world.pull({"unittest": failed("curl: (6) Could not resolve host: a.test\n" + ARM_LOG)})
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_a_job_with_no_log_on_a_second_try_is_infrastructure(world):
    pr = world.pull({"test-arm": failed(None)})
    assert world.verdicts(pr) == {"pull / test-arm": "infra"}
    assert (len(world.github.downloads), pr.notified) == (2, [])


def test_a_log_that_is_a_moment_late_is_read(world):
    pr = world.pull(RED)
    world.github.storage.fail("GET", "", status=404)
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_a_report_s_flaky_failure_pings_nobody(world):
    world.rules("artifacts: junit-*")
    pr = world.pull({"unittest": failed(XNN_LOG)})
    report = junit()["report.xml"].replace("<failure", "<flakyFailure")
    pr.run.upload("junit-unittest", {"report.xml": report})
    assert world.verdicts(pr) == {ARM_TEST: "flaky", XNN_TEST: "new"}
    assert pr.notified == ["@xnn-one"]


def flaky_rule(world, name, *captures):
    world.repo.commit({"flaky-rules.json": json.dumps([{"name": name, "captures": captures}])})


@pytest.mark.parametrize(
    ("name", "captures", "verdict"),
    [
        ("unit", ["Unknown oper", r"aten\.abs"], "flaky"),
        ("unit", ["Unknown oper", "absent"], "new"),
        ("macos", ["Unknown oper"], "new"),
    ],
)
def test_a_flaky_rule_must_match_the_job_and_every_capture(world, name, captures, verdict):
    flaky_rule(world, name, *captures)
    assert world.verdicts(world.pull(RED)) == {ARM_TEST: verdict}


def test_lint_and_deterministic_jobs_are_never_flaky(world):
    world.rules("deterministic_jobs: [unittest]")
    flaky_rule(world, ".", ".")
    verdicts = world.verdicts(world.pull({**RED, "lint": failed(LINT), "other": failed(XNN_LOG)}))
    assert verdicts == {ARM_TEST: "new", "pull / lint": "new", XNN_TEST: "flaky"}


@pytest.mark.parametrize("text", ['[{"name": "(?=x)", "captures": []}]', '{"name": 1}', "[oops"])
def test_broken_flaky_rules_are_named_and_stop_no_ping(world, text):
    world.repo.commit({".github/flaky-rules.json": text})
    pr = world.pull(RED)
    assert [problem.source for problem in world.notify(pr).problems] == [".github/flaky-rules.json"]
    assert pr.notified == ARM


@pytest.mark.parametrize(
    ("title", "labels", "body", "verdict"),
    [
        ("UNSTABLE pull / unittest (linux)", ["unstable"], "", "unstable"),
        ("UNSTABLE pull / unittest", ["unstable"], "", "unstable"),
        ("UNSTABLE pull / unit", ["unstable"], "", "new"),
        ("UNSTABLE pull / unittest", [], "", "new"),
        ("DISABLED test_abs (__main__.Ops)", ["skipped"], "Platforms: linux, rocm", "flaky"),
        ("DISABLED test_abs (__main__.Ops)", ["skipped"], "Platforms: mac", "new"),
        ("DISABLED test_abs (__main__.Others)", ["skipped"], "", "new"),
        ("DISABLED test_abs (__main__.Ops)", [], "", "new"),
        ("DISABLED MULTIPLE two tests", ["skipped"], "test_abs (__main__.Ops): linux", "flaky"),
        ("DISABLED pull / unittest (linux)", ["skipped"], "", "flaky"),
    ],
)
def test_an_open_issue_excuses_only_with_its_label(world, title, labels, body, verdict):
    test = ARM_TEST.replace("::", "::Ops::")
    issue = world.repo.open_issue(title, labels=labels, body=body)
    pr = world.pull({"unittest (linux, big)": failed(log((test, "KeyError: 'x'")))})
    assert world.verdicts(pr) == {test: verdict}
    issue.close()
    assert world.verdicts(pr) == {test: "new"}


def test_a_pull_request_that_claims_to_fix_a_disabled_test_has_to_pass_it(world):
    issue = world.repo.open_issue("DISABLED test_abs", labels=["skipped"])
    assert world.verdicts(world.pull(RED)) == {ARM_TEST: "flaky"}
    assert world.verdicts(world.pull(RED, body=f"Fixes #{issue.number}")) == {ARM_TEST: "new"}


def test_a_report_explains_a_log_that_shows_only_the_wrapper(world):
    world.rules("artifacts: [junit*]")
    pr = world.pull({"unittest": failed(WRAPPER), "docs": passed()})
    pr.run.upload("junit", junit())
    pr.run.upload("wheels", junit("KeyError: not asked for"))
    (failure,) = world.notify(pr).failures
    assert (failure.message, failure.jobs) == ("from the report", ("pull / unittest",))
    assert pr.notified == ARM


def test_a_report_of_a_green_job_pings_nobody(world):
    world.rules("artifacts: [junit*]")
    pr = world.pull({"unittest": failed(XNN_LOG), "suite": passed()})
    pr.run.upload("junit-suite", junit())
    pr.run.upload("junit", junit())
    assert reason(world.notify(pr), "arm") == "green_job"
    assert pr.notified == ["@xnn-one"]


def test_reports_on_trunk_are_a_baseline_too(world):
    world.rules("artifacts: [junit*]")
    world.trunk({"unittest": failed(WRAPPER)}).upload("junit", junit())
    pr = world.pull({"unittest": failed(WRAPPER)}, base={})
    pr.run.upload("junit", junit())
    assert world.verdicts(pr) == {ARM_TEST: "broken_trunk"}


def test_a_failure_on_the_third_page_of_jobs_is_found(world):
    pr = world.pull({**{f"job {number}": passed() for number in range(250)}, **RED})
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_unfinished_runs_and_lost_runners_do_not_hide_a_break_on_newer_trunk(world):
    pr = world.pull(RED)
    world.trunk(RED)
    for outcome in (failed(LOST_RUNNER), pending(), cancelled(), pending(), pending()):
        world.trunk({"unittest": outcome})
    assert world.verdicts(pr) == {ARM_TEST: "broken_trunk"}


@pytest.mark.parametrize(("before", "verdict"), [(RED, "broken_trunk"), (GREEN, "unknown")])
def test_the_run_before_a_lost_runner_can_show_only_that_trunk_is_broken(world, before, verdict):
    world.trunk(before)
    assert world.verdicts(world.pull(RED, base={"unittest": failed(LOST_RUNNER)})) == {
        ARM_TEST: verdict
    }


def test_a_named_test_s_bare_assertion_is_recognised_on_trunk(world):
    jobs = {"unittest": failed(log((ARM_TEST, "AssertionError")))}
    assert world.verdicts(world.pull(jobs, base=jobs)) == {ARM_TEST: "broken_trunk"}


def test_a_report_named_after_several_green_jobs_is_not_given_to_a_failed_one(world):
    world.rules("artifacts: [junit*]")
    pr = world.pull({"docs": failed(WRAPPER), "suite (a)": passed(), "suite (b)": passed()})
    pr.run.upload("junit-suite", junit())
    world.notify(pr)
    assert pr.notified == ["@infra-one"]
