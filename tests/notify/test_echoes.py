"""Gates and test reporters' checks, which are red only because other jobs are."""

from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest

from router.model.github import Job
from router.parse import parse_stream
from router.sources.actions.echoes import is_gate
from router.sources.workflows import declared_jobs
from tests.fakes import cancelled, failed, passed, pending
from tests.fakes.github.actions import Outcome, reported
from tests.notify.world import ARM, ARM_LOG, ARM_TEST, EXIT, LOST_RUNNER, XNN_LOG

# The logs here are written to the format of the gates that they stand for.
WORKFLOW = """\
jobs:
  build: {}
  unittest: {needs: build}
  docs: {}
  done:
    needs: [unittest]
    if: always()
    steps:
      - if: contains(needs.*.result, 'failure')
        run: 'echo "Error: do not merge this"; exit 1'
  deploy: {needs: [unittest], if: always(), steps: [{run: ./deploy.sh}]}
  by-key: {needs: unittest, if: always(), steps: [{run: "${{ needs['unittest'].result }}"}]}
  by-api: {needs: unittest, if: always(), steps: [{run: gh run view --exit-status}]}
  report: {needs: unittest, if: always(), steps: [{uses: dorny/test-reporter@v1}]}
  summary: {steps: [{run: ./summary.sh}]}
"""
TRACEBACK = (
    'Traceback (most recent call last):\n  File "ci/gate.py", line 3, in <module>\n'
    "    main()\nKeyError: 'failed jobs'\n"
)
INLINE_ASSERT = (
    'Traceback (most recent call last):\n  File "/runner/_temp/a.py", line 1, in <module>\n'
    "    assert not red\nAssertionError\n"
)


def job(number, name, conclusion="failure", start=0, seconds=5):
    began = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=start)
    ended = began + timedelta(seconds=seconds)
    times = {"started_at": began, "completed_at": ended}
    return Job(id=number, name=name, conclusion=conclusion, runner_name="runner", **times)


RED = job(1, "unittest")
DONE = job(2, "done", start=10)


@pytest.mark.parametrize(
    ("workflow", "ours", "log", "other", "is_echo"),
    [
        (WORKFLOW, DONE, "", RED, True),
        (WORKFLOW, DONE, "Error: do not merge this\n", RED, True),
        (WORKFLOW, DONE, "", job(1, "unittest (3.12)", "cancelled"), True),
        (WORKFLOW, DONE, "", job(1, "build"), True),
        (WORKFLOW, job(2, "by-key", start=10), "", RED, True),
        (WORKFLOW, job(2, "by-api", start=10), "", RED, True),
        (WORKFLOW, job(2, "report", start=10), "##[error]Failed test were found\n", RED, True),
        (WORKFLOW, DONE, INLINE_ASSERT, RED, True),
        # It is the only red job, or it does not wait for the other.
        (WORKFLOW, DONE, "", job(1, "unittest", "success"), False),
        (WORKFLOW, DONE, "", job(1, "docs"), False),
        (WORKFLOW, job(2, "summary", start=10), "", RED, False),
        # It has work or an error of its own.
        (WORKFLOW, job(2, "deploy", start=10), "", RED, False),
        (WORKFLOW, job(2, "done", seconds=900), "", RED, False),
        (WORKFLOW, DONE, XNN_LOG, RED, False),
        (WORKFLOW, DONE, TRACEBACK, RED, False),
        (WORKFLOW, DONE, LOST_RUNNER, RED, False),
        (WORKFLOW, DONE, "error: coverage of 61% is below 80%\n", RED, False),
        # Without the file, its log or its name has to say so, and it has to end after the other.
        ("", DONE, "One or more jobs failed\n", RED, True),
        ("", DONE, '{\n "unittest": {\n  "result": "failure"\n }\n}\n', RED, True),
        ("", DONE, "Error: unittest was cancelled\n", job(1, "unittest", "cancelled"), True),
        ("", job(2, "ci_summary", start=10), "", RED, True),
        ("", DONE, "", RED, False),
        ("", DONE, "One or more jobs failed\n", job(1, "unittest", start=60), False),
        ("", DONE, "Error: job 17 failed: the device is offline\n", RED, False),
        ("", job(2, "test-delegate", start=10), "", RED, False),
        ("", job(2, "build (b)", start=10), "Build failed\n", job(1, "build (a)"), False),
    ],
)
def test_what_is_a_gate(workflow, ours, log, other, is_echo):
    findings = parse_stream(BytesIO((log + EXIT).encode()), "log", failed=True).findings
    assert is_gate(ours, findings, [other], lambda: declared_jobs(workflow.encode())) == is_echo


ECHOES = {"done": failed(EXIT), "Test results": reported()}


@pytest.fixture
def world(world):
    world.repo.commit({".github/workflows/pull.yml": WORKFLOW})
    return world


def test_echoes_ping_nobody_and_are_not_run_again(world):
    world.rules("retry: true")
    pr = world.pull({"unittest": failed(ARM_LOG), **ECHOES})
    assert world.verdicts(pr) == {ARM_TEST: "new"}
    assert (pr.notified, world.infra.messages, pr.run.attempt) == (ARM, [], 1)


def test_echoes_are_no_flakes_when_a_rerun_passes(world):
    jobs = {"unittest": failed(ARM_LOG), **ECHOES}
    pr = world.pull(jobs)
    world.notify(pr)
    pr.run.rerun(dict.fromkeys(jobs, passed()))
    assert world.verdicts(pr) == {ARM_TEST: "flaky"}


def test_echoes_on_trunk_get_no_issue(world):
    jobs = {"unittest": failed(ARM_LOG), **ECHOES}
    world.play(dict.fromkeys(jobs, passed()), *[jobs] * 4)
    assert (len(world.issues), world.pinged()) == (1, ARM)


def test_a_gate_behind_a_cancelled_job_brings_no_comment(world):
    pr = world.pull({"unittest": cancelled(), "done": failed(EXIT)})
    assert (world.notify(pr).failures, pr.comments) == ((), [])


def test_a_reporter_s_check_that_joined_another_run_is_an_echo_too(world):
    pr = world.pull({"unittest": failed(ARM_LOG)})
    world.repo.run(pr, {"spelling": passed(), "Test results": reported()}, workflow="docs")
    assert world.verdicts(pr) == {ARM_TEST: "new"}


def test_a_reporter_s_check_that_stays_the_only_red_one_pings_its_owners(world):
    world.rules("retry: true")
    pr = world.pull({"unittest": pending(), "Arm results": reported()})
    assert world.notify(pr).failures == ()
    pr.run.finish("unittest", passed())
    world.notify(pr)
    assert (pr.notified, world.infra.messages, pr.run.attempt) == (ARM, [], 1)


def test_a_job_that_never_got_its_runner_is_no_reporter_s_check(world):
    pr = world.pull({"unittest": failed(ARM_LOG), "docs": Outcome("failure", ran=False)})
    assert world.verdicts(pr) == {ARM_TEST: "new", "pull / docs": "infra"}
