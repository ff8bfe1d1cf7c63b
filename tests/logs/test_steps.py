"""What failed a job. The runner's lines are written to the format of GitHub Actions."""

import pytest

from router.model.failure import Kind
from router.parse import limits
from tests.logs.reading import EXIT, WRAPPER, only, read, sample, stamped, step, traceback

CLEANUP = "Post job cleanup.\nCleaning up orphan processes\n"
CANCELLED = "##[error]The operation was canceled.\n"
NO_NETWORK = "curl: (6) Could not resolve host: files.example\n"


def test_a_red_job_with_no_failed_test_gives_its_error():
    found = only(step(traceback("ImportError: libblas.so.3: cannot open shared object") + EXIT))
    assert (found.kind, found.test, found.error_type) == (Kind.ERROR, None, "ImportError")


def test_the_error_above_the_wrappers_is_the_message():
    log = traceback("RuntimeError: the shapes differ") + "make: *** [Makefile:3: all] Error 1\n"
    found = only(log + WRAPPER + EXIT)
    assert (found.message, found.generic) == ("the shapes differ", False)


@pytest.mark.parametrize("output", ["", WRAPPER, "make: *** [Makefile:3: all] Error 2\n", "ok\n"])
def test_a_failure_that_nothing_explains_is_generic(output):
    found = only(output + EXIT)
    assert (found.kind, found.generic) == (Kind.ERROR, True)


def test_a_flaky_test_does_not_hide_what_failed_the_job():
    flaky, real = read(sample("pytest-rerun") + traceback("ValueError: 2 doctests differ") + EXIT)
    assert flaky.recovered
    assert (real.message, real.recovered) == ("2 doctests differ", False)


def test_an_infrastructure_pattern_does_not_override_a_failed_test():
    log = "FAILED t/test_gpu.py::test_a - RuntimeError: Found no NVIDIA driver\n"
    found = only(step(log + "NVIDIA-SMI has failed\n" + EXIT) + step(NO_NETWORK + EXIT))
    assert (found.kind, found.test) == (Kind.TEST, "t/test_gpu.py::test_a")


@pytest.mark.parametrize(
    ("output", "kind", "says"),
    [
        (NO_NETWORK + EXIT, Kind.INFRA, "Could not resolve host"),
        ("tar: x.bin: Cannot write: No space left on device\n" + EXIT, Kind.INFRA, "No space"),
        ("a.cpp:1:1: fatal error: write: No space left on device\n" + EXIT, Kind.INFRA, "No space"),
        ("##[error]The runner has received a shutdown signal.\n" + CANCELLED, Kind.INFRA, "shutd"),
        (
            "##[error]fatal: unable to access 'https://git.example/': Empty reply\n"
            "##[error]The process '/usr/bin/git' failed with exit code 128\n",
            Kind.INFRA,
            "unable to access",
        ),
        ("docker: Error response from daemon: no such image.\n" + EXIT, Kind.INFRA, "daemon"),
        (
            "WARNING: Retrying (Retry(total=0)) after connection broken by 'Timeout'\n"
            "ERROR: No matching distribution found for numpy\n" + EXIT,
            Kind.INFRA,
            "connection broken",
        ),
        (traceback("urllib.error.HTTPError: 503: Service Unavailable") + EXIT, Kind.INFRA, "503"),
        ("##[error]The action 'Build' has timed out after 90 minutes.\n", Kind.TIMEOUT, "90"),
        (
            "##[error]The job has exceeded the maximum execution time of 1h0m0s\n" + CANCELLED,
            Kind.TIMEOUT,
            "maximum execution time",
        ),
        ("cp: cannot stat 'model.pte'\n+ clean_up\nremoved 3\n" + EXIT, Kind.ERROR, "cannot stat"),
        ("run.sh: line 4: 77 Segmentation fault ./runner\n" + EXIT, Kind.ERROR, "Segmentation"),
        ("E 00:00:01.5 executorch:api.cpp:7] No library\nAborted\n" + EXIT, Kind.ERROR, "library"),
        ("##[error]This change needs a label.\n", Kind.ERROR, "needs a label"),
    ],
)
def test_a_failed_step_gives_its_error_line(output, kind, says):
    found = only(stamped(step("starting\n" + output) + CLEANUP))
    assert (found.kind, found.generic) == (kind, False)
    assert says in found.message.partition("\n")[0]


@pytest.mark.parametrize(
    "earlier",
    [
        step(traceback("KeyError: 'optional'")),
        step(sample("gcc-ninja")),
        traceback("KeyError: 'optional'") + "building\n" * 8,
        traceback("KeyError: 'optional'") + sample("pytest-green"),
        NO_NETWORK + "+ curl -O https://files.example/a\n",
        "Warning: connection timed out, will retry\n",
    ],
)
def test_an_error_that_the_job_got_over_is_not_the_cause(earlier):
    later = "error: the model has no forward method\n" + EXIT
    found = only(earlier + (step(later) if earlier.startswith("##") else later))
    assert (found.kind, found.message.partition("\n")[0]) == (Kind.ERROR, later.partition("\n")[0])


