"""pytest's real output. The samples of PyTorch's run_test.py are written to its format."""

import pytest

from router.model.failure import Kind
from router.parse import parse_path
from router.parse.log import parse_log
from tests.logs.reading import EXIT, FIXTURES, WRAPPER, by_name, only, read, sample, traceback

FAILING = {
    "TestOps::test_erf",
    "TestOps::test_sum",
    "test_parse[a - b]",
    "test_parse[x::y [0]]",
    "test_parse[][]",
    "test_flow",
    "test_run",
    "test_flash",
    "test_release",
}
WITH_REPORT = ["tb-auto", "tb-long", "tb-native", "cut-summary", "no-summary", "quiet", "xdist"]


def causes(findings):
    return {name: found.cause for name, found in by_name(findings).items()}


@pytest.mark.parametrize("run", [*WITH_REPORT, "tb-short", "tb-line", "tb-no"])
def test_every_failure_is_found_once_with_its_file(run):
    findings = read(sample(f"pytest-{run}") + WRAPPER + EXIT)
    assert sorted(found.test for found in findings) == sorted(
        f"test_mixed.py::{n}" for n in FAILING
    )
    assert {
        (f.kind, f.runner, f.place.path.removeprefix("/src/project/"), f.recovered)
        for f in findings
    } == {(Kind.TEST, "pytest", "test_mixed.py", False)}
    assert by_name(findings)["TestOps::test_erf"].operators == ("aten.erf.default",)


@pytest.mark.parametrize("run", WITH_REPORT)
def test_the_traceback_style_does_not_change_a_cause(run):
    assert causes(read(sample(f"pytest-{run}"))) == causes(read(sample("pytest-tb-short")))


def test_a_log_and_the_report_of_one_run_give_the_same_causes():
    report = parse_path(FIXTURES / "pytest-with-report.xml").findings
    log = read(sample("pytest-with-report"))
    assert sorted(found.cause for found in report) == sorted(found.cause for found in log)


def test_a_message_is_whole_where_the_summary_cuts_it():
    found = by_name(read(sample("pytest-cut-summary")))["test_flash"]
    assert (found.error_type, found.message[-19:]) == ("OSError", "an be flashed on it")


def test_a_summary_cut_before_it_says_anything_is_generic():
    assert only("FAILED tests/test_a.py::test_b - Asser...\n").generic


def test_a_summary_keeps_a_message_of_several_lines():
    found = by_name(read(sample("pytest-tb-no")))["test_parse[a - b]"]
    assert found.message == "cannot parse a - b\nin the second line"


def test_a_chained_exception_replaces_the_wrapper_and_keeps_the_tests_frame():
    found = by_name(read(sample("pytest-tb-long")))["test_flow"]
    assert found.operators == ("aten.tan.default",)
    assert [frame.function for frame in found.frames] == ["test_flow", "test_flow", "lower"]


def test_an_error_code_gets_its_operator_from_the_captured_output():
    assert by_name(read(sample("pytest-tb-short")))["test_run"].operators == ("aten::sinh.out",)


@pytest.mark.parametrize("run", ["rerun", "run-again", "last-failed"])
def test_a_test_that_passes_on_a_later_attempt_has_recovered(run):
    found = only(sample(f"pytest-{run}"))
    assert (found.test, found.recovered) == ("test_flaky.py::test_settles", True)


def test_a_pass_of_other_tests_recovers_nothing():
    findings = read(sample("pytest-tb-short") + sample("pytest-green"))
    assert [found.recovered for found in findings] == [False] * len(FAILING)


def test_a_failure_after_a_pass_stands():
    first, _, second = sample("pytest-run-again").rpartition("===== test session starts")
    assert not only("===== test session starts" + second + first.rstrip("=")).recovered


def test_a_collection_error_is_a_failure_of_its_file():
    found = only(sample("pytest-collection"))
    assert (found.test, found.error_type) == ("test_import.py", "ModuleNotFoundError")


