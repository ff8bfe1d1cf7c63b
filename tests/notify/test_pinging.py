"""Who is pinged, and that it happens once."""

import pytest

from tests.fakes import cancelled, failed, passed, pending, skipped
from tests.notify.world import (
    ARM,
    ARM_LOG,
    ARM_TEST,
    COLLECTION_ERROR,
    EXIT,
    LINT,
    LOST_RUNNER,
    QNN_TEST,
    RULES,
    WRAPPER,
    XNN_LOG,
    XNN_TEST,
    log,
    reason,
    said,
    summary,
    unknown_operator,
    word,
)

RED = {"unittest": failed(ARM_LOG)}
GREEN = {"unittest": passed()}


def arm_fails(*errors):
    return {"unittest": failed(log(*((f"{ARM_TEST}_{e}", f"ValueError: {e}") for e in errors)))}


def test_a_second_run_writes_nothing(world):
    pr = world.pull(RED)
    world.notify(pr)
    writes = len(world.writes())
    assert reason(world.notify(pr), "arm") == "already_told"
    assert len(world.writes()) == writes
    assert (pr.notified, world.arm.notified) == (ARM, ["S00000ARM"])


def test_pushes_reruns_and_other_jobs_with_the_same_cause_ping_nobody_again(world):
    pr = world.pull({**RED, "unittest (mac)": failed(ARM_LOG)})
    pr.run.rerun(RED)
    assert len(world.notify(pr).failures) == 1
    for jobs in (RED, GREEN, RED):
        world.push(pr, jobs)
        world.notify(pr)
    assert (pr.notified, len(pr.comments), len(world.arm.messages)) == (ARM, 1, 1)


def test_a_new_cause_pings_again_and_names_only_the_addition(world):
    pr = world.pull({"unittest": failed(log((ARM_TEST, "ValueError: old")))})
    world.notify(pr)
    world.push(pr, {"unittest": failed(log((ARM_TEST, "ValueError: old")))})
    pr.run.finish("mac", failed(log((ARM_TEST, "KeyError: 'novel'"))))
    world.notify(pr)
    first, reply = world.arm.messages
    assert pr.notified == ARM * 2
    assert reply.thread_ts == first.ts
    for text in (pr.comments[1].body.partition("\n")[2], said(reply)):
        assert "novel" in text
        assert "ValueError" not in text
    assert "novel" in said(first)


def test_a_newly_involved_team_gets_a_new_comment_and_no_edit_mentions(world):
    pr = world.pull(RED)
    for jobs in ({**RED, "other": failed(XNN_LOG)}, {**GREEN, "other": passed()}, RED, RED):
        world.notify(pr)
        world.push(pr, jobs)
    assert [comment.mentions for comment in pr.comments] == [ARM, ["@xnn-one"]]
    assert [comment.edit_mentions for comment in pr.comments] == [[], []]


def test_a_team_is_pinged_three_times_at_most_in_a_day(world):
    pr = world.pull(GREEN)
    for error in ("ant", "bee", "cow", "dog"):
        world.push(pr, arm_fails(error))
        outcome = world.notify(pr)
    assert reason(outcome, "arm") == reason(outcome, "arm", "slack") == "ping_limit"
    assert (pr.notified, len(world.arm.messages)) == (ARM * 3, 3)
    assert "dog" in summary(pr)


def test_past_fifty_causes_a_team_is_not_pinged_again(world):
    pr = world.pull(arm_fails(*map(word, range(60))))
    world.notify(pr)
    assert reason(world.notify(pr), "arm") == "cause_limit"
    assert pr.notified == ARM


def test_a_draft_is_listed_and_pings_once_it_is_ready(world):
    pr = world.pull(RED, draft=True)
    assert reason(world.notify(pr), "arm") == "draft"
    assert ARM_TEST in summary(pr)
    assert (pr.notified, world.arm.messages) == ([], [])
    pr.draft = False
    world.notify(pr)
    assert (pr.notified, world.arm.notified) == (ARM, ["S00000ARM"])


def test_a_closed_pull_request_gets_nothing(world):
    pr = world.pull(RED)
    pr.close()
    assert reason(world.notify(pr), "arm") == "closed"
    assert world.writes() == []


def test_a_commit_that_is_superseded_while_its_logs_are_read_pings_nobody(world):
    pr = world.pull(RED)
    world.github.storage.before_request = lambda _request: pr.push()
    assert reason(world.notify(pr), "arm") == "superseded"
    assert world.writes() == []