def test_an_action_that_passes_on_its_second_try_is_not_the_cause():
    checkout = "##[group]Run actions/checkout@v4\nwith:\n  depth: 1\n##[endgroup]\n"
    log = checkout + "##[error]fatal: early EOF\n" + checkout + step("error: no docs\n" + EXIT)
    assert only(log).message == "error: no docs"


def test_a_script_that_fails_at_its_end_for_an_earlier_build_error_gives_that_error():
    assert only(step(sample("lld")) + step(EXIT, "exit 1")).kind is Kind.BUILD


def test_a_timeout_is_reported_beside_the_tests_that_failed_before_it():
    log = "t/test_a.py::test_b FAILED\n##[error]The action 'Test' has timed out after 9 minutes.\n"
    assert [found.kind for found in read(step(log))] == [Kind.TEST, Kind.TIMEOUT]


@pytest.mark.parametrize(
    "log",
    [
        step(traceback("KeyError: 'optional'") + NO_NETWORK) + CLEANUP,
        step("##[error]a problem matcher's note\nall done\n") + CLEANUP,
        step("", 'echo "FAILED t.py::test_a"; echo "a.c:1:1: error: x"') + CLEANUP,
        step(traceback("KeyboardInterrupt") + CANCELLED) + CLEANUP,
        "Exception ignored in: <function close>\n" + traceback("OSError: closed") + "done\n",
        "compiled 3 files, 0 errors\n",
        "",
    ],
)
def test_a_passing_or_cancelled_job_gives_nothing(log):
    assert read(log) == []


def test_a_test_that_fails_in_a_green_job_is_still_found():
    assert only(step(sample("pytest-collection")) + CLEANUP).kind is Kind.TEST


def test_a_job_known_to_have_failed_always_gives_something():
    assert "cannot open" in only("cannot open the port\nbye\n", failed=True).message
    assert only("", failed=True).generic
    assert only(step(CANCELLED) + CLEANUP, failed=True).kind is Kind.INFRA


def test_the_jobs_of_a_whole_run_are_kept_apart():
    failed, _, passed = sample("pytest-run-again").rpartition("== test session starts")
    log = stamped(failed.rstrip("=") + EXIT, "ci / linux\tTest\t")
    log += stamped("== test session starts" + passed, "ci / mac\tTest\t")
    log += stamped(NO_NETWORK + EXIT, "ci / docs\tUNKNOWN STEP\t")
    assert [(found.job, found.kind, found.recovered) for found in read(log)] == [
        ("ci / linux", Kind.TEST, False),
        ("ci / docs", Kind.INFRA, False),
    ]


def test_the_first_error_of_a_burst_leads_and_its_echoes_follow():
    log = "error: no font\nrendering\nerror: page 1 is empty\nerror: the book is empty\n"
    assert only(log + EXIT).message.split("\n") == [x for x in log.splitlines() if "error" in x]


def test_an_error_far_above_quiet_output_is_found():
    assert only("error: no font\n" + "rendering\n" * 500 + EXIT).message.startswith("error: no f")


def test_a_line_of_success_is_never_the_error():
    log = "  Successfully installed wheel-0.45.1\nerror: the weights are missing\n"
    assert only(step(log + EXIT)).message == "error: the weights are missing"


def test_a_build_that_succeeds_got_over_the_errors_before_it():
    log = "Cart.java:3: error: no till\n[INFO] BUILD SUCCESS\nerror: no release notes\n"
    assert only(step(log + EXIT)).message == "error: no release notes"


def test_a_wrapper_and_its_container_id_stay_out_of_messages():
    container = "1a2b" * 16
    wrapper = WRAPPER.replace("0123456789abcdef", container)
    found = only(step(f"+ ./ci.sh\n{container}\n{wrapper}{EXIT}"))
    assert found.message == "Command docker exec -t \u2026 /exec failed with exit code 1"
    summary = "=== short test summary info ===\nFAILED t.py::test_a - ValueError: off by one\n"
    assert only(summary + wrapper.splitlines(True)[-1] + EXIT).message == "off by one"


def test_an_exception_that_starts_like_a_wrapper_is_the_error():
    found = only(traceback("RuntimeError: Command buffer allocation failed") + WRAPPER + EXIT)
    assert (found.message, found.generic) == ("Command buffer allocation failed", False)


@pytest.mark.parametrize(
    ("error", "printed"),
    [
        ("RuntimeError: Engine start failed. See root cause above.", "ValueError: no such layout"),
        ("RuntimeError: PassManager::run failed", "a.mlir:2:1: error: no such layout"),
        ("subprocess.CalledProcessError: Command 'cc' failed", "cc: error: no such layout"),
    ],
)
def test_a_test_whose_error_points_to_its_output_gets_the_error_there(error, printed):
    section = f"___ test_a ___\nt.py:2: in test_a\n    go()\nE   {error}\n"
    log = f"=== FAILURES ===\n{section}--- Captured stderr call ---\nstarting\n{printed}\n"
    assert only(log).message.partition("\n")[0] == printed


