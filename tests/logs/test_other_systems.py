"""Logs of CI systems other than Actions. Their own lines are written to each one's format."""

import pytest

from router.model.failure import Kind
from tests.logs.reading import EXIT, only, read, step, traceback

CAUSE = "schema.json does not match the generated file"
CLEANUP = "error: nothing to upload\n"


def travis(output, verdict=""):
    return f"travis_time:start:1a\n$ ./ci.sh\n{output}travis_time:end:1a:start=1\n{verdict}\n"


@pytest.mark.parametrize(
    "log",
    [
        travis(f"{CAUSE}\n", 'The command "./ci.sh" exited with 1.')
        + travis(CLEANUP)
        + "Done. Your build exited with 1.\n",
        travis(traceback("KeyError: 'optional'"))
        + travis(traceback("KeyError: 'other'"), 'The command "./a.sh" exited with 0.')
        + travis(f"{CAUSE}\n", 'The command "./ci.sh" failed and exited with 2 during .'),
        f"{CAUSE}\nDone. Your build exited with 1.\n",
        f"{CAUSE}\nYour build has been stopped.\n",
        f"{CAUSE}\nBuild step 'Shell' marked build as failure\n{CLEANUP}Finished: FAILURE\n",
        f"{CAUSE}\n[Pipeline] {{ (Declarative: Post Actions)\n{CLEANUP}Finished: FAILURE\n",
        f"{CAUSE}\n\U0001f6a8 Error: The command exited with status 1\n{CLEANUP}",
        f"{CAUSE}\nRunning after_script\n{CLEANUP}ERROR: Job failed: exit code 1\n",
        f"{CAUSE}\nUploading artifacts for failed job\n{CLEANUP}ERROR: Job failed: exit code 1\n",
    ],
)
def test_only_the_step_that_failed_gives_the_error(log):
    assert only(log).message == CAUSE


def test_a_job_that_travis_stops_ran_out_of_time():
    log = "travis_time:start:1a\nNo output has been received in the last 10m0s\n"
    assert only(f"{log}\nThe build has been terminated\n").kind is Kind.TIMEOUT


@pytest.mark.parametrize(
    "verdict", ["Done. Your build exited with 0.", "Finished: SUCCESS", "Job succeeded"]
)
def test_a_job_that_passed_got_over_any_step(verdict):
    failed = f"{CAUSE}\nBuild step 'Execute shell' marked build as failure\n"
    assert not read(f"{failed}{traceback('KeyError: 1')}{verdict}\n")


def test_another_systems_verdict_within_a_step_of_actions_ends_nothing():
    log = step(traceback("KeyError: 'till'") + 'The command "./a.sh" exited with 0.\n' + EXIT)
    assert only(log).error_type == "KeyError"


@pytest.mark.parametrize(
    "ending",
    [
        "exit status 2",
        "make: *** [all] Error 1",
        "ninja: build stopped",
        "npm ERR! code 1",
        "[INFO] BUILD FAILURE",
    ],
)
def test_a_log_with_no_verdict_failed_if_its_tool_gave_up(ending):
    assert only(f"{CAUSE}\n{ending}\n").message == CAUSE
    assert not read(f"{CAUSE}\n")


def test_a_log_with_no_verdict_failed_if_only_advice_follows_an_announced_error():
    error = "PackagesNotFoundError: These are not available:\n\n  - tillkit\n\nChannels: main\n"
    assert ":\n- tillkit" in only(f"Solving environment: failed\n\n{error}").message
    assert not read(f"Solving environment: done\n\n{error}")