def test_the_author_and_bots_are_never_mentioned(world):
    rules = RULES.replace("arm-two", "arm-two, dependabot, router-bot")
    world.repo.commit({"owners.yaml": f"author_first: false\n{rules}"})
    pr = world.pull({**RED, "other": failed(XNN_LOG)}, author="XNN-one")
    assert reason(world.notify(pr), "xnnpack") == "nobody"
    assert pr.notified == ARM


def test_a_green_pull_request_gets_no_comment_and_costs_four_requests(world):
    pr = world.pull(GREEN)
    world.notify(pr)
    assert world.writes() == []
    assert len(world.github.requests) == 4


def test_ignored_jobs_lint_and_runner_faults_ping_no_owner(world):
    jobs = {"strict-gate": failed(ARM_LOG), "lint": failed(LINT), "test-arm": failed(LOST_RUNNER)}
    pr = world.pull(jobs)
    assert {failure.kind for failure in world.notify(pr).failures} == {"lint", "infra"}
    assert (pr.notified, world.arm.messages, len(world.infra.messages)) == ([], [], 1)


def test_a_self_contained_change_pings_other_teams_only_through_a_changed_file(world):
    through = (
        "ERROR: test_conv (backends.qualcomm.test.test_ops.Ops)\n" + "-" * 70 + "\n"
        "Traceback (most recent call last):\n"
        '  File "/w/backends/qualcomm/test/test_ops.py", line 3, in test_conv\n'
        '  File "/w/backends/arm/ops.py", line 9, in lower\n'
        '  File "/w/core/graph.py", line 4, in stride\n'
        f"ValueError: bad stride\n{EXIT}"
    )
    jobs = {**RED, "other": failed(XNN_LOG), "third": failed(through)}
    pr = world.pull(jobs, files={"backends/arm/ops.py": "new"})
    assert reason(world.notify(pr), "xnnpack") == "outside_change"
    assert pr.notified == ["@qnn-one"]
    assert XNN_TEST in summary(pr)


@pytest.mark.parametrize(
    ("fallback", "pinged"), [("fallback: dev-infra", ["@infra-one"]), ("", [])]
)
def test_a_cause_that_hits_many_teams_pings_the_fallback_alone(world, fallback, pinged):
    rules = RULES.replace("fallback: dev-infra", f"{fallback}\nmax_teams: 2")
    world.repo.commit({"owners.yaml": rules})
    shared = [(test, "ImportError: no torch") for test in (ARM_TEST, XNN_TEST, QNN_TEST)]
    pr = world.pull({"unittest": failed(log(*shared, (f"{XNN_TEST}_own", "KeyError: 'own'")))})
    assert reason(world.notify(pr), "arm") == "shared_fault"
    assert pr.notified == [*pinged, "@xnn-one"]
    assert "shared fault" in summary(pr).lower()
    assert "3 tests" in summary(pr)


def test_a_wrapper_line_in_an_excused_job_does_not_ping_that_job_s_team(world):
    pr = world.pull({"test-arm (unstable)": failed(WRAPPER), "test-qnn": failed(WRAPPER)})
    world.notify(pr)
    assert pr.notified == ["@qnn-one"]


def test_a_handle_from_codeowners_is_pinged_once(world):
    test = "backends/transforms/test/test_fuse.py::test_fuse"
    pr = world.pull({"unittest": failed(log((test, "KeyError: 'x'")))})
    world.notify(pr)
    world.notify(pr)
    assert pr.notified == ["@transforms-one", "@transforms-two"]
    assert summary(pr).count(f"Test `{test}`") == 1


def test_a_cause_pinged_lower_in_the_stack_pings_nobody(world):
    lower = world.pull(RED, branch="gh/pr-author/1/head")
    world.notify(lower)
    body = f"Stack from [ghstack](x) (oldest at bottom):\r\n* __->__ #9\r\n* #{lower.number}\r\n"
    upper = world.repo.open_pr(
        number=9, body=body, branch="gh/pr-author/2/head", base="gh/pr-author/2/base"
    )
    world.repo.run(upper, {**RED, "other": failed(XNN_LOG)})
    assert reason(world.notify(upper), "arm") == "told_in_stack"
    assert (upper.notified, len(world.arm.messages)) == (["@xnn-one"], 1)


def test_a_ping_in_the_stack_still_counts_once_its_pull_requests_are_merged(world):
    lower = world.stranger(RED, branch="lower")
    upper = world.stranger(RED, base="lower")
    lower.close(merged=True)
    upper.base = "main"
    assert reason(world.follow(upper), "arm") == "told_in_stack"
    upper.close(merged=True)
    world.follow(upper)
    assert (world.pinged(), world.issues) == (ARM, [])