@pytest.mark.parametrize("run", ["segfault", "segfault-verbose", "worker-crash"])
def test_a_crash_that_only_the_log_shows_names_its_test(run):
    found = only(sample(f"pytest-{run}") + EXIT)
    assert found.test.endswith("test_crash.py::test_null")
    assert "Segmentation fault" in found.message


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_test_that_pytest_timeout_stops_is_named(method):
    found = only(sample(f"pytest-timeout-{method}") + EXIT)
    assert found.test.endswith("test_hang.py::test_waits")
    assert "Timeout" in found.message


def test_a_subtest_fails_its_test():
    found = only(sample("pytest-subtests"))
    assert found.test == "test_cases.py::Shapes::test_each"
    assert found.message.endswith("too large")


def test_expected_failures_are_not_reported():
    assert read(sample("pytest-green")) == []


@pytest.mark.parametrize(
    "line",
    [
        "FAILED t/test_a.py::A::test_b",
        "FAILED t/test_a.py::A::test_b - ValueError: no",
        "FAILED [22.8699s] t/test_a.py::A::test_b - ValueError: no",
        "t/test_a.py::A::test_b FAILED [22.8699s] [ 50%]",
        "t/test_a.py::A::test_b <- t/base.py FAILED",
        "[gw3] [ 50%] ERROR t/test_a.py::A::test_b ",
    ],
)
def test_every_shape_of_line_gives_one_id(line):
    assert only(line + "\n").test == "t/test_a.py::A::test_b"


def test_a_log_record_is_no_failed_test():
    assert read("ERROR    pkg.mod:mod.py:39 lost\nERROR connecting - retry\nall done\n") == []


def test_tests_of_one_name_in_two_files_keep_their_own_errors():
    section = "___ test_x ___\n{0}.py:3: in test_x\n    go()\nE   ValueError: from {0}\n"
    log = "=== FAILURES ===\n" + section.format("b") + section.format("a")
    log += "=== short test summary info ===\nFAILED a.py::test_x\nFAILED b.py::test_x\n"
    assert [(f.test, f.message) for f in read(log)] == [
        ("a.py::test_x", "from a"),
        ("b.py::test_x", "from b"),
    ]


def test_a_tests_own_error_outranks_that_of_its_teardown():
    log = "=== ERRORS ===\n___ ERROR at teardown of test_x ___\nE   OSError: stuck\n"
    log += "=== FAILURES ===\n___ test_x ___\nE   ValueError: wrong\n"
    assert only(log).message == "wrong"


def run_test(name, output):
    return f"PRINTING LOG FILE of {name} 1/1 (x.log)\n{output}{name} 1/1 failed!\n"


def test_a_job_that_keeps_going_gives_every_files_failure():
    log = run_test("test_nn", traceback("ImportError: no cudnn"))
    log += run_test("test_fx", "Command took >30min, returning 124\n")
    log += run_test("test_mixed", sample("pytest-tb-short")) + sample("pytest-green") + EXIT
    findings = read(log)
    assert set(by_name(found for found in findings if found.test)) == FAILING
    assert [(found.kind, found.message) for found in findings if not found.test] == [
        (Kind.ERROR, "no cudnn"),
        (Kind.TIMEOUT, "Command took >30min, returning 124"),
    ]


def test_a_test_that_hangs_every_time_is_named_by_run_test():
    output = "Command took >30min, returning 124\nFAILED CONSISTENTLY: test/test_fx.py::A::test_b\n"
    found = only(run_test("test_fx", output) + EXIT)
    assert (found.test, found.message[:12]) == ("test/test_fx.py::A::test_b", "Command took")


def test_expected_failures_are_passed_over_up_to_the_closing_counts():
    """Written to the format of `pytest -q --xfail-tb`, whose counts have no rule around them."""
    log = (
        b"===== XFAILURES =====\n___ test_known ___\nE   ValueError: expected\n"
        b"1 passed, 1 xfailed in 0.02s\ncart.cc:3:1: error: no till\n"
    )
    assert [found.message for found in parse_log([log], "log", failed=True).findings] == ["no till"]


@pytest.mark.parametrize("test", ["a.py::test_b", "a.py::test_b[one \u2013 two]"])
def test_a_pasted_line_whose_hyphen_became_a_dash_reads_the_same(test):
    found = only(f"FAILED {test} \u2013 ValueError: bad stride\n")
    assert (found.test, found.message) == (test, "bad stride")