def test_a_traceback_that_points_above_gives_way_to_the_one_above():
    log = traceback("ValueError: no such layout") + "stopping\n" * 9
    log += traceback("RuntimeError: Engine start failed. See root cause above.")
    assert only(log + EXIT).message == "no such layout"


def test_an_interpreter_that_aborts_gives_what_was_thrown():
    log = "=== test session starts ===\nt.py::test_a\n  what():  no such layout\n"
    log += 'Fatal Python error: Aborted\n\nCurrent thread 0x1:\n  File "t.py", line 2 in test_a\n'
    assert only(log + EXIT).message == "no such layout\nFatal Python error: Aborted"


def test_a_build_tool_that_only_names_its_task_gives_the_tasks_error():
    log = "java.lang.IllegalStateException: no till\n[ERROR] Failed to execute goal "
    log += "org.shop:compiler:3:compile (default) on project cart: Compilation failure\n"
    found = only(log + EXIT)
    assert (found.kind, found.message) == (Kind.BUILD, "no till")


def test_a_later_steps_fault_does_not_hide_the_first_steps_error():
    found = read(step("error: no font\n" + EXIT) + step(NO_NETWORK + EXIT))
    assert [each.kind for each in found] == [Kind.ERROR, Kind.INFRA]
    assert only(step(NO_NETWORK + EXIT) + step("error: no report\n" + EXIT)).kind is Kind.INFRA


def test_an_actions_error_keeps_its_unmarked_lines():
    action = "##[group]Run shop/check@v1\nwith:\n  a: 1\n##[endgroup]\n"
    log = f"{action}##[error]These lack a licence:\ncart.py\n{CLEANUP}"
    assert only(log).message == "These lack a licence:\ncart.py"


def test_details_and_advice_do_not_split_a_burst():
    log = "ERROR: Cannot install cart and till together.\n" + "    cart needs coins<2\n" * 6
    log += "To fix this, loosen the versions\nERROR: ResolutionImpossible\n"
    assert only(log + EXIT).message.startswith("ERROR: Cannot install")


def test_a_goal_that_introduces_a_list_keeps_it():
    log = "[ERROR] Failed to execute goal org.shop:spotless:2:check on project cart: Unformatted:\n"
    log += "[ERROR]     src/Cart.java\n[ERROR] -> [Help 1]\n"
    assert only(log + EXIT).message.split() == ["Unformatted:", "src/Cart.java"]


def test_past_the_limit_of_failed_steps_only_a_steps_last_lines_are_searched(monkeypatch):
    monkeypatch.setattr(limits, "STEPS_SEARCHED_IN_FULL", 1)
    quiet = "rendering\n" * limits.LATER_STEP_LINES
    log = "".join(step(f"error: no {name}\n{quiet}{EXIT}") for name in ("font", "ink"))
    found = read(log + step("error: no paper\n" + EXIT))
    assert [each.message.partition("\n")[0] for each in found] == [
        "error: no font",
        "error: no paper",
    ]


@pytest.mark.parametrize(
    "note",
    ["cc1: all warnings being treated as errors", "ESLint found too many warnings (maximum: 0)."],
)
def test_a_warning_leads_where_the_tool_says_that_it_fails_for_it(note):
    warning = "cart.js:3: warning: till is unused"
    assert only(f"{warning}\nchecking\n{note}\n{EXIT}").message == f"{warning}\n{note}"


def test_the_line_below_a_bare_heading_is_the_error():
    found = only(step("Failure:\nTillTest#test_total\n\nrake aborted!\n" + EXIT))
    assert (found.message.partition("\n")[0], found.generic) == ("TillTest#test_total", False)


def test_a_checker_that_only_counts_its_warnings_has_failed_for_them():
    warning = "index.rst:12: WARNING: undefined label: 'till'"
    output = f"{warning}\nwriting output... done\n"
    found = only(step(f"{output}build finished with problems, 1 warning.\n{EXIT}"))
    assert (found.message, found.generic) == (warning, False)
    assert only(step(output + EXIT)).generic


def test_last_words_start_at_the_line_that_introduces_them():
    found = only(step("go: updates to go.mod needed; to update it:\n\tgo mod tidy\n" + EXIT))
    assert found.message.startswith("go: updates to go.mod needed")


def test_a_scripts_own_group_does_not_join_its_step_to_the_quiet_one_before():
    survived = step("cp: cannot stat 'optional.txt'\n")
    own_group = "##[group]Run the checks\n##[endgroup]\n"
    assert only(step("ok\n") + survived + step(own_group + EXIT)).generic


def test_an_action_that_passes_among_quiet_steps_has_got_over_its_fault():
    download = "##[group]Run shop/download@v1\nwith:\n  a: 1\n##[endgroup]\n"
    fault = "##[error]getaddrinfo EAI_AGAIN files.example: Could not resolve host\n"
    assert only(download + fault + step("ok\n") * 3 + CLEANUP).kind is Kind.INFRA
    assert not read(download + fault + step("ok\n") + download + step("ok\n") * 3 + CLEANUP)