@pytest.mark.parametrize(
    "later", [pending(), skipped(), cancelled(), failed(LOST_RUNNER), failed(WRAPPER)]
)
def test_a_job_that_did_not_get_to_the_test_fixes_nothing(world, later):
    pr = world.pull(RED)
    world.notify(pr)
    world.push(pr, {"unittest": later, "other": passed()})
    world.notify(pr)
    assert "not run again yet" in summary(pr)
    assert "Fixed" not in summary(pr)
    assert "Resolved" not in summary(pr)


def test_a_job_that_is_being_run_again_waits_for_its_result(world):
    pr = world.pull(RED)
    pr.run.rerun({"unittest": pending()})
    assert reason(world.notify(pr), "arm") == "rerunning"
    pr.run.finish("unittest", failed(ARM_LOG))
    world.notify(pr)
    assert pr.notified == ARM


def test_the_first_failed_job_pings_while_the_run_goes_on(world):
    pr = world.pull({**RED, "slow": pending()})
    world.notify(pr)
    assert pr.notified == ARM


def test_labels_come_with_the_ping_and_are_not_put_back(world):
    world.rules(arm='labels: ["ci: arm"]', xnnpack="labels: [xnn]")
    pr = world.pull(RED)
    world.notify(pr)
    assert pr.labels == ["ci: arm"]
    pr.labels.clear()
    world.notify(pr)
    assert pr.labels == []


def test_infra_hears_once_per_pull_request_and_once_per_fault_and_day(world):
    first, second, third = (world.pull({"job": failed(LOST_RUNNER)}) for _ in range(3))
    world.notify(first)
    world.push(first, {"job": failed(None)})
    world.notify(first)
    (notice,) = world.notify(second).reports[0].notices
    silence, told_at = notice.decisions["slack"], int(float(world.infra.messages[0].ts))
    assert (silence.reason, silence.ends_at) == ("told_today", told_at + 24 * 3600)
    assert len(world.infra.messages) == 1
    world.clock.advance(hours=25)
    world.notify(third)
    assert len(world.infra.messages) == 2


def test_rules_come_from_the_default_branch_and_new_files_from_the_pull_request(world):
    new = "backends/arm/test/test_added.py"
    files = {"owners.yaml": RULES.replace("arm-one", "intruder"), new: "", "core/graph.py": "x"}
    jobs = {"unittest": failed(log(("../../dev/test_added.py::test_a", unknown_operator())))}
    pr = world.pull(jobs, files=files)
    assert [failure.path for failure in world.notify(pr).failures] == [new]
    assert pr.notified == ARM


def test_a_dry_run_writes_nothing_and_needs_no_slack_token(world):
    del world.environment["SLACK_BOT_TOKEN"]
    pr = world.pull(RED)
    messages = world.notify(pr, send=False).reports[0].messages
    assert "cc @arm-one @arm-two" in messages.summary.text
    assert [message.channel for message in messages.chats["slack"]] == ["C00000ARM"]
    assert world.writes() == []


def test_a_shared_fault_stays_one_through_reruns_and_jobs_that_end_one_by_one(world):
    world.rules("max_teams: 2")
    jobs = {
        test[9:12]: failed(log((test, "ImportError: no torch")))
        for test in (ARM_TEST, XNN_TEST, QNN_TEST)
    }
    pr = world.pull(jobs)
    pr.run.rerun({"arm": pending()})
    world.notify(pr)
    world.push(pr, {**jobs, "arm": pending(), "xnn": pending()})
    world.notify(pr)
    assert pr.notified == ["@infra-one"]


def test_a_collection_error_fixes_no_test(world):
    pr = world.pull(RED)
    world.notify(pr)
    world.push(pr, {"unittest": failed(COLLECTION_ERROR)})
    world.notify(pr)
    assert "Fixed" not in summary(pr)
    assert "waiting for CI" in world.arm.messages[0].text
    world.push(pr, RED)
    world.notify(pr)
    assert "Fixed:** `backends/xnnpack/test/test_ops.py`" in summary(pr)


def test_what_is_being_run_again_is_not_called_settled(world):
    pr = world.pull(RED)
    world.notify(pr)
    pr.run.rerun({"unittest": pending()})
    world.notify(pr)
    assert "not yet decided" in summary(pr)
    assert "being run again" in world.arm.messages[0].text
    assert "nothing to fix" not in world.arm.messages[0].text
